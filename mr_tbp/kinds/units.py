"""Numbers that are written in different units must not be merged."""

import polars as pl

from mr_tbp.kinds.values import OUT_OF, Spelling, as_text, numbers, plain_numbers

_SAMPLE_ROWS = 1000
_SHARE = "a share"


class Units:
    """Remembers each property's first currency, total of marks, and way of writing a part of a whole."""

    def __init__(self) -> None:
        self.first: dict[tuple[str | None, str], str] = {}

    def numbers(self, frame: pl.DataFrame, spelling: Spelling) -> tuple[pl.Series, pl.Series | None]:
        """As `values.numbers`, where a label in another unit than the first is a problem too."""
        if (values := plain_numbers(frame["label"], spelling)) is not None:
            shares = 0 <= (values.head(_SAMPLE_ROWS).min() or 0) <= 1  # type: ignore[operator]
            if not shares or self._clashes(frame.head(_SAMPLE_ROWS), values.head(_SAMPLE_ROWS)) is None:
                return values, None
        values, problems = numbers(frame["label"], spelling)
        if (clashes := self._clashes(frame, values)) is None:
            return values, problems
        problems = clashes if problems is None else problems.fill_null(clashes)
        return values.set(clashes.is_not_null(), None), problems

    def _clashes(self, frame: pl.DataFrame, values: pl.Series) -> pl.Series | None:
        text, value = pl.col("text"), pl.col("value")
        bare = ~text.str.contains("[%$€£¥/]")
        shares = (value.filter(bare).max() <= 1).over("property")
        units = frame.select(
            text=as_text(frame["label"]),
            value=values,
            property=pl.col("property") if "property" in frame.columns else pl.lit(None, pl.String),
        ).select(
            "property",
            currency=pl.when(value.is_not_null()).then(text.str.extract("([$€£¥])")),
            total=pl.when(value.is_not_null()).then(text.str.extract(OUT_OF)),
            part=pl.when(text.str.contains("%", literal=True) & (value > 1))
            .then(pl.lit("%"))
            .when(bare & shares & (value > 0) & (value < 1))
            .then(pl.lit(_SHARE)),
        )
        reasons = []
        for family in "currency", "total", "part":
            for name, unit in (
                units.select("property", family).drop_nulls(family).unique(maintain_order=True).rows()
            ):
                if unit != (first := self.first.setdefault((name, family), unit)):
                    clash = pl.col("property").eq_missing(name) & (pl.col(family) == unit)
                    reasons.append(pl.when(clash).then(pl.lit(_reason(family, unit, first))))
        return units.select(pl.coalesce(reasons)).to_series() if reasons else None


def _reason(family: str, unit: str, first: str) -> str:
    if family == "currency":
        return f"is in {unit}, and others are in {first}; convert them, or keep them apart with --property"
    if family == "total":
        return f"is out of {unit}, and others are out of {first}; write them alike, or add --type categorical"
    if unit == _SHARE:
        return "stands among percentages, and may be a share or a percentage; write them all alike"
    return "is a percentage, and others may be shares of 1; write them all alike"
