"""Lists and objects inside a cell: how they are written, what lies under a dotted path, and drawn shapes."""

import ast
import re
import warnings
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Any

from mr_tbp.io.read.formats.json_text import loads, scalar_text

OPENINGS = "[", "{", "("
NOT_MERGED = "boxes, points and spans are not merged"

_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_TOKEN = re.compile(rf"{_QUOTED}|,\s*dtype=[^)]*|[\w.+\-]+\(?|\S")
_DEEPEST_PATH = 6
_LATEST_OFFSET = 1e8  # A start beyond this is a time stamp.

# The keys that mark each shape, in lower case and without underscores.
_SHAPES = {
    "a box": ["x y width height", "x y w h", "left top", "xmin ymin", "x1 y1", "bbox", "boundingbox"],
    "an outline": ["points", "vertices", "polygon", "rle", "pngimagedata", "segmentation"],
    "a point": ["x y", "cx cy"],
    "a span": ["start end", "startoffset endoffset", "begin end", "ranges"],
}


def parsed(cell: Any) -> Any:
    """The list or object that a cell spells in JSON or Python, or else the cell as it is."""
    if not isinstance(cell, str) or not cell.startswith(OPENINGS):
        return cell
    try:
        return loads(cell)
    except ValueError:
        text = _without_numpy(cell)
    try:
        with warnings.catch_warnings(action="ignore"):
            value = ast.literal_eval(text)
        return _as_json(value) if isinstance(value, list | tuple | set | dict) else cell
    except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        return cell


def _without_numpy(text: str) -> str:
    """NumPy prints `['a' 'b']` with no commas, `array([1], dtype=object)`, `np.str_('a')` and `nan`."""
    tokens: list[str] = []
    for token in _TOKEN.findall(text):
        if token.startswith(",") and token != ",":
            continue
        if token == "array(" or (token.startswith("np.") and token.endswith("(")):
            token = "("
        if tokens and tokens[-1] not in "[({,:" and token not in "])},:":
            tokens.append(",")
        tokens.append("None" if token == "nan" else token)
    return "".join(tokens)


def _as_json(value: Any) -> Any:
    if isinstance(value, dict):
        return {str(key): _as_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple | set):
        return [_as_json(item) for item in (sorted(value, key=str) if isinstance(value, set) else value)]
    if value is None or isinstance(value, str | int | float):
        return value
    raise ValueError("this is no JSON value")


def shape_named(names: Iterable[str]) -> str | None:
    """The shape whose coordinates these keys or columns are, if any."""
    return _shape_named(tuple(names))


@lru_cache(1024)
def _shape_named(names: tuple[str, ...]) -> str | None:
    bare = {name.lower().replace("_", "") for name in names}
    for shape, marks in _SHAPES.items():
        if any(bare.issuperset(mark.split()) for mark in marks):
            return shape
    return None


def shape_of(value: Any) -> str | None:
    """What was drawn or marked, if this object or list is a place in an image or a text."""
    if isinstance(value, dict):
        # The keys alone rule out most objects, and cost less to check than the values.
        return shape_named(value) and shape_named(key for key, item in value.items() if _is_place(key, item))
    if isinstance(value, list) and len(value) > 1 and all(map(is_number, value[:2])):
        return {2: "a point or a span", 3: "a span", 4: "a box"}.get(len(value), "an outline")
    return None


def is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _is_place(key: str, value: Any) -> bool:
    if key.lower() in ("points", "ranges", "segmentation"):  # Points may also be a score.
        return isinstance(value, list)
    if isinstance(value, str) and re.fullmatch(r"-?[0-9]+(\.[0-9]*)?", value):
        value = float(value)
    if is_number(value):
        return abs(value) < _LATEST_OFFSET
    return isinstance(value, list | dict) or key.lower() in ("rle", "pngimagedata")


class NotALabel(ValueError):
    """Says what a cell holds in place of labels."""


def labels_in(value: Any, within: bool = False) -> list[str | None]:
    """One worker's answers: a value, a list of values, or options that are true or false."""
    if isinstance(value, dict):
        if all(isinstance(item, bool) for item in value.values()):
            return [scalar_text(option) for option, on in value.items() if on]
        if shape := shape_of(value):
            raise NotALabel(f"{shape}; {NOT_MERGED}")
        for item in value.values():
            if isinstance(item, list | dict):
                labels_in(item, within=True)
        raise NotALabel(f"an object; name a part of it, such as {next(iter(value))!r}, by its dotted path")
    if not isinstance(value, list):
        return [scalar_text(value)]
    if within and (shape := shape_of(value)):
        raise NotALabel(f"{shape}; {NOT_MERGED}")
    if all(type(item) is str for item in value):
        return list(map(scalar_text, value))
    return [label for item in value for label in labels_in(item, within=True)]


def under(value: Any, keys: Sequence[str], whole_shapes: bool = False) -> Any:
    """What lies under these keys. A list gives a list, and `*` an object, of what lies under each item."""
    if not keys or (whole_shapes and isinstance(value, dict) and shape_of(value)):
        return value
    if isinstance(value := parsed(value), list):
        return [under(item, keys, whole_shapes) for item in value]
    if not isinstance(value, dict):
        return None
    if keys[0] == "*":
        return {key: under(item, keys[1:], whole_shapes) for key, item in value.items()}
    return under(value.get(keys[0]), keys[1:], whole_shapes)


def paths_in(value: Any, above: tuple[str, ...] = ()) -> Iterator[tuple[str, ...]]:
    if isinstance(value, list):
        for item in value[:5]:
            yield from paths_in(item, above)
    elif isinstance(value, dict) and len(above) < _DEEPEST_PATH:
        for key, item in value.items():
            yield (path := (*above, str(scalar_text(key))))
            yield from paths_in(item, path)
