"""Named arrays, text columns and a JSON header in one `.npz`. Nothing is pickled."""

import json
import zipfile
from pathlib import Path
from typing import IO, Any

import numpy as np
import polars as pl

from mr_tbp.errors import InputError

Items = dict[str, Any]  # NumPy arrays, and Polars series or frames.


def write(target: Path | IO[bytes], form: str, version: int, header: dict[str, Any], items: Items) -> None:
    with zipfile.ZipFile(target, "w") as archive:
        archive.writestr("header.json", json.dumps({"format": form, "version": version, **header}))
        for name, item in items.items():
            suffix = {pl.Series: "series", pl.DataFrame: "frame"}.get(type(item), "npy")
            with archive.open(f"{name}.{suffix}", "w", force_zip64=True) as member:
                if suffix == "npy":
                    np.save(member, item, allow_pickle=False)
                else:
                    member.write(pl.DataFrame(item).write_ipc(None).getbuffer())


def read(source: Path | IO[bytes], form: str, version: int) -> tuple[dict[str, Any], Items]:
    """Zip's checksums and closing index reveal a damaged or cut-off file."""
    where = source if isinstance(source, Path) else f"the {form} data"
    try:
        with zipfile.ZipFile(source) as archive:
            header = json.loads(archive.read("header.json"))
            if header["format"] != form:
                raise InputError(f"{where} holds {header['format']}, not {form}")
            if header["version"] > version:
                raise InputError(f"{where} was written by a newer mr-tbp; upgrade to read it")
            members = (name.rpartition(".") for name in archive.namelist() if name != "header.json")
            return header, {name: _read_item(archive, name, suffix) for name, _, suffix in members}
    except InputError:
        raise
    except (zipfile.BadZipFile, KeyError, ValueError, EOFError) as error:
        raise InputError(f"{where} is damaged, cut off, or not {form}: {error}") from error


def _read_item(archive: zipfile.ZipFile, name: str, suffix: str) -> Any:
    if suffix == "npy":
        with archive.open(f"{name}.npy") as member:
            return np.lib.format.read_array(member, allow_pickle=False)
    frame = pl.read_ipc(archive.read(f"{name}.{suffix}"))
    return frame.to_series() if suffix == "series" else frame


def prefixed(prefix: str, items: Items) -> Items:
    return {f"{prefix}/{name}": item for name, item in items.items()}


def section(prefix: str, items: Items) -> Items:
    """The reverse of `prefixed`."""
    return {name[len(prefix) + 1 :]: item for name, item in items.items() if name.startswith(f"{prefix}/")}
