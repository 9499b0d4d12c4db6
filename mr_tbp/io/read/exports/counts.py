"""Counts in Zooniverse's surveys: the codes of ranges, and the animals that a volunteer did not see."""

import re
from collections import Counter
from dataclasses import replace

import polars as pl

from mr_tbp.io.read.cells import LINE
from mr_tbp.io.read.rows import Rows

NOTHING = "NOTHINGHERE"
# A survey's ids are its words in capitals, without signs and, in older projects, without vowels.
_HOW_MANY = re.compile(r"(?i)\.answers\..*(HO?WMA?N|COUNT|NU?MBE?R|COMBIEN|CUANT|WIEVIEL)")


def with_counts(pieces: list[Rows]) -> list[Rows]:
    """The pieces of `Exports`, with ranges decoded and a 0 for each species that was not seen."""
    pieces = _with_full_names(pieces)
    seen = pl.concat(piece.frame.select("field", "label").drop_nulls().unique() for piece in pieces)
    labels = {str(field): set(some["label"]) for (field,), some in seen.group_by("field")}
    counts = sorted(field for field, codes in labels.items() if _is_count(field, codes))
    for field in counts:
        ranges, own = _ranges(labels[field]), pl.col("field") == field
        decoded = _replaced(own, ranges)
        if ranges:
            pieces = [
                replace(piece, frame=piece.frame.with_columns(decoded), binned=True) for piece in pieces
            ]
    choices = sorted(field for field in labels if field.endswith(".choice"))
    for field in [*counts, *choices][:1] if len(labels) == 1 else ():
        species = pl.concat(
            piece.frame.filter(pl.col("field") == field).select("task", "property") for piece in pieces
        )
        species = species.drop_nulls().unique(maintain_order=True)
        label = "0" if counts else NOTHING
        pieces = [replace(piece, frame=_with_unseen(piece.frame, field, label, species)) for piece in pieces]
    return pieces


def _with_full_names(pieces: list[Rows]) -> list[Rows]:
    """One version of a workflow may call a species GRFF, and a later one GIRAFFE."""
    species = pl.when(pl.col("field").str.ends_with(".choice")).then("label").otherwise("property")
    names = {
        name for piece in pieces for name in piece.frame.select(species).to_series().drop_nulls().unique()
    }
    short = {name: re.sub("[AEIOUY]", "", name) for name in names}
    counts = Counter(short.values())
    full = {
        code: name for name, code in short.items() if code != name and code in names and counts[code] == 2
    }
    if not full:
        return pieces
    label = _replaced(pl.col("field").str.ends_with(".choice"), full)
    return [
        replace(piece, frame=piece.frame.with_columns(label, pl.col("property").replace(full)))
        for piece in pieces
    ]


def _replaced(where: pl.Expr, names: dict[str, str]) -> pl.Expr:
    """The labels and the gold, with these names replaced in the rows that `where` picks."""
    answers = pl.col("label", "gold")
    return pl.when(where).then(answers.replace(names)).otherwise(answers)


def _is_count(field: str, codes: set[str]) -> bool:
    digits = ".answers." in field and any(code.isdecimal() for code in codes)
    return digits and bool(
        _HOW_MANY.search(field) or (codes >= {"1", "2"} and any(len(code) > 2 for code in codes))
    )


def _ranges(codes: set[str]) -> dict[str, str]:
    """The export has 1150 for the button 11-50, and 51 for 51+."""
    numbers = {int(code) for code in codes if code.isdecimal() and code.isascii()}
    found: dict[int, tuple[int, int]] = {}
    for number in sorted(numbers, reverse=True):
        code = str(number)
        start, end = code[: len(code) // 2], code[len(code) // 2 :]
        if not start or end.startswith("0") or int(start) >= int(end):
            continue
        low, high = int(start), int(end)
        # A range has no button within it. Two digits are far likelier a number, unless they fill a gap.
        fits = low - 1 in numbers or any(high + 1 == other for other, _ in found.values())
        if (
            not any(low < other < high for other in numbers - {number})
            and (len(code) > 2 or (fits and low not in numbers and high not in numbers))
            and low > 1
        ):
            found[number] = low, high
    ranges = {str(number): f"{low}-{high}" for number, (low, high) in found.items()}
    rest = sorted(numbers - found.keys())
    tops = [high for _, high in found.values()] or [50] * all(number <= 10 for number in rest[:-1])
    if rest and tops and rest[-1] - max(tops) in ((0, 1) if found else (1,)):
        ranges[str(rest[-1])] = f"{rest[-1]}+"
    return ranges


def _with_unseen(frame: pl.DataFrame, field: str, label: str, species: pl.DataFrame) -> pl.DataFrame:
    """Add `label` for volunteers who saw nothing, or who missed a species that is a property."""
    absent = (pl.col("absent") == field.partition(".")[0]) | (pl.col("absent") == "")
    unseen = {"field": pl.lit(field), "label": pl.lit(label)}
    if species.is_empty():
        return frame.with_columns(
            pl.when(absent).then(value).otherwise(name).alias(name) for name, value in unseen.items()
        )
    if label == NOTHING:
        return frame
    took_part = frame.filter(absent | pl.col("property").is_not_null()).unique(LINE, maintain_order=True)
    zeros = took_part.drop("property").join(species, on="task", how="left", maintain_order="left_right")
    zeros = zeros.join(frame, on=[LINE, "property"], how="anti", maintain_order="left")
    zeros = zeros.with_columns(pl.col("property").fill_null(NOTHING), gold=None, why=None, **unseen).select(
        frame.columns
    )
    kept = frame.filter(~(absent & pl.col("property").is_null()).fill_null(False))
    return pl.concat([kept, zeros], how="vertical_relaxed").sort(LINE, maintain_order=True)
