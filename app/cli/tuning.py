"""Settings of the interpreter and the C library, which only a process of our own may change."""

import ctypes
import gc
import os
import sys
from contextlib import suppress

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # from glibc's malloc.h


def tune_process() -> None:
    # Nothing here multiplies large matrices, and OpenBLAS's idle threads spin on the cores we need.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # The libraries make many lasting objects as they load; collecting among them is wasted time.
    gc.set_threshold(100_000, 20, 100)
    # Readers and kernels let go of the GIL often, and by default each would wait 5 ms to get it back.
    sys.setswitchinterval(0.0005)


def tune_for_batch() -> None:
    """For a command that ends with its log: holds on to freed memory, as fresh pages cost more than reading does."""
    gc.set_threshold(1_000_000)
    with suppress(AttributeError, OSError, TypeError):  # another C library
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        mallopt(_M_TRIM_THRESHOLD, 128 << 20)
