"""An output folder on S3 or HDFS."""

import json
from pathlib import Path

from mr_tbp.api.checkpoints import CHECKPOINT
from mr_tbp.errors import InputError
from mr_tbp.io.remote.stores import store_for
from mr_tbp.io.write.folder import DETAILS, RUN
from mr_tbp.storage.fit import FILE_NAME


def _present(folder: str) -> set[str]:
    return {file.path.removeprefix(f"{folder}/").split("/")[0] for file in store_for(folder).files(folder)}


def check_remote(folder: str, form: str, inputs: list[str]) -> None:
    """Refuse to replace an input, or a file that we did not write."""
    names, present = {f"truths.{form}", f"workers.{form}", "rejected.csv", DETAILS, RUN}, _present(folder)
    for name in sorted(names & present):
        path = f"{folder}/{name}"
        if any(f"{given}/".startswith(f"{path}/") for given in inputs):
            raise InputError(f"{path} is an input, and the output would replace it; give another -o")
        if not present & {FILE_NAME, CHECKPOINT}:
            raise InputError(f"{path} is not from mr-tbp, and the output would replace it; give another -o")


def publish(local: Path, folder: str, truths: dict[str, str]) -> None:
    """`run.json` goes first and comes last, so that a folder that has one is whole.

    `truths` is what the cluster wrote in its work folder, by the name that it is to take.
    """
    store, present = store_for(folder), _present(folder)
    if truths:
        for name in *truths, DETAILS:
            (local / name).unlink()
        run = json.loads((local / RUN).read_text())
        run["files"].remove(DETAILS)
        (local / RUN).write_text(json.dumps(run, indent=2) + "\n")
    names = sorted((path.name for path in local.iterdir()), key=lambda name: (name != FILE_NAME, name == RUN))
    earlier: set[str] = set()
    if RUN in present:
        with store.open(f"{folder}/{RUN}") as stream:
            earlier = set(json.load(stream).get("files", ()))
    # The parameter file stays until its successor is in place.
    old = (earlier | {*names, *truths}) & present - {FILE_NAME, RUN}
    store.remove([f"{folder}/{name}" for name in (RUN, *sorted(old))])
    store.upload(local / FILE_NAME, f"{folder}/{FILE_NAME}")
    for name, path in truths.items():
        store.move(path, f"{folder}/{name}")
    for name in names[1:]:
        store.upload(local / name, f"{folder}/{name}")
    if CHECKPOINT in present:
        store.remove([f"{folder}/{CHECKPOINT}"])
