"""A feed's lines become batches of claims, each with the position that a restart goes on from."""

import logging
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from typing import Any, TypeVar

from mr_tbp import kinds
from mr_tbp.errors import InputError
from mr_tbp.io.read.cells import TOO_LONG
from mr_tbp.io.read.chunks import Parsed, Rejected, chunk_kind, parse_chunk
from mr_tbp.io.read.layouts.detect import detect_layout
from mr_tbp.io.read.layouts.layout import Layout, NoHeader
from mr_tbp.io.read.options import ReadOptions
from mr_tbp.io.read.remarks import check_case, roles_line
from mr_tbp.io.stream.feed import Feed, Lines
from mr_tbp.kinds.units import Units

Answer = TypeVar("Answer")

_REMEMBERED_FILES = 1000
# A live input's first lines are waited for this long: for a fair sample, and for a doubt to clear.
_SAMPLE_LINES, _SAMPLE_SECONDS = 20, 0.2
_DOUBT_LINES, _DOUBT_SECONDS = 100, 2.0
_SURE_LABELS = 3  # Fewer words than this may be bad lines among numbers.
_log = logging.getLogger("mr_tbp")


class _Unsure(Exception):
    """Carries a provisional answer, which is used unless more lines come soon."""


@dataclass(frozen=True)
class Arrival:
    parsed: Parsed | None  # Its rejected rows are numbered from the start of the input.
    offset: int
    digest: str  # Of a file up to the offset.
    lines: int  # In the input so far.
    caught_up: bool
    ended: bool
    unfinished: bool = False  # A file's last line has no end, and so may yet go on.


class Arrivals:
    anonymous = False  # A stream refuses claims that name no worker.

    def __init__(self, feed: Feed, options: ReadOptions, stopping: Callable[[], bool]) -> None:
        if options.ignore_gold:
            raise InputError("--ignore-gold is for a platform's export, which a stream cannot read")
        if options.encoding and "\n,".encode(options.encoding).removeprefix(b"\xef\xbb\xbf") != b"\n,":
            raise InputError(f"a stream cannot read {options.encoding}; pipe it through `iconv -t utf-8`")
        for flag in "sheet", "worker_per":
            if getattr(options, flag):
                raise InputError(f"--{flag.replace('_', '-')} is for `mr-tbp fit`, and not for a stream")
        self.feed, self._options, self._stopping = feed, options, stopping
        self._layout: Layout | None = None
        self._lines, self._digest, self._units = 0, "", Units()
        self._ahead: Lines | None = None  # Read to tell the layout or the kind, and not yet given out.
        self._others: list[dict[str, Any]] = []

    def resume(self, positions: list[dict[str, Any]], new_input: bool) -> None:
        """Go on from where this file was left. It is known by its content, so it may have been moved."""
        feed, self._others = self.feed, positions
        if not feed.replayable:
            return
        size = feed.size()
        known = [
            old for old in positions if old["offset"] <= size and feed.digest(old["offset"]) == old["digest"]
        ]
        if known:
            old = max(known, key=lambda old: old["offset"])
            options = ReadOptions(**old["options"])
            if self._options not in (options, ReadOptions()):
                raise InputError(f"the stream began {feed.name} with other columns or reading options")
            self._options = options
            feed.seek(old["offset"])
            feed.growing |= old["caught_up"] and size > old["offset"]
            self._layout = Layout.from_json(old["layout"])
            self._lines, self._digest = old["lines"], old["digest"]
            self._others = [other for other in positions if other is not old]
            _log.info(f"Resuming {feed.name} after line {self._lines:,}")
        elif positions:
            advice = "To read it as further claims, add --new-input; to start afresh, give another -o"
            if not new_input and any(old["name"] == feed.name for old in positions):
                raise InputError(
                    f"{feed.name} has been cut short or changed since the stream read it. {advice}"
                )
            if not new_input and not positions[-1]["caught_up"]:
                raise InputError(
                    f"the stream stopped partway through {positions[-1]['name']}, "
                    f"and {feed.name} is another file. {advice}"
                )
            _log.info(f"{feed.name} is new to this stream, which goes on from its first line")

    def positions(self, last: Arrival) -> list[dict[str, Any]]:
        """The positions to store for `resume`, once everything up to `last` is dealt with."""
        if not (last.digest and self._layout):
            return self._others
        here = {
            "name": self.feed.name,
            "offset": last.offset,
            "lines": last.lines,
            "caught_up": last.caught_up,
        }
        here |= {"digest": last.digest, "layout": self._layout.to_json(), "options": asdict(self._options)}
        return [*self._others, here][-_REMEMBERED_FILES:]

    def start(self) -> Arrival:
        return Arrival(None, self.feed.offset, self._digest, self._lines, False, False)

    def wait(self) -> bool:
        """Wait for the header. False if the input ends, or the stream is stopped, without a line."""
        self._layout = self._layout or self._judge(self._detect)
        if self._layout:
            _log.info(roles_line(self._layout.roles(), self._options))
        return self._layout is not None

    def kind(self, allowed: tuple[str, ...], model: str | None = None) -> str:
        """As `ClaimSource.kind`, from the first lines."""

        def judge(data: bytes) -> str | None:
            assert self._layout
            head = data[: data.find(b"\n", 1 << 18) + 1 or None]
            for sample in head, data:
                if labels := parse_chunk(sample, self._layout, "categorical").batch["label"].count():
                    kind = chunk_kind(sample, self._layout, allowed, model)
                    numeric = [name for name in allowed if kinds.named(name).stored_as_numbers]
                    if numeric and kind not in numeric and labels < _SURE_LABELS:
                        raise _Unsure(kind)
                    return kind
            return None

        if not (kind := self._judge(judge)):
            raise InputError(f"{self.feed.name} gave no claim")
        return kind

    def _detect(self, data: bytes) -> Layout | None:
        if data.startswith((b"\x1f\x8b", b"PAR1", b"PK\x03\x04", b"\xff\xfe", b"\xfe\xff")):
            raise InputError(
                f"{self.feed.name} is not plain UTF-8 text. A stream reads lines of CSV, TSV or JSON: "
                "pipe it through zcat or iconv, or use `mr-tbp fit`"
            )
        if not data.strip():
            return None
        try:
            layout = detect_layout(data, self._options, self.feed.name)
        except NoHeader:
            # A queue's client may print a greeting before its JSON, and that is only a bad line.
            if not (start := data.find(b"\n{") + 1):
                raise
            layout = detect_layout(data[start:], self._options, self.feed.name)
        if layout.shape != "rows" or not layout.names_workers:
            raise InputError(
                f"{self.feed.name} does not begin with a header such as task,worker,label. "
                "A stream takes one claim a line; sheets and exports are for `mr-tbp fit`"
            )
        return layout

    def _judge(self, question: Callable[[bytes], Answer | None]) -> Answer | None:
        """Read ahead until the lines answer the question, which gives None while they say nothing."""
        began = time.monotonic()
        while True:
            ahead = self._ahead or Lines(b"", True, False)
            last = ahead.ended or not ahead.caught_up or self._stopping()
            lines, waited = ahead.data.count(b"\n", 0, 1 << 20), time.monotonic() - began
            if lines <= (self._layout.header_lines if self._layout else 0):
                began, waited = time.monotonic(), 0
            patience_over = last or lines > _DOUBT_LINES or waited > _DOUBT_SECONDS
            if last or lines > _SAMPLE_LINES or waited > _SAMPLE_SECONDS:
                try:
                    if (answer := question(self._in_utf8(ahead.data))) or (last and ahead.caught_up):
                        return answer
                    began = time.monotonic()
                except _Unsure as unsure:
                    if patience_over:
                        return unsure.args[0]
                except InputError:
                    if patience_over:
                        raise
            more = self.feed.read(0.05)
            if more.overlong:
                raise InputError(f"{self.feed.name}, line {lines + 1}: {TOO_LONG}")
            self._ahead = more._replace(data=ahead.data + more.data)

    def _in_utf8(self, data: bytes) -> bytes:
        return data.decode(self._options.encoding, "replace").encode() if self._options.encoding else data

    def read(self, kind: str, timeout: float) -> Arrival:
        assert self._layout
        lines, self._ahead = self._ahead or self.feed.read(timeout), None
        if lines.ended and self.feed.partial.strip():
            _log.warning(
                f"{self.feed.name} is growing, so its last line counts only once it has its line end"
            )
        if not lines.data and not lines.overlong:
            return Arrival(None, self.feed.offset, self._digest, self._lines, lines.caught_up, lines.ended)
        # An open quote waits for its end only while more is at hand, or a stray one would stall the stream.
        final = lines.caught_up and (self.feed.live or lines.ended)
        parsed = parse_chunk(self._in_utf8(lines.data), self._layout, kind, final, self._units)
        if not self._lines:  # Later, one odd label is no reason to stop a running stream.
            check_case(kind, parsed.batch["label"], self._options)
        if parsed.tail:
            self.feed.unread(lines.data.split(b"\n", parsed.lines)[-1])
        rejected = [Rejected(self._lines + 1, TOO_LONG)] if lines.overlong else []
        self._lines += lines.overlong
        rejected += [row._replace(line=self._lines + row.line) for row in parsed.rejected]
        self._lines += parsed.lines
        if self.feed.replayable:
            self._digest = self.feed.digest(self.feed.offset)
        parsed = replace(parsed, rejected=rejected, rows=parsed.rows + lines.overlong)
        unfinished = self.feed.replayable and lines.data[-1:] not in b"\r\n"
        return Arrival(
            parsed, self.feed.offset, self._digest, self._lines, lines.caught_up, lines.ended, unfinished
        )

    def abandon(self) -> list[Rejected]:
        """What was taken from a pipe, and cannot be read without the rest of its row."""
        if self.feed.replayable or not self.feed.partial.strip():
            return []
        private = not self._layout or self._layout.private
        lines = self.feed.partial.decode(errors="replace").removesuffix("\n").split("\n")
        reason = "the stream was stopped before the row was complete"
        return [Rejected(self._lines + n, reason, "" if private else line) for n, line in enumerate(lines, 1)]
