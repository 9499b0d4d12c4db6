"""Which tasks should get the next claims."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from mr_tbp.errors import InputError
from mr_tbp.kinds.values import readable
from mr_tbp.report.folder import Folder, Part
from mr_tbp.report.outlook import Outlook, outlook
from mr_tbp.report.ranking.allocation import next_pairs
from mr_tbp.report.ranking.evaluation import items_in
from mr_tbp.report.words import count, number


@dataclass(frozen=True)
class Advice:
    tasks: pl.DataFrame  # task, extra_claims, claims, expected_fall; the most urgent first.
    expectations: list[str]


def advise(folder: Folder, budget: int) -> Advice:
    """Tasks with no claim get one first. Every other claim goes where it lowers the error most."""
    if folder.kind == "pairwise":
        return Advice(*next_pairs(items_in(folder), budget, folder.run["learned"]["score_sd"]))
    parts = [(part, tasks) for part in folder.parts if len(tasks := _open_tasks(part))]
    if not parts:
        raise InputError("every task has a gold truth, so none needs more claims")
    outlooks = [outlook(part, tasks, folder.calibrated) for part, tasks in parts]
    claims = np.concatenate([tasks["claims"] for _, tasks in parts])
    shares = np.split(_share_out(outlooks, claims, budget), np.cumsum([len(tasks) for _, tasks in parts]))
    frames, expectations = [], []
    for (part, tasks), ahead, extra in zip(parts, outlooks, shares, strict=False):
        now, then = ahead.error(0), ahead.error(extra)
        each, odd = divmod(extra.mean(), 1)
        even = ahead.error(int(each)) * (1 - odd) + ahead.error(int(each) + 1) * odd
        columns = {"extra_claims": extra, "expected_fall": now - then, "urgency": (now - then) / ahead.unit}
        frames.append(tasks.select("task", "claims").hstack(pl.DataFrame(columns)).filter(extra > 0))
        if extra.any():
            expectations.append(_expectation(part, int(extra.sum()), now.mean(), then.mean(), even.mean()))
    ordered = pl.concat(frames).sort(pl.col("claims") > 0, -pl.col("urgency"), "task")
    fall = pl.col("expected_fall").round_sig_figs(4)
    return Advice(ordered.select("task", "extra_claims", "claims", fall), expectations)


def _open_tasks(part: Part) -> pl.DataFrame:
    tasks = part.tasks.filter(pl.col("gold").is_null())
    if part.kind == "several":
        return tasks.group_by("task", maintain_order=True).agg(pl.min("claims", "confidence")).collect()
    # More claims cannot remove the error that they all share.
    sd = pl.coalesce("^own_sd$", "sd").alias("sd")
    needed = (sd, "variance") if part.kind == "numeric" else ("confidence", "lead")
    return tasks.select("task", "claims", *needed).collect()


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


def _expectation(part: Part, spent: int, *errors: float) -> str:
    if part.kind == "numeric":
        measure, (now, then, even) = "RMSE", (number(error**0.5) for error in errors)
    else:
        measure, (now, then, even) = "share of wrong answers", (f"{error:.1%}" for error in errors)
    name = "" if part.name is None else f" on {readable(part.name)}"
    return (
        f"With {count(spent, 'more claim')}{name}, the expected {measure} goes from {now} to {then} "
        f"({even} if they were spread evenly)."
    )
