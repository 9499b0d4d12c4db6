"""Parameter files in an output folder, which may be on this machine, S3 or HDFS."""

import logging
import tempfile
from dataclasses import asdict
from pathlib import Path
from typing import Any

from mr_tbp.core.contract import Parameters
from mr_tbp.errors import InputError
from mr_tbp.io.remote.stores import is_remote, store_for
from mr_tbp.io.write.folder import check_names
from mr_tbp.io.write.ownership import CHECKPOINT as CHECKPOINT
from mr_tbp.storage.atomic import replacing
from mr_tbp.storage.fit import FILE_NAME, Fit

_log = logging.getLogger("mr_tbp")


def load_fit(path: Path | str) -> Fit:
    """Read a fit from an output folder, or from the parameter file itself."""
    place = str(path).removesuffix("/")
    if fit := _first(place, [f"{place}/{FILE_NAME}", place]):
        return fit
    raise InputError(f"{place}/{FILE_NAME} does not exist; give the output folder of a fit or a stream")


def latest(folder: str) -> Fit | None:
    """Where `--resume` goes on from."""
    fit = _first(folder, [f"{folder}/{CHECKPOINT}", f"{folder}/{FILE_NAME}"])
    if not fit:
        _log.info("Nothing to resume in %s; starting afresh", folder)
    return fit


def require_same(earlier: Fit | None, identity: dict[str, Any], folder: str | None) -> None:
    """Refuse to resume a fit that had other inputs."""
    if earlier is None:
        return
    # The settings come from the model, as the notes of an older release may spell them otherwise.
    stored = earlier.notes.get("identity", {}) | {"settings": asdict(earlier.model)}
    for name, value in identity.items():
        if stored.get(name) != value:
            raise InputError(
                f"cannot resume: the fit in {folder} comes from other claims, gold or settings "
                f"(it differs in its {name}). Leave out --resume to start afresh."
            )


def pause(parameters: Parameters) -> float:
    """The least seconds between checkpoints: some twenty times what one takes to write."""
    return max(0.5, 1e-7 * sum(table.nbytes for table in parameters.workers.values()))


def save(folder: str, fit: Fit) -> None:
    if is_remote(folder):
        with tempfile.TemporaryDirectory() as scratch:
            fit.write(Path(scratch, CHECKPOINT))
            store_for(folder).upload(Path(scratch, CHECKPOINT), f"{folder}/{CHECKPOINT}")
    else:
        check_names(Path(folder), [CHECKPOINT], [])
        Path(folder).mkdir(parents=True, exist_ok=True)
        with replacing(Path(folder, CHECKPOINT)) as draft:
            fit.write(draft)


def _first(folder: str, paths: list[str]) -> Fit | None:
    if not is_remote(folder):
        return next((Fit.read(Path(path)) for path in paths if Path(path).is_file()), None)
    store = store_for(folder)
    present = {file.path for file in store.files(folder)}
    for path in filter(present.__contains__, paths):
        with tempfile.TemporaryDirectory() as scratch:
            store.download(path, copy := Path(scratch, FILE_NAME))
            try:
                return Fit.read(copy)
            except InputError as error:
                raise InputError(str(error).replace(str(copy), path)) from error
    return None
