"""Numba kernels, compiled at their first call and cached on disk.

NUMBA_DISABLE_JIT=1 runs them as plain Python, for a debugger. NUMBA_BOUNDSCHECK=1 checks every index.
"""

from mr_tbp.native.decorators import inline, kernel

__all__ = ["inline", "kernel"]
