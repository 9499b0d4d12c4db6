"""The main job, installed outside the checkout. Inline would hide what the package leaves out."""

import os
import shutil
import subprocess
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

import pytest

from mr_tbp.engines.mapreduce.wheel import WHEEL_NAME, write_wheel
from tests.jobs import assert_same_truths, claims_file, embedded

ROOT = Path(__file__).parents[2]
PIP = sys.executable, "-m", "pip", "--disable-pip-version-check"
OFFLINE = "--no-index", "--no-deps", "--no-build-isolation"
CLEAN = {name: value for name, value in os.environ.items() if not name.startswith(("PYTHON", "GIT_"))}


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, env=CLEAN, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clone")
    for name in "mr_tbp", "hadoop_conf":
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in "pyproject.toml", "README.md", ".gitignore":
        shutil.copy(ROOT / name, folder)
    git = (
        "git",
        "-C",
        folder,
        "-c",
        "user.name=test",
        "-c",
        "user.email=test@localhost",
        "-c",
        "commit.gpgsign=false",
    )
    for command in ["init"], ["add", "."], ["commit", "-m", "All"]:
        run(*git, *command)
    return folder


@pytest.fixture(scope="module")
def wheel(clone, tmp_path_factory):
    run(*PIP, "wheel", *OFFLINE, "-w", folder := tmp_path_factory.mktemp("wheel"), clone)
    return folder / WHEEL_NAME


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_install_runs_on_the_local_runner(source, clone, wheel, tmp_path):
    """It borrows our libraries, but not the editable install, whose .pth it does not read."""
    venv.create(home := tmp_path / "venv")
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": str(home)}))
    (packages / "libraries.pth").write_text(sysconfig.get_path("purelib"))
    given = wheel if source == "wheel" else f"git+{clone.as_uri()}"
    run(*PIP, "--python", home / "bin" / "python", "install", *OFFLINE, "--ignore-installed", given)
    where = run(home / "bin" / "python", "-c", "import mr_tbp; print(mr_tbp.__file__)", cwd=tmp_path)
    assert Path(where).is_relative_to(home)

    run(home / "bin" / "mr-tbp", "hadoop", "settings", "conf", cwd=tmp_path)
    assert (tmp_path / "conf" / "mrjob.conf").read_text() == (ROOT / "hadoop_conf" / "mrjob.conf").read_text()
    run(home / "bin" / "mr-tbp", "hadoop", "stop", "--home", tmp_path / "none", cwd=tmp_path)

    claims, flags = claims_file(tmp_path), ("--max-rounds", 1, "--tol", 0)
    local = "--runner", "local", "--threads", 1
    run(home / "bin" / "mr-tbp", "fit", claims, "-o", "out", *flags, *local, cwd=tmp_path)
    assert_same_truths(tmp_path / "out", embedded(claims, tmp_path / "embedded", *flags))


def test_the_wheel_for_emr_holds_what_the_built_one_does(wheel, tmp_path):
    def content(path):
        with zipfile.ZipFile(path) as archive:
            metadata = next(name for name in archive.namelist() if name.endswith("/METADATA"))
            needs = [
                line for line in archive.read(metadata).splitlines() if line.startswith(b"Requires-Dist")
            ]
            files = {name for name in archive.namelist() if name.startswith("mr_tbp/")}
        return files, {need for need in needs if b"extra ==" not in need}

    write_wheel(tmp_path)
    assert content(tmp_path / WHEEL_NAME) == content(wheel)
