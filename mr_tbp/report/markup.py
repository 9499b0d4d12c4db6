"""HTML and SVG in which text is escaped unless it was made here."""

from collections.abc import Iterable, Sequence
from html import escape
from typing import Any

from mr_tbp.report.words import whole


class Markup(str):
    pass


def join(*children: Any) -> Markup:
    """Children are markup, text, None, or any nesting of them."""
    return Markup(
        "".join(
            child if isinstance(child, Markup) else escape(child) if isinstance(child, str) else join(*child)
            for child in children
            if child is not None
        )
    )


def tag(name: str, *children: Any, **attributes: Any) -> Markup:
    """In an attribute's name, a last underscore is dropped and the others become hyphens."""
    written = ""
    for key, value in attributes.items():
        text = f"{value:.1f}" if isinstance(value, float) else escape(str(value))
        written += f' {key.rstrip("_").replace("_", "-")}="{text}"'
    return Markup(f"<{name}{written}>{join(*children)}</{name}>")


def text_of(text: str) -> Markup:
    """A user's label, in its own direction of writing."""
    return tag("bdi", whole(text))


def id_of(text: str) -> Markup:
    """A worker or a task, which a click looks up."""
    return tag("bdi", whole(text), class_="id")


def with_code(text: str) -> Markup:
    """Our own words, with commands between backticks."""
    return join(tag("code", part) if place % 2 else part for place, part in enumerate(text.split("`")))


def table(heading: Sequence[str], rows: Iterable[Sequence[Any]], align: str) -> Markup:
    """`align` has a letter per column: l for left, r for right. A phone stacks the cells of a wide table."""
    head = (tag("th", title, class_=side) for title, side in zip(heading, align, strict=True))
    body = (
        tag(
            "tr",
            (
                tag("td", cell, class_=side, data_title=title)
                for cell, title, side in zip(row, heading, align, strict=True)
            ),
        )
        for row in rows
    )
    return tag("table", tag("thead", tag("tr", head)), tag("tbody", body), class_="stacks" * (len(align) > 3))


def figures_table(rows: Sequence[Sequence[str]]) -> Markup:
    """A table from a heading row, and then rows of a name and its figures."""
    return table(rows[0], rows[1:], "l".ljust(len(rows[0]), "r"))


def panel(title: str, caption: Any, *content: Any, wide: bool = False) -> Markup:
    heading = tag("h3", title), tag("p", caption, class_="caption") if caption else None
    return tag("div", heading, content, class_="panel wide" if wide else "panel")
