"""Whether labels are numbers or categories, and whether the model takes them."""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import chain

import polars as pl

from mr_tbp.catalog import DEFAULTS
from mr_tbp.errors import InputError
from mr_tbp.io.read.cells import LINE
from mr_tbp.io.read.rows import Rows, shortened
from mr_tbp.kinds.values import NO_NUMBER, as_text, numbers

_SHORT = 10  # Whole numbers up to this may be ratings or class codes.
_GAPLESS = 20  # So may those up to this, if none between is missing.
_SAMPLE = 20_000  # Rows.
_SENTENCE = 4  # Words.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}"  # In these scripts, two letters count as a word.
_WORD = rf"[{_UNSPACED}]{{1,2}}|[^\s{_UNSPACED}]+"
_log = logging.getLogger("mr_tbp")


@dataclass
class _Evidence:
    """What has been seen of all the labels, or of one property's."""

    numbers: int = 0
    words: int = 0
    whole: bool = True
    values: set[float] = field(default_factory=set)  # Only enough of them to tell few from many.

    def add(self, values: pl.Series, words: int) -> None:
        self.numbers += values.count()
        self.words += words
        if len(self.values) <= 2 * _GAPLESS:
            distinct = values.drop_nulls().unique()
            self.whole &= bool((distinct == distinct.floor()).all())
            self.values.update(distinct.head(3 * _GAPLESS))

    @property
    def share(self) -> float:
        return self.numbers / max(1, self.numbers + self.words)

    @property
    def small(self) -> bool:
        return self.whole and all(-_SHORT <= value <= _GAPLESS for value in self.values)

    @property
    def short_run(self) -> bool:
        if not self.values or not self.small:
            return False
        low, high = min(self.values), max(self.values)
        return high <= _SHORT or (low in (0, 1) and len(self.values) == high - low + 1)


def choose_kind(pieces: Iterable[Rows], allowed: tuple[str, ...], model: str | None = None) -> str:
    """The kind of the labels. Reading stops once any row that contradicts it would be reported anyway."""
    total, properties, word, unit = _Evidence(), dict[str, _Evidence](), None, None
    pieces = iter(pieces)
    for rows in pieces:
        if allowed == ("pairwise",) or ("pairwise" in allowed and "left" in rows.frame.columns):
            return "pairwise"
        if rows.binned and "categorical" in allowed:
            _log.info("Taking the labels as categories, since some are ranges of numbers")
            return "categorical"
        if "multilabel" in allowed and _holds_sets(rows):
            _log.info("Taking the labels as sets of tags, since some answers list several")
            return "multilabel"
        if len(allowed) == 1:  # Then the start is enough to show a mistaken model.
            rows = replace(rows, frame=rows.frame.head(_SAMPLE))
        values, problems = numbers(rows.frame["label"], rows.spelling)
        # A number that is ambiguous or too large still shows that the labels are numbers.
        wordy = values.is_null() & False if problems is None else problems.eq_missing(NO_NUMBER)
        if problems is not None:
            values = values.set(problems.is_not_null() & ~wordy, 0.5)
        if word is None and wordy.any():
            first = rows.frame.filter(wordy).head(1)
            word = f"{rows.where(first[LINE][0])}: the label '{shortened(first['label'])[0]}'"
            unit = _unit(rows.frame["label"].head(_SAMPLE))
        total.add(values, int(wordy.sum()))
        if "property" in rows.frame.columns and allowed != ("categorical",):
            parts = pl.DataFrame({"property": rows.frame["property"], "value": values, "wordy": wordy})
            for (name,), own in parts.group_by("property"):
                properties.setdefault(name, _Evidence()).add(own["value"], int(own["wordy"].sum()))
            if _mixed(properties) or len(allowed) == 1:
                break
        elif (total.numbers or total.words) and (len(allowed) == 1 or total.share < 0.5 or not total.small):
            break

    if "mixed" in allowed and _mixed(properties):
        return "mixed"
    if _mixed(properties):
        raise InputError(
            f"some properties hold numbers and others text, and {model or 'this model'} cannot take both; "
            f"use --model {DEFAULTS['mixed']}, or --type categorical"
        )
    if total.words and total.share < 0.5:
        if unit and "numeric" in allowed:
            raise InputError(
                f"{word} is a number with {unit!r}; remove that, or for classes add --type categorical"
            )
        if "categorical" not in allowed:
            raise InputError(
                f"{word} is text, and {model or 'this model'} takes numbers; "
                f"for categories use --model {DEFAULTS['categorical']}"
            )
        if "text" in allowed and _are_sentences(chain([rows], pieces)):
            raise InputError(
                "the labels are sentences, and most are given only once; say what they are with --type text "
                "(transcripts or translations, merged word by word) or --type categorical (each a class)"
            )
        return "categorical"
    if "numeric" not in allowed:
        _check_classes(total, model)
        return "categorical"
    if len(allowed) == 1:
        return "numeric"
    runs = [(f"the labels of {name!r}", part) for name, part in sorted(properties.items())]
    for whose, part in runs or [("the labels", total)]:
        if part.short_run:
            found = f"{whose} are whole numbers from {min(part.values):g} to {max(part.values):g}"
            if model or (total.values <= {0, 1} and not word):
                _log.info(f"Taking the labels as categories: {found}. For numbers, add --type numeric")
                return "categorical"
            raise InputError(
                (f"{word} {NO_NUMBER}, and otherwise " if word else "")
                + f"{found}, which may be ratings or class codes; "
                "say which with --type ordinal (grades, where 2 lies between 1 and 3), --type categorical "
                "(codes with no order) or --type numeric (counts and amounts)"
            )
    return "numeric"


def _holds_sets(rows: Rows) -> bool:
    """Whether one line gives a worker several different words for a task. Numbers there may be repeats."""
    frame = rows.frame.head(_SAMPLE)
    if rows.anonymous or "worker" not in frame.columns or frame[LINE].is_unique().all():
        return False
    answer = [name for name in (LINE, "task", "worker", "property") if name in frame.columns]
    several = frame.drop_nulls("label").filter(pl.col("label").n_unique().over(answer) > 1)
    return len(several) > 2 * numbers(several["label"], rows.spelling)[0].count()


def _are_sentences(pieces: Iterator[Rows]) -> bool:
    """Whether most claims are several words that no other claim has. A quiz's long options do recur."""
    parts = []
    for rows in pieces:
        frame = rows.frame.head(_SAMPLE)
        parts.append(pl.DataFrame([as_text(frame["task"]), as_text(frame["label"])]).drop_nulls())
        if sum(map(len, parts)) >= _SAMPLE:
            break
    sample = pl.concat(parts)
    shared = sample.filter(pl.col("task").is_duplicated())  # A task's only claim has none to agree with.
    labels = (shared if len(shared) or len(sample) < _SAMPLE else sample)["label"]
    lone = labels.filter(labels.is_unique())
    return 2 * (lone.str.count_matches(_WORD) >= _SENTENCE).sum() > len(labels)


def _unit(labels: pl.Series) -> str | None:
    """The word that follows many different numbers, as in 12 kg."""
    distinct = as_text(labels).drop_nulls().unique()
    units = distinct.str.extract(r"^\s*-?[0-9][0-9.,]*\s*([^0-9]+?)\s*$")
    commonest = units.drop_nulls().mode().min()
    return (
        str(commonest) if commonest and (units == commonest).sum() > max(_SHORT, len(distinct) // 2) else None
    )


def _mixed(properties: dict[str, _Evidence]) -> bool:
    return {part.share >= 0.5 for part in properties.values() if part.numbers or part.words} == {True, False}


def _check_classes(total: _Evidence, model: str | None) -> None:
    many = len(total.values) > min(_GAPLESS, total.numbers // 2)
    advice = f"{model or 'this model'} takes categories; for numbers use --model {DEFAULTS['numeric']}"
    if not total.words and many and not total.whole:
        raise InputError(
            f"the labels are measurements, and {advice}. If they are classes, add --type categorical"
        )
    if not total.words and len(total.values) > 2 * _GAPLESS:
        _log.warning(f"The labels are many different numbers, and each is taken as a class: {advice}")
