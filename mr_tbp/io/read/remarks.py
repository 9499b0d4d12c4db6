"""What a run says and asks about how it read the claims, so that a misreading does not pass in silence."""

import logging

import numpy as np
import polars as pl

from mr_tbp import kinds
from mr_tbp.core.summary import ClaimSummary
from mr_tbp.errors import InputError
from mr_tbp.io.read.options import ReadOptions
from mr_tbp.kinds.values import folded

_MANY_REPEATS = 0.1
_FEW_CORRECTIONS = 3  # In a tiny table, this many changed answers are a large share.
_STRAY_SPELLINGS = 0.005  # Of the claims. So few count as mistakes, and are no reason to stop a large run.
_SAMPLE_LABELS = 50_000
_log = logging.getLogger("mr_tbp")


def roles_line(roles: dict[str, str], options: ReadOptions) -> str:
    """`roles` says where each role comes from."""
    whose = {"file": "the file's name", "sheet": "the sheet's name"}.get(str(options.worker_per))
    roles = roles | {"worker": whose or roles.get("worker") or "none"}
    return "Columns: " + "; ".join(
        f"{role} = {roles[role]}"
        for role in ("task", "property", "worker", "left", "right", "label")
        if role in roles
    )


def check_case(
    kind: str,
    labels: pl.Series,
    options: ReadOptions,
    known: pl.Series | None = None,
    claims: np.ndarray | int = 1,
) -> None:
    """Cat and cat would split the vote, yet mm and Mm are two units.

    `known` are a saved fit's labels, and `claims` says how many claims each of `labels` stands for.
    """
    if options.case == "keep" or labels.dtype != pl.String or not kinds.named(kind).checks_spelling:
        return
    given = labels.to_frame("label").with_columns(claims=claims, known=False).drop_nulls()
    saved = (labels.clear() if known is None else known).to_frame("label").with_columns(claims=0, known=True)
    spellings = (
        pl.concat([given, saved], how="vertical_relaxed")
        .group_by("label")
        .agg(pl.sum("claims"), pl.any("known"))
        .sort("known", "claims", "label", descending=[True, True, False])
    )
    spellings = spellings.with_columns(lower=folded(spellings["label"]))
    others = spellings.filter(~pl.col("lower").is_first_distinct() & ~pl.col("known"))
    if others.is_empty():
        return
    first, second = sorted([others["label"][0], spellings.filter(lower=others["lower"][0])["label"][0]])
    how = "case" if first.lower() == second.lower() else "how their accents are encoded"
    message = (
        f"labels {first!r} and {second!r} differ only in {how}; add --case lower to make such "
        "labels one class, in lower case, or --case keep to let case tell classes apart"
    ) + ". Give the same as to the saved fit, or fit again" * len(saved[:1])
    if others["claims"].sum() > _STRAY_SPELLINGS * float(given["claims"].sum()):
        raise InputError(f"the {message}")
    _log.warning(f"The {message}")


def warn_of_labels(labels: pl.Series, options: ReadOptions) -> None:
    distinct = labels.head(_SAMPLE_LABELS).drop_nulls().unique().sort()
    if options.split:
        return
    classes = set(distinct)
    for mark in "|;#,+" if options.split is None else "":
        for label in distinct.filter(distinct.str.contains(mark, literal=True)).head(1000):
            parts = [part.strip() for part in label.split(mark)]
            if all(parts) and (
                classes.issuperset(parts) or (parts != parts[::-1] and mark.join(parts[::-1]) in classes)
            ):
                _log.warning(
                    f"Labels such as {label!r} are each one class. "
                    f"If they are several answers, add --split '{mark}'"
                )
                return


def check_one_label_each(summary: ClaimSummary) -> None:
    """For labels that were taken as classes without being told. A row per tag looks just like them."""
    answers = round(float(summary.worker_claims.sum()))
    if (further := summary.counts.claims - answers) > max(_FEW_CORRECTIONS, _MANY_REPEATS * answers):
        raise InputError(
            f"workers often give a task several different labels ({further:,} more labels than the "
            f"{answers:,} pairs of worker and task); say why with --type multilabel (tags, of which "
            "several can be true) or --type categorical (repeats, which share one vote). "
            "For several open answers, use --model ltm; for several questions, add --property"
        )


def warn_of_overlap(summary: ClaimSummary, several_truths: bool) -> None:
    """A wrong column of tasks or of workers shows as many repeats, or as nothing to compare."""
    counts, answers = summary.counts, round(float(summary.worker_claims.sum()))
    if (
        repeats := counts.rows - (counts.claims if several_truths else answers)
    ) > _MANY_REPEATS * counts.rows:
        _log.warning(
            f"{repeats:,} of {counts.rows:,} rows are a worker's further answers to a task, and are merged "
            "as repeats into one claim. If they answer different questions, add --property or a second "
            "--task; if several labels can be true, use --type multilabel"
        )
    warn_if_alone(answers, counts.tasks)


def warn_if_alone(claims: int, tasks: int) -> None:
    if 0 < claims <= tasks:
        _log.warning(
            "No task has two workers, so no claim can be checked against another. "
            "Are --task and --worker right?"
        )
