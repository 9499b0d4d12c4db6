"""Answers that are classes."""

from collections import Counter

import numpy as np
import polars as pl

from mr_tbp.report import charts
from mr_tbp.report.findings import FEW_CLAIMS, Finding
from mr_tbp.report.intervals import Losses, slope_of, wilson
from mr_tbp.report.markup import Markup, id_of, join, panel, table, tag, text_of
from mr_tbp.report.views.choices import LISTED, Choices
from mr_tbp.report.views.view import FEW_KNOWN, Row, with_gold
from mr_tbp.report.words import count, named, percent

_IN_MATRIX = 8
_DIFFERS = pl.col("label") != pl.col("truth")


class OneLabel(Choices):
    """Where each claim and each answer is one label, the two can be tabulated against each other."""

    def answer_panels(self) -> list[Markup | None]:
        return [*super().answer_panels(), self.confusion_panel()]

    def confusion_panel(self) -> Markup | None:
        if self.claims is None:
            return None
        pairs = self.claims.drop_nulls("truth").group_by("truth", "label").len()
        if (mistakes := pairs.filter(_DIFFERS)).is_empty():
            return None
        ends = pl.min_horizontal("truth", "label").alias("a"), pl.max_horizontal("truth", "label").alias("b")
        mixed = mistakes.group_by(ends).agg(pl.sum("len")).sort(-pl.col("len").cast(pl.Int64), "a", "b")
        worst = [
            f"{named(a)} with {named(b)} ({percent(claims / mistakes['len'].sum())})"
            for a, b, claims in mixed.head(3).rows()
        ]
        # The most confused classes get the matrix's few rows.
        ranked = mixed.select(pl.concat_list("a", "b").explode().unique(maintain_order=True)).to_series()
        ranked = pl.concat([ranked, pairs["truth"].sort()]).unique(maintain_order=True)
        classes = ranked.head(_IN_MATRIX).sort().to_list()
        counts = np.zeros((len(classes), len(classes) + 1))
        for truth, label, claims in pairs.filter(pl.col("truth").is_in(classes)).rows():
            counts[classes.index(truth), classes.index(label) if label in classes else -1] += claims
        caption = "Each row is an answer, or the known truth, and shows what workers claimed for it."
        if len(ranked) > _IN_MATRIX:
            caption += f" These are the {_IN_MATRIX} most confused of {len(ranked):,} classes."
        words = tag("p", f"Most confused, as a share of the differing claims: {'; '.join(worst)}.")
        return panel(
            self.titled("Which classes are confused"), caption, words, charts.matrix(classes, counts)
        )

    def worker_panel(self) -> Markup | None:
        if self.claims is None:
            return None
        claims = self.claims.drop_nulls("truth")
        workers = claims.group_by("worker").agg(claims=pl.len(), agrees=1 - _DIFFERS.mean())
        workers = workers.sort(pl.col("claims") < FEW_CLAIMS, "agrees", "worker").head(LISTED)
        rows = []
        for name, total, agrees in workers.rows():
            slips = Counter(claims.filter(_DIFFERS, worker=name)["label", "truth"].sort("*").rows())
            usual = (
                join(text_of(label), " for ", text_of(truth), f" ({times:,}×)")
                for (label, truth), times in slips.most_common(1)
            )
            rows.append([id_of(name), f"{total:,}", percent(agrees), usual])
        caption = "The share of claims that match the answer, or the known truth where there is one."
        listing = table(["worker", "claims", "match", "most often gives"], rows, "lrrl")
        return panel(self.titled("Furthest from the answers"), caption, listing)


class Labels(OneLabel):
    measure = "accuracy"

    def losses(self, rows: pl.DataFrame, column: str) -> Losses:
        return Losses(rows[column].eq_missing(rows["known"]).to_numpy().astype(float), np.ones(len(rows)))

    def figures(self, column: str) -> list[Row]:
        values, figures = self.populations(column), []
        known = values[0]
        seen = pl.concat([each.alias("label") for each in values]).drop_nulls().value_counts()
        labels = seen.sort("count", "label", descending=[True, False])["label"].head(LISTED)
        # With one slope for all classes, the shares add up to 1.
        slope = slope_of(*(np.array([each == label for label in labels], float) for each in values[:2]))
        for label in labels:
            share = self.mean_of_all([each == label for each in values], slope, unseen_error=1.0)
            share |= {name: min(max(share[name], 0.0), 1.0) for name in ("estimate", "low", "high")}
            alone, unseen = (known == label).sum() / len(known), len(values[2])
            # Unlike Student's, Wilson's interval has a width even if no known truth has this label.
            span = wilson(alone, len(known) * (1 + len(known) / unseen)) if unseen else (alone, alone)
            share["known_alone"] = with_gold(span, (values[3] == label).to_numpy(), share["tasks"])
            figures.append({"figure": "share", "label": label} | share)
        return figures

    @property
    def overconfident(self) -> bool:
        return self.scored is not None and self.score_of(self.scored)[2] < 0.98 - self.expected_wrong

    def answers(self) -> Finding:
        counts, notes = self.counts, []
        headline, judged = count(counts["answers"], "answer"), counts["judged"]
        among = ", of which" if judged == counts["answers"] else f". Of the {judged:,} without gold,"
        measured = self.scored
        # A handful of known truths can refute the model's estimate, but gives no better one.
        if measured and judged and (measured["tasks"] >= FEW_KNOWN or self.overconfident):
            right, low, high = self.score_of(measured)
            # A sample that is all right, or all wrong, only bounds the share.
            bounds = {1.0: ("up to", 1 - low), 0.0: ("at least", 1 - high)}
            about, share = bounds.get(right, ("about", 1 - right))
            headline += f"{among} {about} {share * judged:,.0f} ({percent(share)}) are wrong"
            span = f": between {percent(1 - high)} and {percent(1 - low)}" if low < high else ""
            notes.append(f"That is measured on {count(measured['tasks'], 'task')}{span}.")
            if self.overconfident:
                notes.append("The model's confidence is too high, so do not rely on it.")
        elif self.folder.calibrated and judged:
            wrong = self.beliefs["wrong"]
            about = f"about {wrong:,.0f}" if wrong >= 0.5 else "under 1"
            headline += f"{among} {about} ({percent(self.expected_wrong)}) may be wrong"
            notes.append("That is by the model's own confidence.")
        if self.beliefs["tied"]:
            notes.append(f"Ties, settled by alphabetical order: {self.beliefs['tied']:,}.")
        return Finding(
            f"{headline}.", notes + self.unclaimed_notes(), "caution" if self.overconfident else "plain"
        )

    def judge(self, measured: Row) -> tuple[str, list[str]]:
        (right, _, high), known = self.score_of(measured), self.checked["known"]
        guess, tone = known.unique_counts().to_numpy().max() / len(known), self.tone_of_share(measured)
        if known.n_unique() == 2 and high < 0.5:
            return "warning", ["That is worse than a coin: are the two labels swapped somewhere?"]
        if right <= guess < 1:
            reason = f"Always giving the commonest label would be {percent(guess)} right."
            return ("warning" if high < guess else "caution" if tone == "good" else tone), [reason]
        return tone, []

    def agreed(self) -> Finding:
        finding, agreement = super().agreed(), self.agreement
        if not agreement or agreement.alpha is None:
            return finding
        words = finding.headline
        # Alpha is low wherever one label is nearly always right, however good the workers are.
        if lopsided := agreement.alpha < 0.5 and agreement.overall < 0.4:
            alpha = f"alpha {round(agreement.alpha, 2) + 0.0:.2f}"
            pairs = percent(1 - agreement.within)
            words = f"{pairs} of pairs agree, but mostly as one answer is so common ({alpha})."
        risky = finding.tone == "warning" and not lopsided
        risky |= self.folder.calibrated and self.expected_wrong > 0.25
        return Finding(words, tone="warning" if risky else "plain")
