"""Small inline SVG charts. Their size is bounded by what they are given, and style.css colours them.

Widths are percentages and heights are pixels, so a chart fits any screen without shrinking its text.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from mr_tbp.report.markup import Markup, join, tag, text_of
from mr_tbp.report.words import between, brief, count, digits_for, near, number, percent


@dataclass(frozen=True)
class Axis:
    title: str
    low: float
    high: float
    log: bool = False
    words: Callable[[float], str] | None = None

    @classmethod
    def around(
        cls, title: str, values: Any, may_log: bool = False, words: Callable[[float], str] | None = None
    ) -> "Axis":
        """Wild values are left beyond the ends, so that they do not squeeze the rest into a dot."""
        values = np.asarray(values, float)
        values = values[np.isfinite(values)] if np.isfinite(values).any() else np.zeros(1)
        low, lower, upper, high = np.quantile(values, [0, 0.1, 0.9, 1]).tolist()
        if may_log and low > 0 and upper > 15 * lower:
            return cls(title, max(low, lower / 1e3) / 1.3, min(high, upper * 1e3) * 1.3, True, words)
        if slack := 4 * (upper - lower):
            low, high = max(low, lower - slack), min(high, upper + slack)
        margin = max((high - low) * 0.06, abs(high) * 1e-12) if high > low else abs(high) * 0.1 or 1
        return cls(title, low - margin, high + margin, False, words)

    def share(self, value: float) -> float:
        """How far along the axis a value lies. Values beyond an end are drawn at it."""
        value = min(max(value, self.low), self.high)
        if self.log:
            return math.log(value / self.low) / math.log(self.high / self.low)
        return (value - self.low) / (self.high - self.low)

    def ticks(self, most: int = 5) -> list[tuple[float, str]]:
        digits = 3
        if self.log:
            powers = range(math.ceil(math.log10(self.low)), math.floor(math.log10(self.high)) + 1)
            values = [10.0**power for power in powers[:: len(powers) // (most + 1) + 1]]
        else:
            rough = (self.high - self.low) / most
            power = 10.0 ** math.floor(math.log10(rough))
            step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= rough)
            values = [n * step for n in range(math.ceil(self.low / step), math.floor(self.high / step) + 1)]
            digits = max(digits, 1 + math.ceil(math.log10(max(-self.low, self.high) / step)))
        return [(value, self.words(value) if self.words else brief(value, digits)) for value in values]


def as_percent(share: float) -> str:
    return f"{100 * share:g}%"


def _across(share: float) -> str:
    return f"{share:.2%}"


class Plot:
    def __init__(self, across: Axis, up: Axis, height: int = 190) -> None:
        self.across, self.up, self.height = across, up, height

    def x(self, value: float) -> str:
        return _across(self.across.share(value))

    def y(self, value: float) -> float:
        return (1 - self.up.share(value)) * self.height

    def line(self, start: tuple[float, float], end: tuple[float, float], look: str) -> Markup:
        return tag(
            "line",
            x1=self.x(start[0]),
            y1=self.y(start[1]),
            x2=self.x(end[0]),
            y2=self.y(end[1]),
            class_=look,
        )

    def draw(self, *marks: Any) -> Markup:
        floor = self.height
        frame = [tag("line", x1=0, x2="100%", y1=floor, y2=floor, class_="axis")]
        for value, words in self.up.ticks(7):
            y = self.y(value)
            frame.append(tag("line", x1=0, x2="100%", y1=y, y2=y, class_="grid"))
            frame.append(tag("text", words, x=-7, y=y + 4, text_anchor="end"))
        for value, words in self.across.ticks():
            x = self.x(value)
            frame.append(tag("line", x1=x, x2=x, y1=floor, y2=floor + 4, class_="axis"))
            frame.append(tag("text", words, x=x, y=floor + 17, text_anchor="middle"))
        name = f"{self.up.title} against {self.across.title}"
        picture = tag("svg", frame, marks, height=floor, role="img", aria_label=name)
        return tag("figure", tag("small", self.up.title), picture, tag("figcaption", self.across.title))


def histogram(values: np.ndarray, across: Axis) -> Markup:
    """Values beyond the axis are in no bar. A line under the chart counts them."""
    edges = (np.geomspace if across.log else np.linspace)(across.low, across.high, 31)
    if 2 < across.high < 1e15 and not across.log and (values == values.round()).all():
        # Or bars would hold unequal runs of whole numbers.
        width = math.ceil(edges[1] - edges[0])
        edges = np.arange(math.floor(across.low) - 0.5, across.high + width, width)
    below, above = values < across.low, values > across.high
    shares = np.histogram(values[~below & ~above], edges)[0] / len(values)
    plot = Plot(across, Axis("share of tasks", 0, shares.max() * 1.08 or 1, words=as_percent))
    chart = plot.draw(
        tag(
            "rect",
            tag("title", f"{between(low, high)}: {percent(share)}"),
            x=plot.x(low),
            width=_across(max(across.share(high) - across.share(low) - 0.003, 0.003)),
            y=plot.y(share),
            height=plot.y(0) - plot.y(share),
            class_="bar",
        )
        for low, high, share in zip(edges[:-1], edges[1:], shares, strict=True)
        if share
    )
    step = across.high - across.low
    beyond = [
        f"{count(int(out.sum()), 'task')} {side} {near(end, step)}"
        for out, side, end in ((below, "down to", values.min()), (above, "up to", values.max()))
        if out.any()
    ]
    return join(chart, tag("p", f"Off the chart: {'; '.join(beyond)}.", class_="caption") if beyond else None)


def line(values: Sequence[float], across: str, up: str) -> Markup:
    steps = np.unique(np.linspace(1, len(values), 100).round().astype(int)).tolist()
    rounds = Axis(across, 0.5, len(values) + 0.5, words=lambda step: f"{step:g}" if step % 1 == 0 else "")
    span = max(values) - min(values) or 1
    plot = Plot(rounds, Axis(up, min(values) - span / 20, max(values) + span / 20), 120)
    points = [(step, values[step - 1]) for step in steps]
    return plot.draw(plot.line(start, end, "trace") for start, end in pairwise(points))


class Point(NamedTuple):
    x: tuple[float, float | None, float | None]  # The value, and the ends of its interval.
    y: tuple[float, float | None, float | None]
    words: str
    flagged: bool
    name: str | None  # Written beside it, if there is room.


def scatter(points: Sequence[Point], across: Axis, up: Axis) -> Markup:
    plot, whiskers, dots, names = Plot(across, up, 300), [], [], []
    if across.low < 0 < across.high:
        whiskers.append(plot.line((0, up.low), (0, up.high), "axis"))
    taken: list[tuple[float, float]] = []
    for point in sorted(points, key=lambda point: point.flagged):
        (x, left, right), (y, low, high), look = point.x, point.y, " flagged" * point.flagged
        whisker = f"whisker{look or ' faint' * (len(points) > 100)}"
        if left is not None and right is not None:
            whiskers.append(plot.line((left, y), (right, y), whisker))
        if low is not None and high is not None:
            whiskers.append(plot.line((x, low), (x, high), whisker))
        title = tag("title", point.words)
        dots.append(tag("circle", title, cx=plot.x(x), cy=plot.y(y), r=3.6, class_=f"dot{look}"))
        along, down = across.share(x), plot.y(y)
        if point.name and all(abs(along - a) > 0.4 or abs(down - b) > 13 for a, b in taken):
            taken.append((along, down))
            side = {"dx": -8, "text_anchor": "end"} if along > 0.5 else {"dx": 8}
            names.append(tag("text", point.name, x=plot.x(x), y=max(down - 5, 12.0), class_="name", **side))
    beyond = sum(not (across.low <= x[0] <= across.high and up.low <= y[0] <= up.high) for x, y, *_ in points)
    note = tag("p", f"Drawn at the edge, but beyond it: {beyond:,}.", class_="caption") if beyond else None
    return join(plot.draw(whiskers, dots, names), note)


def strip(values: Sequence[float], truth: float, low: float | None, high: float | None) -> Markup:
    """One task's claims as dots, over its answer and interval."""
    ends = [truth, *(end for end in (low, high) if end is not None)]
    least, most = min(*values, *ends), max(*values, *ends)
    axis = Axis("", least, most, 0 < 100 * least < most) if least < most else Axis.around("", ends)
    marks = [tag("line", x1=0, x2="100%", y1=11, y2=11, class_="grid")]
    if low is not None and high is not None:
        left, width = _across(axis.share(low)), _across(axis.share(high) - axis.share(low))
        marks.append(tag("rect", x=left, width=width, y=3, height=16, rx=3, class_="band"))
    marks += [
        tag(
            "circle",
            tag("title", number(value, 10)),
            cx=_across(axis.share(value)),
            cy=11,
            r=3.6,
            class_="dot",
        )
        for value in values
    ]
    answer = _across(axis.share(truth))
    marks.append(tag("line", x1=answer, x2=answer, y1=1, y2=21, class_="answer"))
    first, last = (tag("small", brief(end, digits_for(end, most - least))) for end in (least, most))
    picture = tag("svg", marks, height=22, role="img", aria_label="the task's claims")
    return tag("span", first, picture, last, class_="strip")


def matrix(classes: Sequence[str], counts: np.ndarray) -> Markup:
    """Each row's counts as shares of it. A last column, for all other classes, is counted and not shown."""
    short = all(len(name) <= 3 for name in classes)
    heads = [text_of(name) if short else f"#{place}" for place, name in enumerate(classes, 1)]
    rows = [tag("tr", tag("th", "claimed:", class_="l"), (tag("th", head) for head in heads))]
    for row, shares in enumerate(counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)):
        name = tag("th", None if short else (heads[row], " "), text_of(classes[row]), class_="l")
        cells = (
            tag("td", f"{share:.0%}", style=f"--share:{share:.0%}", class_="same" * (row == column))
            for column, share in enumerate(shares[: len(classes)])
        )
        rows.append(tag("tr", name, cells))
    return tag("table", rows, class_="matrix")


def bars(rows: Sequence[tuple[str, float, str]], longest: float | None = None) -> Markup:
    """A bar chart, from rows of name, size and the words that follow the bar."""
    longest = longest or max(size for _, size, _ in rows) or 1
    cells = (
        (
            tag("span", text_of(name)),
            tag("span", tag("i", style=f"width:{size / longest:.1%}")),
            tag("span", words),
        )
        for name, size, words in rows
    )
    return tag("div", cells, class_="bars")
