"""Which tasks should get the next claims."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from mr_tbp.errors import InputError
from mr_tbp.report.folder import Folder
from mr_tbp.report.outlook import Outlook
from mr_tbp.report.views import View, views_of
from mr_tbp.report.words import count, named, percent


@dataclass(frozen=True)
class Advice:
    tasks: pl.DataFrame  # task, extra_claims, claims, expected_fall; the most urgent first.
    expectations: list[str]


def advise(folder: Folder, budget: int, views: list[View] | None = None) -> Advice:
    """Tasks with no claim get one first. Every other claim goes where it lowers the error most."""
    parts = [(view, tasks) for view in views or views_of(folder) if len(tasks := view.open_tasks())]
    if not parts:
        raise InputError("every task has a gold truth, so none needs more claims")
    outlooks = [view.outlook(tasks) for view, tasks in parts]
    claims = np.concatenate([tasks["claims"] for _, tasks in parts])
    shares = np.split(_share_out(outlooks, claims, budget), np.cumsum([len(tasks) for _, tasks in parts]))
    frames, expectations = [], []
    for (view, tasks), ahead, extra in zip(parts, outlooks, shares, strict=False):
        now, then = ahead.error(0), ahead.error(extra)
        each, odd = divmod(extra.mean(), 1)
        even = ahead.error(int(each)) * (1 - odd) + ahead.error(int(each) + 1) * odd
        columns = {"extra_claims": extra, "expected_fall": now - then, "urgency": (now - then) / ahead.unit}
        frames.append(tasks.select("task", "claims").hstack(pl.DataFrame(columns)).filter(extra > 0))
        if extra.any():
            expectations.append(_expectation(view, int(extra.sum()), now.mean(), then.mean(), even.mean()))
    ordered = pl.concat(frames).sort(pl.col("claims") > 0, -pl.col("urgency"), "task")
    fall = pl.col("expected_fall").round_sig_figs(4)
    return Advice(ordered.select("task", "extra_claims", "claims", fall), expectations)


def _share_out(outlooks: list[Outlook], claims: np.ndarray, budget: int) -> np.ndarray:
    """Find the least gain that is still worth a claim, by bisection on its log."""
    first = (claims == 0).astype(np.int64)
    # A few claims say little of a task's noise, so no single guess at it may take the whole budget.
    most = np.maximum(claims, 3) + 3 * budget // len(claims)

    def bought(log_gain: float) -> np.ndarray:
        wanted = np.concatenate([ahead.worthwhile(np.exp(log_gain) * ahead.unit) for ahead in outlooks])
        return wanted.clip(first, most)

    if first.sum() >= budget:
        return first * (first.cumsum() <= budget)
    low, high = -250.0, 250.0
    many, few = bought(low), first
    while high - low > 1e-6 and few.sum() < budget < many.sum():
        middle = (low + high) / 2
        if (wanted := bought(middle)).sum() > budget:
            low, many = middle, wanted
        else:
            high, few = middle, wanted
    # The rest is spread evenly among tasks that tie at the threshold, or among all if no gain is left.
    extra = (few if many.sum() > budget else many).astype(np.int64)
    tied = np.flatnonzero(many > few) if many.sum() > budget else np.arange(len(claims))
    each, odd = divmod(budget - int(extra.sum()), len(tied))
    extra[tied] += each
    extra[tied[np.argsort((claims + extra)[tied], kind="stable")[:odd]]] += 1
    return extra


def _expectation(view: View, spent: int, *errors: float) -> str:
    start = f"With {count(spent, 'more claim')}{'' if view.name is None else f' on {named(view.name)}'}"
    measure, (now, then, even) = view.forecast(errors)
    if view.scored:
        # The model's own idea of the error is not shown beside a measured one.
        fall = percent(1 - errors[1] / errors[0] if errors[0] else 0.0)
        return f"{start}, the model's own doubt falls by {fall}. The measured error may fall by much less."
    words = f"{start}, the expected {measure} goes from {now} to {then} ({even} if they were spread evenly)."
    if "own_sd" in view.part.tasks.collect_schema():
        words += " That leaves out the error that the crowd shares, which may be far larger."
    return words
