"""The one message for a file that its library cannot decode."""

import gzip
import zlib
from collections.abc import Iterator
from contextlib import contextmanager

import polars as pl

from mr_tbp.errors import InputError

GZIP_ERRORS = gzip.BadGzipFile, EOFError, zlib.error
POLARS_ERRORS = pl.exceptions.PolarsError, pl.exceptions.PanicException


@contextmanager
def damaged_if(name: object, *errors: type[BaseException]) -> Iterator[None]:
    """Turns these errors into an `InputError` that names the file."""
    try:
        yield
    except errors as error:
        reason = str(error).partition("\n")[0]
        raise InputError(f"{name} is damaged or cut off: {reason}") from None
