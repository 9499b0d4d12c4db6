"""A JSON array, or JSON objects one after another, cut into its values and read a chunk at a time."""

import json
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from mr_tbp.errors import InputError
from mr_tbp.io.cells import LINE, NOT_UTF8, Cells, Table
from mr_tbp.io.json_lines import json_cells, quick_json
from mr_tbp.io.json_text import TOO_DEEP
from mr_tbp.io.layout import BOM, SAMPLE_ROWS, records_layout
from mr_tbp.io.options import MAX_JSON_BYTES, MAX_NESTING, ReadOptions
from mr_tbp.native import kernel

_PLACE, _LINE, _IN_ARRAY, _DEEP, _WRITTEN = range(5)  # Where `_cut` has got to.
_QUOTE, _BACKSLASH, _NEWLINE, _SPACE, _COMMA, _OPEN_ARRAY, _CLOSE_ARRAY, _OPEN, _CLOSE = b'"\\\n ,[]{}'
_NESTED = "label_studio", "sagemaker"  # Their readers take the objects as they are.


class _Chunk(NamedTuple):
    data: bytes
    spans: np.ndarray  # Of each value: its start, its end, and the line on which it starts.
    lines: bytes  # The values as JSON Lines.

    def values(self, name: str) -> Iterator[tuple[int, Any]]:
        for start, end, line in self.spans.tolist():
            yield line, _parse(self.data[start:end], name, line)


def json_table(blocks: Iterator[bytes], name: str, options: ReadOptions, roles: Sequence[str]) -> Table:
    chunks, held = _chunks(blocks, name), list[_Chunk]()
    while sum(len(chunk.spans) for chunk in held) < SAMPLE_ROWS and (chunk := next(chunks, None)):
        held.append(chunk)
    first = islice(chain.from_iterable(chunk.values(name) for chunk in held), SAMPLE_ROWS)
    layout = records_layout([value for _, value in first], options, name, roles)

    # Wide tables and exports know a row by its number, and many objects may share a line.
    unit = "line" if layout.shape in ("rows", *_NESTED) else "object"

    def cells() -> Iterator[Cells]:
        count = 0
        for chunk in chain(held, chunks):
            numbers = chunk.spans[:, 2] if unit == "line" else count + 1 + np.arange(len(chunk.spans))
            count += len(numbers)
            if layout.shape in _NESTED:
                yield Cells(pl.DataFrame(), objects=chunk.values(name))
            elif quick := quick_json(chunk.lines, layout):
                yield Cells(quick.frame.with_columns(pl.Series(LINE, numbers)))
            else:
                values = zip(numbers.tolist(), chunk.values(name), strict=True)
                yield json_cells(((number, value, "") for number, (_, value) in values), layout)

    return Table(name, layout, cells(), unit)


def _parse(data: bytes, name: str, line: int) -> Any:
    try:
        return json.loads(data.decode())
    except UnicodeDecodeError:
        raise InputError(f"{name}, line {line}: {NOT_UTF8}") from None
    except ValueError as error:
        line += getattr(error, "lineno", 1) - 1
        raise InputError(
            f"{name}, line {line}: this is not valid JSON ({getattr(error, 'msg', error)})"
        ) from None


def _chunks(blocks: Iterator[bytes], name: str) -> Iterator[_Chunk]:
    state, rest, last = np.array([0, 1, 0, 0, 0]), b"", None
    for number, block in enumerate(chain(blocks, [b"\n"])):  # The last ends a bare number.
        data = rest + (block if number else block.removeprefix(BOM))
        spans, lines = np.empty((len(data) + 1, 3), np.int64), np.empty(2 * len(data), np.uint8)
        if count := int(_cut(np.frombuffer(data, np.uint8), state, spans, lines)):
            yield (last := _Chunk(data, spans[:count].copy(), lines[: state[_WRITTEN]].tobytes()))
        rest = data[state[_PLACE] :]
        if state[_DEEP]:
            raise InputError(f"{name}, line {state[_LINE]} or below: {TOO_DEEP}")
        if len(rest) > MAX_JSON_BYTES:
            limit = f"{MAX_JSON_BYTES >> 20} MB, which is the limit"
            raise InputError(f"{name}, line {state[_LINE]}: one JSON object is larger than {limit}")
    if rest or state[_IN_ARRAY]:
        # A value that lacks a bracket swallows all that follows, and the parser can tell where.
        list(last.values(name) if last else ())
        if rest:
            _parse(rest, name, int(state[_LINE]))
        raise InputError(f"{name}, line {state[_LINE] - 1}: the JSON is cut off")


@kernel
def _cut(data: np.ndarray, state: np.ndarray, spans: np.ndarray, lines: np.ndarray) -> int:
    """Finds the whole values by their brackets and quotes, and leaves it to a parser to judge them."""
    count = start = written = depth = breaks = state[_WRITTEN] = 0
    within = quoted = escaped = False
    for place in range(len(data)):
        byte = data[place]
        if not within:
            if byte == (_CLOSE_ARRAY if state[_IN_ARRAY] else _OPEN_ARRAY):
                state[_IN_ARRAY] ^= 1
                continue
            if byte in (_COMMA, _SPACE) or 9 <= byte <= 13:
                state[_LINE] += byte == _NEWLINE
                continue
            within, start, breaks = True, place, 0
        lines[np.uint64(written)], written = byte, written + 1
        if quoted and byte != _NEWLINE:
            quoted, escaped = escaped or byte != _QUOTE, byte == _BACKSLASH and not escaped
            continue
        broken = quoted  # No string holds a line break, so the value ends here and the parser says why.
        if byte == _QUOTE:
            quoted = True
        elif byte == _NEWLINE:
            lines[np.uint64(written - 1)], breaks = byte if broken else _SPACE, breaks + 1
        elif byte in (_OPEN, _OPEN_ARRAY):
            depth += 1
            if depth + state[_IN_ARRAY] > MAX_NESTING:
                state[_DEEP] = 1
                break
        elif byte in (_CLOSE, _CLOSE_ARRAY):
            depth -= 1
        if broken or (depth <= 0 and byte in (_CLOSE, _CLOSE_ARRAY, _COMMA, _NEWLINE)):
            # A bare number or string ends only at the next mark, which is no part of it.
            bare = not broken and (byte == _COMMA or (byte == _CLOSE_ARRAY and depth < 0 and place > start))
            if bare and byte == _CLOSE_ARRAY:
                state[_IN_ARRAY] ^= 1
            written -= bare
            spans[count, 0], spans[count, 1], spans[count, 2] = start, place + 1 - bare, state[_LINE]
            lines[np.uint64(written)], written, count = _NEWLINE, written + 1, count + 1
            state[_WRITTEN], state[_LINE] = written, state[_LINE] + breaks
            within, quoted, escaped, depth = False, False, False, 0
    state[_PLACE] = start if within else len(data)
    return count
