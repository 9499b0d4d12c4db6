"""What the kind of claim changes in how the claims are read: cells kept whole, or a column per tag."""

from mr_tbp import kinds
from mr_tbp.io.read.claims import ClaimSource
from mr_tbp.io.read.layouts.columns import find_columns
from mr_tbp.io.read.layouts.layout import NoHeader


def for_kind(claims: ClaimSource, kind: str | None) -> ClaimSource:
    """Keep cells that look like lists whole, if the kind takes each cell as one claim."""
    whole = kind and kinds.named(kind).whole_cells and claims.options.split is None
    return claims.with_options(split="") if whole else claims


def with_tag_columns(claims: ClaimSource, kind: str | None) -> ClaimSource:
    """Where tags have no label column, all but the ids are a column per tag, if they hold only ticks."""
    if not kind or not kinds.named(kind).column_per_label or claims.options.label:
        return claims
    try:
        claims.first_rows()
    except NoHeader as error:
        found = find_columns(error.names, ("task", "worker"), claims.options)
        tags = [name for name in error.names if name and not any(name in ids for ids in found.values())]
        if len(tags) < 2 or not all(found.values()):
            raise
        claims = claims.with_options(label=tags)
        rows = claims.first_rows()
        if rows and "property" in kinds.named(kind).shaped(rows.frame, rows.spelling):
            raise
    return claims
