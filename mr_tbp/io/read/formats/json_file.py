"""A JSON array, or JSON objects one after another, read a piece at a time."""

import codecs
import json
import re
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

import numpy as np
import polars as pl

from mr_tbp.errors import InputError
from mr_tbp.io.read.cells import LINE, NOT_UTF8, Cells, Table
from mr_tbp.io.read.formats.json_lines import json_cells, quick_json
from mr_tbp.io.read.formats.json_text import TOO_DEEP, too_deep
from mr_tbp.io.read.formats.keyed import entries
from mr_tbp.io.read.layouts.columns import RECORD_EXPORTS
from mr_tbp.io.read.layouts.detect import SAMPLE_ROWS, records_layout
from mr_tbp.io.read.layouts.layout import Layout
from mr_tbp.io.read.layouts.partitions import partition_columns
from mr_tbp.io.read.options import MAX_JSON_BYTES, ReadOptions

_GAP = re.compile(r"[\s,]*")
_BETWEEN_OBJECTS = re.compile(rb"\}[\s,]*\{")
_LONGEST_TOKEN = 16  # A fault this near the end of a piece may be only a word or an escape cut in two.

Values = list[tuple[int, Any]]  # Each with the line on which it starts.


def json_table(blocks: Iterator[bytes], name: str, options: ReadOptions, roles: Sequence[str]) -> Table:
    reader, first, unit = _Reader(blocks, name), Values(), "line"
    while len(first) < SAMPLE_ROWS and reader.fill():
        first += reader.values(SAMPLE_ROWS - len(first))
    if len(first) == 1 and not reader.had_array and (keyed := entries(first[0][1], options, name, roles)):
        records, options = keyed
        first, unit = list(enumerate(records, 1)), "entry"
    sample = [value for _, value in first[:SAMPLE_ROWS]]
    layout = records_layout(sample, options, name, roles, partition_columns(name))
    if layout.shape not in ("rows", *RECORD_EXPORTS):
        unit = "object"  # Wide tables need a number per row, and many objects may share a line.

    def cells_of(values: Values) -> Cells:
        if layout.shape in RECORD_EXPORTS:
            return Cells(pl.DataFrame(), objects=values)
        return json_cells(((line, value, "") for line, value in values), layout)

    def pieces() -> Iterator[Cells]:
        count, values = 0, first
        while True:
            if unit == "object":
                values = list(enumerate((value for _, value in values), count + 1))
                count += len(values)
            yield cells_of(values)
            if not reader.fill():
                return
            if layout.shape == "rows" and (cells := reader.flat_objects(layout)):
                yield cells
            values = reader.values()

    return Table(name, layout, pieces(), unit)


class _Reader:
    """Python's decoder takes one value at a time from the text that has been read so far."""

    def __init__(self, blocks: Iterator[bytes], name: str) -> None:
        self._blocks, self._name = codecs.iterdecode(chain(blocks, [b"\n"]), "utf-8-sig"), name
        self._text, self._line = "", 1
        self._in_array = self.had_array = self._ended = False

    def _error(self, place: int, reason: str) -> InputError:
        line = self._line + self._text.count("\n", 0, place)
        return InputError(f"{self._name}, line {line}: {reason}")

    def fill(self) -> bool:
        """Double the buffered text, so that a large value is parsed only a few times. False at the end."""
        if self._ended and not self._text:
            if self._in_array:
                raise InputError(f"{self._name}, line {self._line - 1}: the JSON is cut off")
            return False
        wanted = min(2 * len(self._text), MAX_JSON_BYTES)
        while len(self._text) <= wanted and not self._ended:
            try:
                block = next(self._blocks, None)
            except UnicodeDecodeError as error:
                self._text += error.object[: error.start].decode()
                raise self._error(len(self._text), NOT_UTF8) from None
            self._text, self._ended = self._text + (block or ""), block is None
        return True

    def values(self, most: int | None = None) -> Values:
        text, place, line, counted, found = self._text, 0, self._line, 0, Values()
        decoder = json.JSONDecoder()
        while len(found) != most and (place := _GAP.match(text, place).end()) < len(text):  # type: ignore[union-attr]
            if text[place] == ("]" if self._in_array else "["):
                self._in_array, self.had_array, place = not self._in_array, True, place + 1
                continue
            value, end = self._value(decoder, place)
            if (end or len(text)) - place > MAX_JSON_BYTES:
                raise self._error(
                    place, f"one JSON object is larger than {MAX_JSON_BYTES >> 20} MB, which is the limit"
                )
            if not end:
                break
            line, counted = line + text.count("\n", counted, place), place
            found.append((line, value))
            place = end
        self._take(place)
        return found

    def _value(self, decoder: json.JSONDecoder, place: int) -> tuple[Any, int]:
        """The value that starts here and where it ends. The end is 0 if more has to be read."""
        text = self._text
        unsure = len(text) + 1 if self._ended else len(text) - _LONGEST_TOKEN
        try:
            value, end = decoder.raw_decode(text, place)
        except RecursionError:
            raise self._error(place, TOO_DEEP) from None
        except json.JSONDecodeError as error:
            if error.pos >= unsure or (error.msg.startswith("Unterminated") and not self._ended):
                return None, 0
            fault = (
                "the JSON is cut off"
                if error.pos >= len(text) - 1
                else f"this is not valid JSON ({error.msg})"
            )
            raise self._error(min(error.pos, len(text) - 1), fault) from None
        except ValueError as error:
            raise self._error(place, f"this is not valid JSON ({error})") from None
        if too_deep(text[place:end].encode()):
            raise self._error(place, TOO_DEEP)
        return value, end if end < unsure else 0

    def flat_objects(self, layout: Layout) -> Cells | None:
        """Parse flat objects with Polars, as JSON Lines. None if the cuts between them prove wrong."""
        end = self._text.rfind("}") + 1
        data = self._text[:end].encode()
        lines = _BETWEEN_OBJECTS.sub(b"}\n{", data.replace(b"\n", b"\t")).lstrip(b", \t\r")
        cells = quick_json(lines, layout) if end else None
        if not cells or len(cells.frame) != data.count(b"{"):
            return None
        text = np.frombuffer(data, np.uint8)
        breaks = np.searchsorted(np.flatnonzero(text == ord("\n")), np.flatnonzero(text == ord("{")))
        cells = Cells(cells.frame.with_columns(pl.Series(LINE, self._line + breaks)))
        self._take(end)
        return cells

    def _take(self, end: int) -> None:
        self._line += self._text.count("\n", 0, end)
        self._text = self._text[end:]
