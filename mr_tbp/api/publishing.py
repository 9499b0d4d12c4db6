"""An output folder on S3 or HDFS. As on this machine, only what is provably ours is replaced or removed."""

import json
from pathlib import Path

from mr_tbp.errors import InputError
from mr_tbp.io.remote.mirror import Mirror
from mr_tbp.io.remote.stores import store_for
from mr_tbp.io.write.ownership import CHECKPOINT, DETAILS, REPORT, RUN, is_ours, listed_files, stored_run
from mr_tbp.storage.fit import FILE_NAME

_DRAFT = "_run.draft.json"  # Lists the files of a run that is being published.


def _contents(folder: str) -> tuple[set[str], set[str]]:
    """The names in the folder, and those of them that are ours."""
    store = store_for(folder)
    files = {file.path.removeprefix(f"{folder}/"): file for file in store.files(folder)}
    present = {name.split("/")[0] for name in files}
    with Mirror() as mirror:
        store.download_all([files[name] for name in files.keys() & {RUN, REPORT, _DRAFT}], mirror.place)
        run = stored_run(mirror.place(folder))
        ours = listed_files(run) | ({REPORT} if is_ours(mirror.place(folder) / REPORT) else set())
        for name, checksum in run.get("checksums", {}).items():
            # To read a file back would cost as much as to write it, so only its size is compared.
            if name in files and not checksum.startswith(f"{files[name].size}-"):
                ours.discard(name)
        if _DRAFT in files:  # Publishing was cut short.
            ours |= listed_files(json.loads((mirror.place(folder) / _DRAFT).read_bytes()))
        unlisted = files.keys() & {FILE_NAME, CHECKPOINT} - ours
        store.download_all([files[name] for name in unlisted], mirror.place)
        ours |= {name for name in unlisted if is_ours(mirror.place(folder) / name)}
    return present, ours & present


def _refuse_foreign(folder: str, names: set[str]) -> None:
    for name in sorted(names):
        raise InputError(
            f"{folder}/{name} is not from mr-tbp, and the output would replace it; give another -o"
        )


def check_remote(folder: str, form: str, inputs: list[str]) -> None:
    """Refuse to replace an input or a file that we did not write, and a folder that we may not write to."""
    names = {f"truths.{form}", f"workers.{form}", DETAILS, RUN, FILE_NAME, CHECKPOINT}
    present, ours = _contents(folder)
    for path in (f"{folder}/{name}" for name in sorted(names & present | ours)):
        if any(f"{given}/".startswith(f"{path}/") for given in inputs):
            raise InputError(f"{path} is an input, and the output would replace it; give another -o")
    _refuse_foreign(folder, names & present - ours)
    store_for(folder).check_writable(folder)


def publish(local: Path, folder: str, written: list[str]) -> None:
    """`run.json` goes first and comes last, so that a folder that has one is whole.

    `written` are the tables that the nodes wrote, which take the place of the local ones of their names.
    """
    store, (present, ours) = store_for(folder), _contents(folder)
    moved = {path.rpartition("/")[2] for path in written}
    if moved:
        run = json.loads((local / RUN).read_text())
        run["files"] = sorted({*run["files"], *moved})
        for name in moved:
            (local / name).unlink(missing_ok=True)
            run["checksums"].pop(name, None)
        (local / RUN).write_text(json.dumps(run, indent=2) + "\n")
    names = {path.name for path in local.iterdir()}
    _refuse_foreign(folder, (names | moved) & present - ours)
    # The parameter file stays until its successor is in place.
    store.remove(
        [f"{folder}/{name}" for name in sorted(ours - {FILE_NAME, CHECKPOINT}, key=lambda name: name != RUN)]
    )
    draft = (local / RUN).rename(local / _DRAFT)
    store.upload_into([draft, *(local / name for name in sorted(names - {RUN}))], folder)
    store.move_into(written, folder)
    store.move(f"{folder}/{_DRAFT}", f"{folder}/{RUN}")
    store.remove([f"{folder}/{CHECKPOINT}"] * (CHECKPOINT in ours))
