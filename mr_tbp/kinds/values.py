"""Cells as people type them become ids, numbers and classes."""

import json
from dataclasses import dataclass

import numpy as np
import polars as pl

from mr_tbp.core.names import PROPERTY_SEPARATOR
from mr_tbp.core.texts import Texts, length_of, word_of
from mr_tbp.native import kernel

# What a spreadsheet would run. An apostrophe in front keeps it text, and reading takes that off.
FORMULA = r"(?s:=|[+\-@].*[(|!])"

_MISSING = ("NA", "na", "N/A", "n/a", "N/a", "#N/A", "<NA>", "null", "NULL", "NaN", "nan", "NAN", "\\N")
# Words that can be a class (Na is sodium) but never a number.
_MISSING_NUMBERS = ("Na", "Nan", "Null", "None", "none", "NONE", "n.a.", "N.A.")

_LONGEST = 60
MAX_NUMBER = 1e100  # Sums of squares of larger numbers may overflow.
_MANY = 50_000  # Rows that are worth loading a kernel for.

NO_NUMBER = "is not a number"
OUT_OF = r"\s*/\s*([0-9]{1,3})\s*$"
_UNIT = r"^([+-]?)\s*[$€£¥]\s*|\s*[%$€£¥]$"
_NUMBER = {
    mark: rf"^[+-]?(([0-9]+|[1-9][0-9]{{0,2}}((?:[{group}\s'’][0-9]{{2}})*[{group}\s'’][0-9]{{3}})+)"
    rf"([{mark}][0-9]*)?|[{mark}][0-9]+)([eE][+-]?[0-9]+)?$"
    for mark, group in (".,", ",.")
}


@dataclass(frozen=True)
class Spelling:
    decimal: str | None = None  # None: each chunk's own numbers must tell.
    doubtful: str = ""  # The marks at which `1,200` or `1.200` is ambiguous unless other numbers tell.
    missing: tuple[str, ...] | None = None
    split: str | None = None
    order: str | None = None  # The grades of a scale.
    case: str | None = None  # Of classes: "lower", "keep", or None for exactly as written.

    def blanks(self, numeric: bool) -> list[str]:
        usual = _MISSING + _MISSING_NUMBERS if numeric else _MISSING
        return ["", *(usual if self.missing is None else self.missing)]


def readable(text: str) -> str:
    """A user's id or label on one short line, without the codes that a terminal would obey."""
    text = text.replace(PROPERTY_SEPARATOR, " / ")
    if len(text) > _LONGEST:  # Long ids are often URLs, which differ at the end.
        text = f"{text[: _LONGEST // 2 - 1]}…{text[-_LONGEST // 2 :]}"
    return "".join(letter if letter.isprintable() else " " for letter in text)


def trimmed(text: pl.Series) -> pl.Series:
    """The text without stray spaces or the apostrophe that guards a formula. Empty cells become null."""
    if len(text) >= _MANY and not text.has_nulls() and _plain((texts := Texts.of(text)).views, texts.buffers):
        return text
    text = text.str.strip_chars()
    if text.str.starts_with("'").any():
        text = text.str.replace(f"^'+({FORMULA})", "$1")
    empty = text == ""
    return text.set(empty.fill_null(False), None) if empty.any() else text


@kernel
def _plain(views: np.ndarray, buffers: np.ndarray) -> int:
    """Whether every text starts and ends with printable ASCII, other than a space or an apostrophe."""
    odd = False
    for row in range(len(views)):
        end = max(length_of(views, row) - 1, 0)
        last = word_of(views, buffers, row, end & ~7) >> np.uint64(8 * (end & 7))
        for word in views[row, 0] >> np.uint64(32), last:
            byte = np.int64(word) & 255
            odd |= (byte <= 32) | (byte >= 127) | (byte == 39)
    return 0 if odd else 1


def is_whole(cells: pl.Series) -> bool:
    return cells.dtype.is_integer() and cells.dtype not in (pl.Int128, pl.UInt128)


def uniques(text: pl.Series) -> pl.Series:
    """The distinct texts, without null. On many rows `Texts.distinct` is faster than Polars."""
    text = text.drop_nulls()
    return text.unique() if len(text) < _MANY else text.gather(Texts.of(text).distinct()[1])


def as_text(cells: pl.Series) -> pl.Series:
    """A typed column as ids or classes. One blank makes pandas hold 7 as 7.0, which is still 7."""
    if cells.dtype.is_nested():
        texts = [None if value is None else json.dumps(value, default=str) for value in cells.to_list()]
        return pl.Series(cells.name, texts, pl.String)
    if cells.dtype.is_float():
        return cells.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    return cells.cast(pl.String)


def finite_numbers(texts: pl.Series) -> np.ndarray:
    """The numbers that a plain cast reads, with NaN for what is not a finite number."""
    numbers = texts.cast(pl.Float64, strict=False).to_numpy()
    return np.where(np.isfinite(numbers), numbers, np.nan)


def _are_marks(text: pl.Series) -> bool:
    """Whether texts such as 15/20 are marks out of a few totals, and not dates, fractions or codes."""
    parts = text.str.extract_groups(rf"^\s*([0-9]+)(?:[.,][0-9]+)?{OUT_OF}").struct.unnest().drop_nulls()
    marks, totals = (column.cast(pl.Float64) for column in parts)
    padded = parts.to_series(1).str.starts_with("0").any()
    within = 10 * int((marks <= totals).sum()) >= 9 * len(marks) > 0  # A few may have a bonus.
    return within and not padded and totals.n_unique() <= 3 and bool((totals >= 4).all())


def _readings(text: pl.Series) -> pl.DataFrame:
    """Each text's value with a decimal point and with a decimal comma, or null."""
    bare = pl.col("text").str.strip_chars().str.replace("−", "-", literal=True).str.replace(_UNIT, "$1")
    if _are_marks(text):
        bare = bare.str.replace(OUT_OF, "")
    digits = {
        ".": pl.col("bare").str.replace_all(r"[,\s'’]", ""),
        ",": pl.col("bare").str.replace_all(r"[.\s'’]", "").str.replace(",", ".", literal=True),
    }
    return (
        text.to_frame("text")
        .with_columns(bare=bare)
        .with_columns(
            pl.when(pl.col("bare").str.contains(_NUMBER[mark]))
            .then(digits[mark].cast(pl.Float64, strict=False))
            .alias(mark)
            for mark in digits
        )
    )


def _mark(readings: pl.DataFrame) -> str | None:
    lead = readings[","].null_count() - readings["."].null_count()
    return None if not lead else "." if lead > 0 else ","


def decimal_mark(text: pl.Series) -> str | None:
    """The mark under which more of these are numbers, if either."""
    marked = text.filter(text.str.contains_any([".", ","]))
    return _mark(_readings(marked)) if len(marked) else None


def _usable(values: pl.Series) -> bool:
    return all(abs(end or 0) <= MAX_NUMBER for end in (values.min(), values.nan_max()))  # type: ignore[arg-type, operator]


def plain_numbers(labels: pl.Series, spelling: Spelling) -> pl.Series | None:
    """The values, if every label is a blank or a number that needs no second look."""
    if spelling.missing is not None:
        return None
    if labels.dtype.is_numeric():
        values = labels.cast(pl.Float64).fill_nan(None)
        return values if _usable(values) else None
    if spelling.decimal == "." or not (spelling.decimal or "." in spelling.doubtful):
        text = as_text(labels)
        values = text.cast(pl.Float64, strict=False)
        failed = values.null_count() > text.null_count()
        if _usable(values) and (
            not failed or text.filter(values.is_null()).is_in(spelling.blanks(True)).all()
        ):
            return values
    return None


def numbers(labels: pl.Series, spelling: Spelling) -> tuple[pl.Series, pl.Series | None]:
    """The values, and each label's problem if any label has one. Both are null for a blank."""
    if (values := plain_numbers(labels, spelling)) is not None:
        return values, None
    text, blanks = as_text(labels), spelling.blanks(numeric=True)
    table = _judged(uniques(text), spelling, blanks)
    found = text.to_frame("text").join(table, on="text", how="left", maintain_order="left")
    return found["value"].alias(labels.name), found["problem"] if found["problem"].count() else None


def _judged(text: pl.Series, spelling: Spelling, blanks: list[str]) -> pl.DataFrame:
    readings = _readings(text)
    known = spelling.decimal or _mark(readings)
    mark, other = (",", ".") if known == "," else (".", ",")
    value, bare = pl.col(mark), pl.col("bare")
    blank = pl.col("text").str.strip_chars().is_in(blanks)
    doubtful = pl.lit(False)
    if spelling.doubtful and not known:
        doubtful = bare.str.contains(f"[{spelling.doubtful}]") & (value != pl.col(other))
    problem = (
        pl.when(blank)
        .then(None)
        .when(value.is_null() & pl.col(other).is_not_null())
        .then(pl.lit(f"has the decimal mark '{other}', but the others have '{mark}'"))
        .when(value.is_null() & bare.str.contains(r"(?i)^[+-]?(inf|infinity|∞)$"))
        .then(pl.lit("is infinite"))
        .when(value.is_null())
        .then(pl.lit(NO_NUMBER))
        .when(value.abs() > MAX_NUMBER)
        .then(pl.lit(f"is beyond the limit of {MAX_NUMBER:g}"))
        .when(doubtful)
        .then(pl.lit("may have a decimal mark or a thousands mark; say --decimal . or --decimal ,"))
    )
    return readings.select("text", value=pl.when(~blank & problem.is_null()).then(value), problem=problem)


def folded(labels: pl.Series) -> pl.Series:
    """In lower case, and with each accent joined to its letter."""
    return labels.str.normalize("NFC").str.to_lowercase()


def classes(labels: pl.Series, spelling: Spelling) -> pl.Series:
    """Labels as text, null for a blank. Equal numbers are one class, but `007` is a code and stays."""
    text = as_text(labels)
    given = uniques(text)
    written = trimmed(given)
    blank = written.is_in(spelling.blanks(numeric=False)).fill_null(True)
    if spelling.decimal == "," and spelling.doubtful:
        written = written.str.replace(r"^(-?[0-9]+),([0-9]+)$", "$1.$2")
    written = written.str.replace(r"^(-?(?:0|[1-9][0-9]*))(?:\.0+|(\.[0-9]*[1-9])0+)$", "$1$2")
    if spelling.case:
        written = folded(written) if spelling.case == "lower" else written.str.normalize("NFC")
    written = written.set(blank, None)
    changed = written.ne_missing(given)
    return text.replace(given.filter(changed), written.filter(changed)) if changed.any() else text


def numbers_or_classes(labels: pl.Series, spelling: Spelling) -> tuple[pl.Series, pl.Series | None]:
    """As `classes`, with numbers such as `45%` written so that a plain cast reads them."""
    text = as_text(labels)
    values, problems = numbers(text, spelling)
    dressed = values.is_not_null() & values.ne_missing(text.cast(pl.Float64, strict=False))
    written = as_text(values).zip_with(dressed, classes(text, spelling))
    if problems is None:
        return written, None
    problems = problems.set(problems.eq_missing(NO_NUMBER), None)
    return written.set(problems.is_not_null(), None), problems
