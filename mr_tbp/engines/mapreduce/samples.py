"""Where `hadoop_conf/` is: inside the package in a wheel, and beside it in a checkout."""

from pathlib import Path

_PACKAGE = Path(__file__).parents[2]
SAMPLES = _PACKAGE / "hadoop_conf" if (_PACKAGE / "hadoop_conf").is_dir() else _PACKAGE.parent / "hadoop_conf"


def package_files() -> dict[str, Path]:
    """All of the running mr-tbp, however it was installed, by the names that a wheel gives them."""
    return {
        f"{prefix}/{file.relative_to(folder).as_posix()}": file
        for prefix, folder in (("mr_tbp", _PACKAGE), ("mr_tbp/hadoop_conf", SAMPLES))
        for file in sorted(folder.rglob("*"))
        if file.is_file() and "__pycache__" not in file.parts
    }
