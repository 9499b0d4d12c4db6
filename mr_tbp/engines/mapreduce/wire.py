"""Records as lines of `key <tab> base64`, which is all that Hadoop streaming carries."""

from typing import Any

import pybase64

from mr_tbp.errors import RunError
from mr_tbp.storage.records import from_bytes, to_bytes


class Encoded(bytes):
    """What `encode` gave, to be written as it is."""


class Protocol:
    """For mrjob. Keys are plain words."""

    def read(self, line: bytes) -> tuple[str, Any]:
        tab = line.find(b"\t")
        return line[: max(tab, 0)].decode(errors="replace"), decode(memoryview(line)[tab + 1 :])

    def write(self, key: str, value: Any) -> bytes:
        return b"%s\t%s" % (key.encode(), value if isinstance(value, Encoded) else encode(value))


def parse(line: bytes) -> tuple[str, Any]:
    return Protocol().read(line.rstrip(b"\r\n"))


def encode(value: Any) -> bytes:
    return pybase64.b64encode(to_bytes(value))


def decode(text: bytes | memoryview) -> Any:
    try:
        return from_bytes(pybase64.b64decode_as_bytearray(text, validate=True))
    except ValueError as error:
        raise RunError(f"a record in the work folder is damaged, cut off, or not ours ({error})") from error
