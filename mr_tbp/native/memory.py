"""Freed memory that the C library would keep."""

import ctypes
import platform


def release_freed() -> None:
    """glibc keeps freed arrays of up to 32 MB, where larger ones and Polars cannot use their room."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
