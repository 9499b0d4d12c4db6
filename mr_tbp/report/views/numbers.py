"""Answers that are numbers."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

import polars as pl

from mr_tbp.core.contract import NORMAL_975
from mr_tbp.report import charts
from mr_tbp.report.charts import Axis
from mr_tbp.report.findings import FEW_CLAIMS, Finding
from mr_tbp.report.intervals import Losses, slope_of
from mr_tbp.report.markup import Markup, id_of, panel, table, tag
from mr_tbp.report.outlook import NumberOutlook, Outlook
from mr_tbp.report.views.view import ALL_ALIKE, OPEN, Row, View
from mr_tbp.report.words import between, count, near, number, percent

_TRUTH, _KNOWN = pl.col("truth"), pl.col("known")


class Numbers(View):
    measure, certainty = "rmse", "95% interval"
    task_caption = (
        "Dots are claims, the bar is the answer, and a band is its 95% interval. "
        "A row that spans a factor of 100 has a log scale."
    )

    @cached_property
    def unsure(self) -> pl.DataFrame:
        """The sample's answers that have an error bar."""
        return self.sample("truth", "sd", "low", "high", "gold").filter(pl.col("sd").is_not_null(), OPEN)

    def losses(self, rows: pl.DataFrame, column: str) -> Losses:
        # Where text won among a property's numbers there is no answer, and the task has no weight.
        squares = (rows[column] - rows["known"]) ** 2
        return Losses(squares.fill_null(0).to_numpy(), squares.is_not_null().to_numpy().clip(1e-300))

    def figures(self, column: str) -> list[Row]:
        values = self.populations(column)
        if len(values[0]) < 3:
            return []
        # The unseen error is that of an answer which belongs to another task.
        variance = max(values[0].to_numpy().var(), pl.concat(values[1:3]).to_numpy().var())
        mean = self.mean_of_all(values, slope_of(values[0].to_numpy(), values[1].to_numpy()), 2 * variance)
        tasks = mean["tasks"]
        total = {name: mean[name] * tasks for name in ("estimate", "low", "high", "answers_alone")}
        total["known_alone"] = tuple(end * tasks for end in mean["known_alone"])
        return [{"figure": "mean"} | mean, {"figure": "total"} | mean | total]

    def answers(self) -> Finding:
        headline, notes = count(self.counts["answers"], "answer"), []
        if measured := self.scored:
            miss = number(measured["scores"][measured["method"]]["mae"])
            headline += f", off by {miss} on average where the truth is known"
            if (coverage := self.coverage) is not None:
                narrow = ", so they are too narrow" * self.overconfident
                notes.append(f"The 95% intervals hold {percent(coverage)} of the known truths{narrow}.")
        elif len(self.unsure):
            headline += self.typical_interval()
            hopeful = ", which may be too narrow" * (not self.folder.calibrated)
            notes.append(f"That is by the intervals of {self.folder.model}{hopeful}.")
        return Finding(
            f"{headline}.", notes + self.unclaimed_notes(), "caution" if self.overconfident else "plain"
        )

    def typical_interval(self) -> str:
        """On a log scale an interval is lopsided, so its ends are given as multiples of the answer."""
        if self.folder.log_scale and len(positive := self.unsure.filter(_TRUTH > 0)):
            low, high = positive.select((pl.col("low", "high") / _TRUTH).median()).row(0)
            return f", with the truth typically {between(low, high)} times the answer (95%)"
        sd = pl.col("sd")
        typical = self.unsure.select(sd.filter(sd.is_finite()).median()).item()
        return "" if typical is None else f", typically within ±{number(NORMAL_975 * typical)} (95%)"

    def unchecked(self) -> str:
        return super().unchecked() + " The intervals allow for a usual amount of it." * self.folder.calibrated

    def judge(self, measured: Row) -> tuple[str, list[str]]:
        """Errors are set against the spread of the truths, which is the error of one guess for all tasks."""
        (rmse, low, high), tasks = self.score_of(measured), measured["tasks"]
        spread = self.checked.select(_KNOWN.std()).item() or 0.0
        scores = measured["scores"][measured["method"]]
        bias, reasons = scores["bias"], []
        # Both large and beyond chance.
        if biased := bool(bias) and abs(bias) > max(scores["mae"] / 2, 2 * rmse / tasks**0.5):
            whose = "Answers" if measured["of_model"] else f"The plain {measured['method']}s"
            reasons.append(f"{whose} run {number(abs(bias))} too {'high' if bias > 0 else 'low'} on average.")
        if not spread:
            return "plain", [*reasons, *[ALL_ALIKE] * (tasks > 1)]
        reasons.append(f"One guess for every task, their mean, would be off by {number(spread)}.")
        if rmse >= spread:
            return ("warning" if low > spread / 2 else "plain"), reasons
        doubtful = rmse > spread / 2 or high > spread or biased or self.overconfident
        return ("caution" if doubtful else "good"), reasons

    def agreed(self) -> Finding:
        alpha = self.agreement.alpha if self.agreement else None
        if alpha is None or alpha >= 0.5:
            return super().agreed()
        sunk = f"Wild claims sink alpha to {round(alpha, 2) + 0.0:.2f}"
        tasks = self.sample("claims", "mean", "variance", "sd", "gold").lazy()
        calm = tasks.filter(pl.col("variance") < pl.col("variance").quantile(0.9, "higher"))
        rest = replace(self.part, tasks=calm).agreement()
        if rest and rest.alpha and rest.alpha > max(alpha + 0.4, 0.667):
            return Finding(
                f"{sunk}; on nine tasks in ten this measure of agreement is {rest.alpha:.2f} of 1."
            )
        # Where most tasks have a wild claim, the model's error bars are far under the mean's.
        ratio = (pl.col("variance") / pl.col("claims")).sum() / pl.col("sd").pow(2).sum()
        if self.folder.calibrated and (tasks.filter(OPEN).select(ratio).collect().item() or 0) > 9:
            return Finding(f"{sunk} (1 is full agreement); the model gives them little weight.")
        return super().agreed()

    def answer_panels(self) -> list[Markup | None]:
        truths = self.sample("truth")["truth"].drop_nulls().to_numpy()
        margin = NORMAL_975 * self.unsure["sd"].to_numpy()
        caption = "By the model, 19 truths in 20 lie this close to the answer."
        caption += " The known truths show that they lie further off." * self.overconfident
        return [
            panel(self.titled(title), words, charts.histogram(values, Axis.around(axis, values, True)))
            for title, words, axis, values in (
                ("The answers", None, "answer", truths),
                ("How sure the model is", caption, "± of the 95% interval", margin),
            )
            if len(values)
        ]

    def worker_panel(self) -> Markup | None:
        if self.claims is None:
            return None
        gap = pl.col("label").cast(pl.Float64, strict=False) - _TRUTH
        workers = self.claims.group_by("worker").agg(
            claims=gap.count(), lean=gap.mean(), miss=gap.abs().mean()
        )
        workers = workers.drop_nulls().sort(pl.col("claims") < FEW_CLAIMS, -pl.col("miss"), "worker")
        rows = (
            [id_of(name), f"{claims:,}", number(lean), number(miss)]
            for name, claims, lean, miss in workers.head(10).rows()
        )
        caption = (
            "The mean of claim less answer, with and without its sign. A known truth replaces the answer."
        )
        listing = table(["worker", "claims", "runs high by", "off by"], rows, "lrrr")
        return panel(self.titled("Furthest from the answers"), caption, listing)

    def answer_words(self, row: Row) -> tuple[str, str]:
        low, high = row["low"], row["high"]
        if low is None or low == high:
            return near(row["truth"], None), ""
        return near(row["truth"], (high - low) / 2), between(low, high)

    def value_of(self, label: Any) -> str | float:
        with suppress(ValueError):
            if math.isfinite(value := float(f"{float(label):.10g}")):
                return int(value) if value.is_integer() and abs(value) < 1e15 else value
        return super().value_of(label)

    def claims_picture(self, row: Row, claims: list[Any], complete: bool) -> Markup:
        values = pl.Series(claims).cast(pl.Float64, strict=False)
        if not (numbers := [value for value in values if value is not None and math.isfinite(value)]):
            return tag("span", "text")
        truth = row["median"] if row["truth"] is None else row["truth"]
        # Claims are sorted, so even steps through a long list keep its shape.
        numbers = [*sorted(numbers)[:: len(numbers) // 100 + 1], max(numbers)][: len(numbers)]
        return charts.strip(numbers, truth, row["low"], row["high"])

    def changed(self, both: pl.DataFrame) -> pl.DataFrame:
        """The answers that moved by more than their own noise, as every number moves a little."""
        move = (_TRUTH - pl.col("truth_old")).abs()
        noise = pl.min_horizontal("^(own_)?sd_old$")
        noise = pl.coalesce(noise, (pl.col("variance_old") / pl.col("claims_old")).sqrt(), 0.0)
        return both.filter(move > noise + 1e-9 * _TRUTH.abs()).sort(-move, "task")

    def open_tasks(self) -> pl.DataFrame:
        # More claims cannot remove the error that they all share.
        sd = pl.coalesce("^own_sd$", "sd").alias("sd")
        return self.part.tasks.filter(OPEN).select("task", "claims", sd, "variance").collect()

    def outlook(self, tasks: pl.DataFrame) -> Outlook:
        return NumberOutlook(
            tasks, self.folder.calibrated, self.part.tasks.select(_TRUTH.var()).collect().item()
        )

    def forecast(self, errors: Sequence[float]) -> tuple[str, list[str]]:
        return "RMSE", [number(error**0.5) for error in errors]

    def strata(self, count: int) -> tuple[pl.Expr, pl.Expr]:
        # Bands of two draws each: the line from answers to truths is what gold teaches most.
        band = (_TRUTH.rank("min") - 1).cast(pl.Int64) * max(count // 2, 1) // pl.len()
        return band, pl.coalesce("sd", "variance")
