"""The page's panels on the workers."""

from typing import Any

import polars as pl

from mr_tbp.report import charts
from mr_tbp.report.charts import Axis, Point
from mr_tbp.report.findings import FEW_CLAIMS, by_row, flagged
from mr_tbp.report.folder import Folder
from mr_tbp.report.markup import Markup, id_of, panel, table
from mr_tbp.report.words import count, named, number, percent, whole

_PLOTTED, _PLOTTED_FLAGS, _NAMED, _LISTED, _WEAKEST = 300, 100, 8, 50, 10
# What models call a worker's merit, where more is better.
# A weight comes first: beside it, an accuracy is of only those claims that are labels.
_MERITS = {
    "reliability": "Reliability is how closely a worker's choices follow the ranking.",
    "weight": "Weight is how much a worker's claims count, over all properties.",
    "accuracy": "Accuracy is the share of a worker's claims that the model takes to be right.",
    "precision": "Precision is the share of a worker's labels that the model takes to be true.",
    "trust": "Trust is how much a worker's claims count.",
    "ability": "Ability is 0 for a guesser, and grows with skill.",
    "expertise": "Expertise grows with skill.",
}
_NOISE = (
    "Bias is how far a worker's claims run high or low, which the model corrects. "
    "Noise is how far they scatter besides, so less is better."
)
_SHARES = "accuracy", "precision", "recall"


def worker_panels(folder: Folder) -> list[Markup | None]:
    workers = by_row(folder.workers)
    measures = measures_of(workers)
    if not measures:
        busiest = _busiest(workers, _WEAKEST)["worker", "claims"].rows()
        rows = [(name, claims, f"{claims:,}") for name, claims in busiest]
        return [panel("Who made the most claims", None, charts.bars(rows))] if rows else []
    bad = flagged(workers)
    workers = workers.filter(pl.all_horizontal(pl.col(measures).is_finite()))
    if workers.is_empty():
        return []
    return [
        _chart(folder, workers, measures),
        _weakest(workers, measures),
        _flagged(bad, measures),
        _copiers(folder),
        _on_gold(workers),
        _groups(workers),
    ]


def measures_of(workers: pl.DataFrame) -> list[str]:
    """The columns that say most of a worker. The last one ranks them."""
    if "noise" in workers.columns:
        return ["bias", "noise"]
    return [name for name in _MERITS if name in workers.columns][:1]


def _busiest(workers: pl.DataFrame, most: int) -> pl.DataFrame:
    return workers.lazy().sort("claims", "worker", descending=[True, False]).head(most).collect()


def _words(measure: str, value: float | None) -> str:
    return percent(value) if measure in _SHARES else number(value)


def _chart(folder: Folder, workers: pl.DataFrame, measures: list[str]) -> Markup:
    bad = flagged(workers).head(_PLOTTED_FLAGS)
    shown = pl.concat([bad, _busiest(workers, _PLOTTED)]).unique("worker", keep="first", maintain_order=True)
    across, up = ["claims", *measures][-2:]

    def point(place: int, row: dict[str, Any]) -> Point:
        x, y = ((row[name], row.get(f"{name}_low"), row.get(f"{name}_high")) for name in (across, up))
        figures = ", ".join(f"{name} {_words(name, row[name])}" for name in measures)
        name = named(row["worker"])
        words = f"{name}: {figures}, {count(row['claims'], 'claim')}"
        written = place < min(len(bad), _NAMED) and len(name) <= 16
        return Point(x, y, words, bool(row.get("flag")), name if written else None)

    captions = ["Lines are 95% intervals."] if f"{up}_low" in shown.columns else []
    if len(bad):
        captions.append("Flagged workers are red.")
    if len(shown) < len(workers):
        captions.append(
            f"Shown: the {len(shown):,} busiest{' or flagged' * bool(len(bad))} of {len(workers):,}."
        )
    captions.insert(0, _MERITS.get(up, _NOISE))
    if across == "bias" and folder.log_scale:
        captions.append("Both hold at a typical answer, and grow in proportion to it.")

    def axis(name: str) -> Axis:
        if name == "claims":
            least, most = shown.select(least=pl.min(name), most=pl.max(name)).row(0)
            return (
                Axis(name, max(least, 1) * 0.8, most * 1.2, True)
                if most > 20 * least
                else Axis(name, 0, most * 1.1)
            )
        values = shown.select(pl.col(f"^{name}(_low|_high)?$")).to_numpy().ravel()
        share = name in _SHARES
        return Axis.around(name, values, not share, charts.as_percent if share else None)

    points = [point(place, row) for place, row in enumerate(shown.iter_rows(named=True))]
    chart = charts.scatter(points, axis(across), axis(up))
    return panel(f"{up.capitalize()} against {across}", " ".join(captions), chart)


def merit(row: dict[str, Any], name: str, with_interval: bool = True) -> str:
    low, high = row.get(f"{name}_low"), row.get(f"{name}_high")
    interval = "" if low is None or high is None else f" ({_words(name, low)} to {_words(name, high)})"
    return _words(name, row[name]) + interval * with_interval


def _rows(workers: pl.DataFrame, measures: list[str]) -> list[list[Any]]:
    return [
        [
            id_of(row["worker"]),
            f"{row['claims']:,}",
            *(merit(row, name, name == measures[-1]) for name in measures),
        ]
        for row in workers.iter_rows(named=True)
    ]


def _weakest(workers: pl.DataFrame, measures: list[str]) -> Markup:
    known = workers.filter(pl.col("claims") >= FEW_CLAIMS)
    caption = f"Among those with {FEW_CLAIMS} claims or more. " if 0 < len(known) < len(workers) else ""
    noisy = measures[-1] == "noise"
    ranked = (known if len(known) else workers).lazy().sort(measures[-1], "worker", descending=[noisy, False])
    typical = _words(measures[-1], workers.select(pl.median(measures[-1])).item())
    return panel(
        "The noisiest" if noisy else f"The lowest in {measures[-1]}",
        f"{caption}The median worker's {measures[-1]} is {typical}.",
        table(
            ["worker", "claims", *measures],
            _rows(ranked.head(_WEAKEST).collect(), measures),
            "lr" + "r" * len(measures),
        ),
    )


def _flagged(bad: pl.DataFrame, measures: list[str]) -> Markup | None:
    if bad.is_empty():
        return None
    listed = bad.head(_LISTED)
    reasons = (
        whole(f"{row['flag']}: {row.get('flag_reason') or ''}") for row in listed.iter_rows(named=True)
    )
    rows = ([*row, reason] for row, reason in zip(_rows(listed, measures), reasons, strict=True))
    caption = "A flag is statistical evidence, not proof: read some of the work before you reject it."
    if len(bad) > _LISTED:
        caption += f" These are the {_LISTED} busiest of {len(bad):,}; the workers table has them all."
    heading = ["worker", "claims", *measures, "why"]
    return panel("Flagged workers", caption, table(heading, rows, f"lr{'r' * len(measures)}l"), wide=True)


def _copiers(folder: Folder) -> Markup | None:
    if folder.copiers.is_empty():
        return None
    pairs = folder.copiers.head(_LISTED)["copier", "source", "probability", "shared_tasks", "shared_errors"]
    rows = (
        [id_of(a), id_of(b), percent(chance), f"{n:,}", f"{wrong:,.0f}"]
        for a, b, chance, n, wrong in pairs.rows()
    )
    caption = "They share too many mistakes. Which of the two is the copier is less certain."
    heading = ["copier", "source", "probability", "shared tasks", "shared mistakes"]
    return panel("Probable copiers", caption, table(heading, rows, "llrrr"), wide=True)


def _on_gold(workers: pl.DataFrame) -> Markup | None:
    if "gold_accuracy" not in workers.columns:
        return None
    seen = workers.filter(pl.col("gold_claims") > 0)
    listed = seen.sort("gold_claims", "worker", descending=[True, False]).head(_LISTED)
    listed = listed.sort("gold_accuracy", descending=True, maintain_order=True)
    rows = (
        [id_of(name), f"{claims:,}", percent(share)]
        for name, claims, share in listed["worker", "gold_claims", "gold_accuracy"].rows()
    )
    caption = f"The {_LISTED} of {len(seen):,} with the most gold tasks." if len(seen) > _LISTED else None
    return panel("Accuracy on gold", caption, table(["worker", "gold tasks", "right"], rows, "lrr"))


def _groups(workers: pl.DataFrame) -> Markup | None:
    if "group" not in workers.columns or not workers["group"].count():
        return None
    groups = workers.drop_nulls("group").group_by("group").agg(pl.col("worker").sort()).sort("group")
    rows = (
        [
            str(group),
            f"{len(names):,}",
            [
                [(", " if place else None, id_of(name)) for place, name in enumerate(names[:_NAMED])],
                " …" * (len(names) > _NAMED),
            ],
        ]
        for group, names in groups.head(_LISTED).rows()
    )
    caption = (
        "They agree more than their skill explains: copiers, prompts of one model, or people who think alike."
    )
    return panel(
        "Workers who err together", caption, table(["group", "workers", "who"], rows, "rrl"), wide=True
    )
