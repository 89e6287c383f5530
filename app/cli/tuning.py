"""Settings of the interpreter and its libraries, which only a process of our own may change."""

import gc
import os
import sys


def tune_process() -> None:
    # Nothing here multiplies large matrices, and OpenBLAS's idle threads spin on the cores we need.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # The libraries make many lasting objects as they load; collecting among them is wasted time.
    gc.set_threshold(100_000, 20, 100)
    # Readers and kernels let go of the GIL often, and by default each would wait 5 ms to get it back.
    sys.setswitchinterval(0.0005)


def tune_for_batch() -> None:
    """For a command that ends with its log, and so need not stop to collect even once while it starts."""
    gc.set_threshold(1_000_000)
