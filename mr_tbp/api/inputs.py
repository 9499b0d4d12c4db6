"""What is known of the tasks besides their claims: gold, their wording, and a classifier's probabilities."""

import logging
from functools import partial, reduce
from typing import Any

import polars as pl

from mr_tbp import catalog, kinds
from mr_tbp.core.block import Block
from mr_tbp.core.contract import Model
from mr_tbp.core.names import PROPERTY_SEPARATOR, NameIndex, keys_of
from mr_tbp.core.summary import ClaimSummary
from mr_tbp.errors import InputError
from mr_tbp.io.read.claims import ClaimSource, read_task_text
from mr_tbp.io.read.layouts.columns import listed
from mr_tbp.io.read.prior import read_prior
from mr_tbp.report.known import check_shares_a_label

_log = logging.getLogger("mr_tbp")
_INPUTS = {"task_text": "the tasks' text", "prior": "a classifier's probabilities"}


def read_facts(
    claims: ClaimSource, gold: Any, task_text: Any, prior: Any, model: Model, kind: str
) -> pl.DataFrame | None:
    """A row per task with any of gold, text and prior, as `build_block` takes them."""
    for name, given in ("task_text", task_text), ("prior", prior):
        if given is not None and name not in model.reads:
            raise _unread(name)
    several = model.several_truths
    known = claims.gold(gold, kinds.named(kind).gold_kind.name, several)
    if known is not None:
        known = known.rename({"truth": "gold"})
        if several:
            joined = pl.col("gold").unique().sort().str.join(PROPERTY_SEPARATOR)
            known = known.group_by("task", maintain_order=True).agg(joined)
    text = None if task_text is None else read_task_text(task_text, claims.options)
    priors = None if prior is None else read_prior(prior, claims.options)
    parts = [part for part in (known, text, priors) if part is not None]
    return reduce(partial(pl.DataFrame.join, on="task", how="full", coalesce=True), parts) if parts else None


def _unread(name: str) -> InputError:
    readers = [model for model in catalog.MODELS if name in catalog.create(model, {}).reads]
    return InputError(
        f"only {' or '.join(readers)} reads {_INPUTS[name]}; "
        f"add --model {readers[0]}, or drop --{name.replace('_', '-')}"
    )


def digest(facts: pl.DataFrame | None) -> int | None:
    if facts is None:
        return None
    if "prior" in facts.columns:
        facts = facts.with_columns(pl.struct("prior").struct.json_encode())
    rows = facts.select(pl.concat_str(pl.all().cast(pl.String).fill_null(""), separator="\0"))
    return int(keys_of(rows.to_series()).sum())


def check_prior(facts: pl.DataFrame, summary: ClaimSummary, sample: Block, labels: NameIndex) -> None:
    """`labels` are those that the fit knows, if it lists them."""
    priors = facts.drop_nulls("prior")
    # A prior for a few tasks may miss the sample by chance, but not one for a tenth of them.
    conclusive = sample.claims == summary.counts.claims or 10 * len(priors) > summary.counts.tasks
    if conclusive and not sample.tasks["prior"].count():
        raise InputError(
            f"no task of the prior has a claim; is {priors['task'][0]!r} spelled as in the claims?"
        )
    columns = priors["prior"].explode().struct.field("label").unique().sort()
    unknown = columns.filter(labels.find(NameIndex.of(columns)) < 0) if len(labels) else columns.clear()
    if len(unknown) == len(columns):
        raise InputError(
            f"no column of the prior is a label: it has {listed(columns, 5)}, "
            f"and the labels are {listed(labels.names, 5)}"
        )
    if len(unknown):
        _log.warning(f"The prior's classes {listed(unknown, 5)} are not used, as no claim or gold has them")


def check_gold(facts: pl.DataFrame, summary: ClaimSummary, kind: str) -> None:
    """Refuse gold that shares no task or no class with the claims, and warn of tasks with no claim."""
    tasks, counts = facts.drop_nulls("gold")["task"], summary.counts
    if len(tasks) and not counts.gold:
        raise InputError(f"no gold task has a claim; is {tasks[0]!r} spelled as in the claims?")
    if len(tasks) and kinds.named(kind).several_known and not summary.open_answers:  # Classes and tags.
        claimed = summary.labels.names.filter(summary.label_claims > 0)
        truths = facts["gold"].drop_nulls().str.split(PROPERTY_SEPARATOR).explode()
        check_shares_a_label(truths, claimed, counts.tasks, "the gold")
    if counts.gold < len(tasks):
        _log.warning(f"{len(tasks) - counts.gold:,} of the {len(tasks):,} gold tasks have no claim")
