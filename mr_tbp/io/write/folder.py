"""How the files of an output folder all change together."""

import errno
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from mr_tbp.errors import InputError, RunError
from mr_tbp.io.write.ownership import REPORT, RUN, is_ours, listed_files, stored_run

_DRAFTS = ".mr-tbp-drafts"
_NO_ROOM = errno.ENOSPC, errno.EDQUOT, errno.EFBIG

Paths = Iterable[str | os.PathLike[str]]


def _is_among(path: Path, inputs: Paths) -> bool:
    return path.exists() and any(Path(given).exists() and path.samefile(given) for given in inputs)


def check_names(folder: Path, names: Iterable[str], inputs: Paths) -> None:
    """Refuse to replace an input, or a file that we did not write."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file; -o takes a folder")
    if (folder / _DRAFTS).exists():
        with _locked(folder):
            _recover(folder, folder / _DRAFTS)
    _check_names(folder, names, inputs)


def _check_names(folder: Path, names: Iterable[str], inputs: Paths) -> None:
    for path in (folder / name for name in names):
        if _is_among(path, inputs):
            raise InputError(f"{path} is an input, and the output would replace it; give another -o")
        if os.path.lexists(path) and not is_ours(path):
            raise InputError(
                f"{path} is not from mr-tbp, or was changed since, and the output would replace it; "
                "move it or give another -o"
            )


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    with ExitStack() as held:
        with suppress(ImportError, OSError):  # Windows and some network file systems have no such locks.
            import fcntl

            handle = os.open(folder, os.O_RDONLY)
            held.callback(os.close, handle)
            fcntl.flock(handle, fcntl.LOCK_EX)
        yield


@contextmanager
def changing(folder: Path, inputs: Paths) -> Iterator[Path]:
    """A place for drafts. If the block ends well, they take the place of the earlier run's files."""
    check_names(folder, [], inputs)
    folder.mkdir(parents=True, exist_ok=True)
    work = folder / _DRAFTS
    with _locked(folder):
        try:
            _recover(folder, work)
            (work / "new").mkdir(parents=True)
            yield work / "new"
            _swap(folder, work, inputs)
        except Exception as error:
            # Polars reports these in its own exceptions, with no number.
            if reason := next((text for text in map(os.strerror, _NO_ROOM) if text in str(error)), None):
                raise RunError(
                    f"could not write to {folder}: {reason}. Its earlier files are unchanged"
                ) from None
            raise
        finally:
            _recover(folder, work)


def _swap(folder: Path, work: Path, inputs: Paths) -> None:
    """Put the drafts in place. `run.json` leaves first and arrives last, so it marks a whole run."""
    names = sorted((path.name for path in (work / "new").iterdir()), key=lambda name: name == RUN)
    _check_names(folder, names, inputs)
    for name in names:
        with (work / "new" / name).open("rb+") as draft:
            os.fsync(draft.fileno())
    earlier = listed_files(stored_run(folder))
    stale = {*earlier, REPORT} - set(names) if earlier else set()
    stale = {name for name in stale if is_ours(folder / name) and not _is_among(folder / name, inputs)}
    (work / "old").mkdir()
    for name in [*reversed(names), *stale]:
        if (folder / name).is_file():
            (folder / name).rename(work / "old" / name)
    (work / "new").rename(work / "ready")
    _recover(folder, work)


def _recover(folder: Path, work: Path) -> None:
    """Finish a swap that has moved all old files away, and undo any other, even after a crash."""
    source = work / "ready" if (work / "ready").exists() else work / "old"
    for path in sorted(source.glob("*"), key=lambda path: path.name == RUN):
        path.replace(folder / path.name)
    shutil.rmtree(work / "old", ignore_errors=True)
    shutil.rmtree(work, ignore_errors=True)
