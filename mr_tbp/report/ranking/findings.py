"""What a ranking shows, in plain words and as the page's panels."""

from typing import Any

import numpy as np
import polars as pl

from mr_tbp.core.logits import sigmoid
from mr_tbp.report.evaluation import score_rows
from mr_tbp.report.findings import UNCHECKED, Finding, Sections, run_warnings
from mr_tbp.report.folder import Folder
from mr_tbp.report.markup import Markup, figures_table, panel, table, tag, text_of, with_code
from mr_tbp.report.ranking.allocation import next_pairs
from mr_tbp.report.views.view import FEW_KNOWN, TOO_FEW, VERDICTS
from mr_tbp.report.words import count, named, percent

_LISTED, _SUGGESTED = 50, 10
_NOTABLE_BIAS, _NOTABLE_DISPERSION = 0.2, 1.5


def findings(folder: Folder, items: pl.DataFrame) -> dict[str, Finding]:
    return {"answers": _ranking(items), "tasks": _doubts(items), "trust": _trust(folder)}


def _ranking(items: pl.DataFrame) -> Finding:
    main, groups = items.filter(group=1), items["group"].drop_nulls().n_unique()
    top = ", ".join(map(named, main["item"].head(3)))
    if groups == 1:
        return Finding(f"{count(len(main), 'item')} ranked. At the top: {top}.")
    headline = f"{groups:,} groups of items were never compared, so each is ranked on its own."
    return Finding(headline, [f"The largest has {count(len(main), 'item')}. At its top: {top}."], "warning")


def _doubts(items: pl.DataFrame) -> Finding:
    main = items.filter(group=1)
    rivals = main.filter(pl.col("high") >= main["low"][0]).height - 1
    headline = f"{count(rivals, 'other item')} could be the best." if rivals else "The best item is clear."
    unscored = items["truth"].null_count()
    return Finding(headline, [f"{count(unscored, 'item')} with no usable comparison."] * bool(unscored))


def _trust(folder: Folder) -> Finding:
    learned, notes = folder.run["learned"], []
    agreement = folder.workers.select(_mean("agreement", pl.col("claims") * (1 - pl.col("tie_share")))).item()
    if abs(bias := learned.get("side_bias", 0)) > _NOTABLE_BIAS:
        side, share = "left" if bias > 0 else "right", percent(float(sigmoid(np.abs(bias))))
        notes.append(f"Of two equal items the {side} one wins {share} of the time. The scores allow for it.")
    if learned["dispersion"] > _NOTABLE_DISPERSION:
        wider = f"{learned['dispersion'] ** 0.5:.1f} times"
        notes.append(f"Claims on the same pair err together, so the intervals are {wider} as wide.")
    notes += [UNCHECKED] * (not learned["gold_items"]) + run_warnings(folder.run)
    headline = (
        f"{percent(agreement)} of choices agree with the ranking." if agreement else "Every claim is a tie."
    )
    return Finding(headline, notes, "warning" if folder.run.get("converged") is False else "plain")


def _mean(column: str, weight: pl.Expr) -> pl.Expr:
    return ((pl.col(column) * weight).sum() / weight.sum()).fill_nan(None)


def ranking_sections(folder: Folder, items: pl.DataFrame, evaluation: dict[str, Any] | None) -> Sections:
    found = findings(folder, items)
    panels = {
        "answers": [_ranking_panel(items)],
        "tasks": [_next_panel(items, folder.run["learned"]["score_sd"])],
    }
    if evaluation:
        scores, caption = score_rows(evaluation["parts"][0]), f"{count(evaluation['scored'], 'item')} scored."
        panels["trust"] = [panel("Against the known order", caption, figures_table(scores))]
        found["trust"] = _measured(found["trust"], evaluation)
    return {name: (finding, panels.get(name, [])) for name, finding in found.items()}


def _measured(trust: Finding, evaluation: dict[str, Any]) -> Finding:
    """The known order overrules the workers' agreement."""
    right = evaluation["parts"][0]["scores"][evaluation["model"]]["spearman"]
    if right is None:
        return trust
    tone = "good" if right >= 0.9 else "caution" if right >= 0.5 else "warning"
    items = count(evaluation["scored"], "known item")
    score = f"Spearman's correlation is {right:.2f} on {items}: 1 is the known order, and 0 is chance."
    notes = [score, trust.headline, *(note for note in trust.notes if note != UNCHECKED)]
    if evaluation["scored"] < FEW_KNOWN:
        return Finding(TOO_FEW, notes)
    return Finding(VERDICTS[tone][0], notes, tone)


def _ranking_panel(items: pl.DataFrame) -> Markup:
    shown, grouped = items.drop_nulls("truth").head(_LISTED), items["group"].drop_nulls().n_unique() > 1
    least, most = shown.select(pl.min("low"), pl.max("high")).row(0)

    def line(item: dict[str, Any]) -> list[Any]:
        low, truth, high = (200 * (item[end] - least) / (most - least) for end in ("low", "truth", "high"))
        band = tag("rect", x=low, width=high - low, height=14, class_="band")
        dot = tag("circle", cx=truth, cy=7, r=3, class_="dot")
        return [
            f"{item['rank']:,}" + f" in group {item['group']:,}" * grouped,
            text_of(item["item"]),
            f"{item['truth']:.2f}",
            f"{item['low']:.2f} to {item['high']:.2f}",
            tag("svg", band, dot, viewBox="0 0 200 14", height=14, aria_hidden="true"),
            percent(item["wins"] / item["claims"]),
            f"{item['claims']:,}",
        ]

    caption = "An item that leads by 1 wins 73% of the decided comparisons, and by 2, 88%."
    caption += f" Shown: the first {len(shown)} of {len(items):,}." * (len(shown) < len(items))
    heading = "rank", "item", "score", "95% interval", "", "win rate", "claims"
    return panel("Ranking", caption, table(heading, map(line, shown.rows(named=True)), "llrrlrr"), wide=True)


def _next_panel(items: pl.DataFrame, prior_sd: float) -> Markup:
    pairs, _ = next_pairs(items, _SUGGESTED, prior_sd)
    rows = [(text_of(left), text_of(right), str(claims)) for left, right, claims in pairs.rows()]
    caption = f"Where {_SUGGESTED} more claims would help most. `mr-tbp next` plans any number."
    return panel("Pairs to ask next", with_code(caption), table(("left", "right", "claims"), rows, "llr"))
