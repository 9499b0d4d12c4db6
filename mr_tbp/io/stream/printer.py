"""A stream's output. What cannot be delivered is kept, to be saved and printed by the next run."""

import os
import select
from collections.abc import Callable

_GONE = select.POLLERR | select.POLLHUP


class Printer:
    def __init__(self, descriptor: int | None, stopping: Callable[[], bool], unprinted: bytes = b"") -> None:
        """`descriptor` is None if the output was closed from the start."""
        self._descriptor, self._stopping = descriptor, stopping
        self.unprinted = unprinted
        # Unlike a pipe, a file never keeps its writer waiting.
        self._file = descriptor is not None and _seekable(descriptor)

    @property
    def closed(self) -> bool:
        descriptor = self._descriptor
        return descriptor is None or any(event & _GONE for _, event in _poller(descriptor).poll(0))

    def write(self, lines: bytes) -> None:
        data, done = self.unprinted + lines, 0
        if (descriptor := self._descriptor) is not None:
            poller = _poller(descriptor)
            try:
                while done < len(data):
                    if self._file or poller.poll(200):
                        # A pipe takes this much whole or not at all, so a kill leaves no half line.
                        stop = (
                            data.rfind(b"\n", done, done + select.PIPE_BUF) + 1 or data.index(b"\n", done) + 1
                        )
                        done += os.write(descriptor, data[done:stop])
                    elif self._stopping():
                        raise BrokenPipeError
            except (BrokenPipeError, ConnectionResetError):
                self._descriptor = None
        self.unprinted = data[done:]


def _seekable(descriptor: int) -> bool:
    with open(descriptor, "wb", buffering=0, closefd=False) as output:
        return output.seekable()


def _poller(descriptor: int) -> "select.poll":
    poller = select.poll()
    poller.register(descriptor, select.POLLOUT)
    return poller
