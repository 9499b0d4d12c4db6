"""Columns that Hive, Spark and pandas keep in the names of folders."""

import os
from urllib.parse import unquote

_NULL = "__HIVE_DEFAULT_PARTITION__"


def partition_columns(path: str | os.PathLike[str]) -> dict[str, str | None]:
    """Each `key=value` folder of a file's path or address."""
    folders = (folder.partition("=") for folder in os.fspath(path).replace(os.sep, "/").split("/")[:-1])
    return {
        unquote(key): None if value in ("", _NULL) else unquote(value)
        for key, equals, value in folders
        if key and equals
    }
