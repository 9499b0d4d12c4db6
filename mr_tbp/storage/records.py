"""Blocks, summaries and statistics as bytes, for spilling and for jobs.

The bytes are a checksum, a version, a JSON outline of the value, and the raw buffers that the
outline refers to. Every round reads every block, so this has to cost less than the E-step: there
is no zip, and arrays travel in the narrowest type that loses nothing. Nothing is pickled.
"""

import json
import struct
import zlib
from dataclasses import fields
from functools import lru_cache, partial
from typing import Any

import numpy as np
import polars as pl

from mr_tbp.core.block import Block
from mr_tbp.core.contract import Keyed
from mr_tbp.core.names import NameIndex
from mr_tbp.core.summary import ClaimSummary, Counts

VERSION = 2
_HEAD = struct.Struct("<QII")  # Checksum, version, and the outline's length.
# By their stored tags, which never change.
_CLASSES: dict[str, Any] = {
    "Block": Block,
    "Counts": Counts,
    "Keyed": Keyed,
    "Roster": NameIndex,
    "Survey": ClaimSummary,
}
_TAGS = {kind: tag for tag, kind in _CLASSES.items()}


def to_bytes(value: Any) -> bytes:
    buffers: list[bytes] = []
    outline = json.dumps([_outline(value, buffers), [len(buffer) for buffer in buffers]]).encode()
    body = b"".join(part + bytes(-len(part) % 8) for part in (outline, *buffers))
    return _HEAD.pack(_checksum(body, len(outline), VERSION), VERSION, len(outline)) + body


def from_bytes(data: bytes | bytearray) -> Any:
    """Raises ValueError if they are damaged or cut off."""
    checksum, version, length = _HEAD.unpack_from(data[: _HEAD.size].ljust(_HEAD.size))
    body = memoryview(data)[_HEAD.size :]
    if not 1 <= version <= VERSION or checksum != _checksum(body, length, version):
        raise ValueError("wrong checksum or version")
    outline, sizes = json.loads(bytes(body[:length]))
    buffers, start = [], length
    for size in sizes:
        start += -start % 8
        buffers.append(body[start : start + size])
        start += size
    return _restore(outline, buffers)


def _checksum(body: bytes | memoryview, length: int, version: int) -> int:
    if version == 1:  # A sum, which misses values that change places.
        return (int(np.frombuffer(body, "<u8").sum()) + len(body) + length) % 2**64
    return length << 32 | zlib.crc32(body)


def _outline(value: Any, buffers: list[bytes]) -> Any:
    """A JSON scalar, or a list that starts with a tag."""
    if isinstance(value, np.ndarray):
        narrow = _narrowed(value)
        buffers.append(narrow.tobytes())
        return ["array", len(buffers) - 1, narrow.dtype.str, value.dtype.str, value.shape]
    if isinstance(value, pl.Series | pl.DataFrame):
        buffers.append(pl.DataFrame(value).write_ipc(None, compression="lz4").getvalue())
        return [type(value).__name__, len(buffers) - 1]
    if isinstance(value, dict):
        return ["dict", {name: _outline(item, buffers) for name, item in value.items()}]
    if isinstance(value, list | tuple):
        return ["list", [_outline(item, buffers) for item in value]]
    if isinstance(value, NameIndex):  # Perhaps a part of a longer one.
        value = NameIndex(value.names, value.keys)
    if type(value) in _TAGS:
        names = [field.name for field in fields(value) if field.init and field.name != "memo"]
        return [_TAGS[type(value)], {name: _outline(getattr(value, name), buffers) for name in names}]
    return value.item() if isinstance(value, np.generic) else value


def _restore(outline: Any, buffers: list[memoryview]) -> Any:
    match outline:
        case ["array", place, narrow, dtype, shape]:
            return np.frombuffer(buffers[place], narrow).astype(dtype, copy=False).reshape(shape)
        case ["Series" | "DataFrame" as tag, place]:
            data = bytes(buffers[place])
            frame = _small_frame(data).clone() if len(data) < 4096 else pl.read_ipc(data)
            return frame.to_series() if tag == "Series" else frame
        case ["list", items]:
            return [_restore(item, buffers) for item in items]
        case ["Block", items]:
            # Version 1 also stored a block's rows in a fit, which are found again.
            kept = {field.name: items[field.name] for field in fields(Block) if field.name in items}
            block = Block(**_restore(["dict", kept | {"tasks": None}], buffers))
            return block.with_packed_tasks(partial(_restore, items["tasks"], buffers))
        case [tag, items]:
            restored = {name: _restore(item, buffers) for name, item in items.items()}
            return restored if tag == "dict" else _CLASSES[tag](**restored)
    return outline


@lru_cache(64)
def _small_frame(data: bytes) -> pl.DataFrame:
    """Every block repeats its labels and some empty frames, and any read costs a tenth of a millisecond."""
    return pl.read_ipc(data)


def _narrowed(array: np.ndarray) -> np.ndarray:
    def survives(part: np.ndarray, dtype: Any) -> bool:
        return np.array_equal(part.astype(dtype).astype(part.dtype), part)

    with np.errstate(all="ignore"):
        for dtype in map(np.dtype, ("u1", "u2", "i2", "i4", "f4")):
            if (
                dtype.itemsize < array.itemsize
                and survives(array.flat[:32], dtype)
                and survives(array, dtype)
            ):
                return array.astype(dtype)
    return array
