"""The driver's Python, mr-tbp and its libraries, as an archive that runs on a bare node."""

import io
import logging
import re
import subprocess
import sys
import sysconfig
import tarfile
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from mr_tbp.engines.mapreduce.samples import package_files
from mr_tbp.errors import InputError

FOLDER = "mr-tbp-env"  # What the framework calls the unpacked archive, in a task's working directory.
ARCHIVE, PYTHON = f"{FOLDER}.tar.gz", f"./{FOLDER}/python"
_DRIVER_ONLY = {"pandas", "fastexcel", "packaging"}
_NOT_STANDARD = {"site-packages", "dist-packages", "test", "idlelib", "tkinter", "ensurepip", "turtledemo"}
# The C library belongs with the node's own loader.
_SYSTEM = re.compile(r"(ld-.*|lib(c|m|dl|rt|pthread|util|resolv|mvec|nsl))\.so")
_LAUNCHER = b"""#!/bin/sh
# The real path is the same for every task, which the cache of compiled kernels needs.
home=$(cd "$(dirname "$0")" && pwd -P)
export PYTHONHOME="$home" LD_LIBRARY_PATH="$home/libraries${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
export PYTHONPATH="$home/packages${PYTHONPATH:+:$PYTHONPATH}"
exec "$home/bin/python" -s "$@"
"""


def check_shippable(python: str | None) -> None:
    if python:
        raise InputError("--ship-env and --python both name the nodes' Python; give one")
    if sys.platform != "linux":
        raise InputError("--ship-env needs a driver on Linux, with the nodes' kind of processor")


def libraries() -> list[metadata.Distribution]:
    """The installed distributions that mr-tbp needs on a node, directly or not."""
    found: dict[str, metadata.Distribution] = {}
    waiting = [metadata.distribution("mr-tbp")]
    while waiting:
        for need in map(Requirement, waiting.pop().requires or ()):
            name, applies = (
                canonicalize_name(need.name),
                not need.marker or need.marker.evaluate({"extra": ""}),
            )
            if applies and name not in found and name not in _DRIVER_ONLY:
                waiting.append(found.setdefault(name, metadata.distribution(name)))
    return list(found.values())


def pack(folder: Path) -> Path:
    files = {"bin/python": Path(sys.executable), **dict(_standard_library()), **dict(_packages())}
    files |= dict(_shared_libraries(list(files.values())))
    # Compressing takes longer than a cluster's network saves. Spark keeps the files' times only in a .tar.gz.
    with tarfile.open(folder / ARCHIVE, "w:gz", compresslevel=0, dereference=True) as archive:
        for name, path in files.items():
            archive.add(path, name, filter=_for_anyone)
        launcher = tarfile.TarInfo("python")
        launcher.size, launcher.mode = len(_LAUNCHER), 0o755
        archive.addfile(launcher, io.BytesIO(_LAUNCHER))
    size = (folder / ARCHIVE).stat().st_size
    logging.getLogger("mr_tbp").info(f"Shipping this Python and its libraries: {size / 1e6:,.0f} MB")
    return folder / ARCHIVE


def _for_anyone(member: tarfile.TarInfo) -> tarfile.TarInfo:
    # A whole number of seconds spares each file an extended header.
    return member.replace(mtime=int(member.mtime), mode=0o755, uid=0, gid=0, uname="", gname="", deep=False)


def _files(folder: Path) -> Iterator[Path]:
    for path in folder.rglob("*") if folder.is_dir() else [folder]:
        if path.is_file() and "tests" not in path.relative_to(folder).parts and ".opt-" not in path.name:
            yield path


def _standard_library() -> Iterator[tuple[str, Path]]:
    root = Path(sysconfig.get_path("stdlib"))
    for entry in root.iterdir():
        if entry.name not in _NOT_STANDARD and not entry.name.startswith("config-"):
            yield from (
                (f"{sys.platlibdir}/{root.name}/{file.relative_to(root)}", file) for file in _files(entry)
            )


def _packages() -> Iterator[tuple[str, Path]]:
    yield from ((f"packages/{name}", file) for name, file in package_files().items())
    for library in libraries():
        if library.files is None:
            raise InputError(f"{library.name} does not list its files, so it cannot be shipped; use a venv")
        root = Path(str(library.locate_file("")))
        for top in {file.parts[0] for file in library.files} - {"..", "__pycache__"}:
            yield from ((f"packages/{file.relative_to(root)}", file) for file in _files(root / top))


def _shared_libraries(files: list[Path]) -> Iterator[tuple[str, Path]]:
    """What the interpreter and the extensions link to, and the archive does not hold yet."""
    binaries = [files[0].resolve(), *(file for file in files if file.suffix == ".so")]
    held = {file.resolve() for file in files if ".so" in file.name}
    listing = subprocess.run(["ldd", *binaries], capture_output=True, text=True).stdout
    for name, path in set(re.findall(r"^\s*([^\s/]+) => (/.*) \(0x", listing, re.MULTILINE)):
        if not _SYSTEM.match(name) and Path(path).resolve() not in held:
            yield f"libraries/{name}", Path(path)
