"""The model and the kind of claim, from the user's flags and the labels."""

import logging
from dataclasses import replace

from mr_tbp import catalog, kinds
from mr_tbp.api.plan import Plan
from mr_tbp.errors import InputError
from mr_tbp.io.read.claims import ClaimSource

_log = logging.getLogger("mr_tbp")


def with_implied_kind(plan: Plan, order: object) -> Plan:
    """The plan, with any kind that the model or a flag implies. `order` is the value of `--order`."""
    allowed, kind = catalog.entry(plan.model).kinds if plan.model else (), plan.kind
    if not kind and allowed and kinds.named(allowed[0]).implied_by_model:
        kind = allowed[0]
    if order:
        if kind not in (None, kinds.ORDINAL.name) or (allowed and kinds.ORDINAL.name not in allowed):
            raise InputError("--order gives the grades of ratings; use it with --type ordinal")
        return replace(plan, kind=kinds.ORDINAL.name, settings=plan.settings | {"order": order})
    # A classifier's columns show that the labels are classes, even where they are numbers.
    if not kind and not plan.model and plan.prior is not None:
        kind = kinds.CATEGORIES.name
    return replace(plan, kind=kind)


def choose(claims: ClaimSource, model: str | None, kind: str | None) -> tuple[str, str]:
    """The model and the kind of label, from whichever the user gave."""
    allowed = catalog.entry(model).kinds if model else tuple(catalog.DEFAULTS)
    if kind and kind not in allowed:
        raise InputError(f"{model} does not take {kind} labels; use --model {catalog.DEFAULTS[kind]}")
    kind = kind or claims.kind(allowed, model)
    if claims.anonymous:
        return _model_without_workers(model, kind), kind
    return model or catalog.DEFAULTS[kind], kind


def likely_choice(plan: Plan) -> tuple[str, str]:
    """A guess at `choose`, for a stream that has read no label yet."""
    kind = plan.kind or (catalog.entry(plan.model).kinds[0] if plan.model else kinds.NUMBERS.name)
    return plan.model or catalog.DEFAULTS[kind], kind


def _model_without_workers(model: str | None, kind: str) -> str:
    """The model for claims that name no worker. It must be one that treats all workers alike."""
    if not (plain := kinds.named(kind).plain_model):
        raise InputError(
            f"the claims name no worker, and the model for {kind} claims weighs each worker; "
            "name them with --worker or --worker-per, or add --type categorical"
        )
    if model not in (None, plain, *kinds.named(kind).baselines):
        raise InputError(
            f"the claims name no worker, and {model} weighs each worker; use --model {plain}, "
            "or name the workers with --worker or --worker-per"
        )
    model = model or plain
    _log.info(
        f"The claims have no worker ids, so no worker is judged, and each truth is the {model} of its "
        "claims. If each file is one worker's, add --worker-per file"
    )
    return model
