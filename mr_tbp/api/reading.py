"""What the kind of claim changes in how the claims are read: a scale of grades, or cells kept whole."""

from typing import Any

from mr_tbp import catalog, kinds
from mr_tbp.errors import InputError
from mr_tbp.io.read.claims import ClaimSource
from mr_tbp.io.read.layouts.columns import find_columns
from mr_tbp.io.read.layouts.layout import NoHeader
from mr_tbp.storage.fit import Fit


def as_planned(
    claims: ClaimSource, model: str | None, kind: str | None, settings: dict[str, Any]
) -> tuple[ClaimSource, str | None, dict[str, Any]]:
    """The claims, their kind if it is known by now, and the model's settings."""
    allowed = catalog.entry(model).kinds if model else ()
    if not kind and allowed in [("ordinal",), ("multilabel",), ("text",)]:
        kind = allowed[0]
    if order := settings.get("order") or claims.options.order:
        if kind not in (None, "ordinal") or (model and "ordinal" not in allowed):
            raise InputError("--order gives the grades of ratings; use it with --type ordinal")
        claims = claims.with_options(order=order)
        return claims, "ordinal", settings | {"order": claims.options.order}
    return _for_kind(claims, kind), kind, settings


def as_fitted(claims: ClaimSource, fit: Fit) -> ClaimSource:
    if fit.kind == "ordinal":
        return claims.with_options(order=fit.model.describe(fit.parameters, fit.labels)["grades"])
    return _for_kind(claims, fit.kind)


def _for_kind(claims: ClaimSource, kind: str | None) -> ClaimSource:
    whole = kind and kinds.named(kind).whole_cells and claims.options.split is None
    return claims.with_options(split="") if whole else claims


def with_tag_columns(claims: ClaimSource, kind: str | None) -> ClaimSource:
    """Where tags have no label column, all but the ids are a column per tag, if they hold only ticks."""
    if kind != "multilabel" or claims.options.label:
        return claims
    try:
        claims.first_rows()
    except NoHeader as error:
        found = find_columns(error.names, ("task", "worker"), claims.options)
        tags = [name for name in error.names if name and not any(name in ids for ids in found.values())]
        if len(tags) < 2 or not all(found.values()):
            raise
        claims = claims.with_options(label=tags)
        if (rows := claims.first_rows()) and "property" in kinds.named(kind).shaped(
            rows.frame, rows.spelling
        ):
            raise
    return claims
