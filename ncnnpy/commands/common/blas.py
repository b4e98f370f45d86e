"""NumPy starts a thread for each core as it is imported, for its matrix products. On 16 cores that takes 30 ms.

A run on a GPU has no use for them, so they are held back until the model turns out to be on the CPU.
"""

from __future__ import annotations

import os

_OURS = "OPENBLAS_NUM_THREADS"
_is_held = False


def hold_back() -> None:
    """Before NumPy is imported. A number that the user has set stands."""
    global _is_held
    if not {_OURS, "GOTO_NUM_THREADS", "OMP_NUM_THREADS"} & os.environ.keys():
        os.environ[_OURS], _is_held = "1", True


def release() -> None:
    if _is_held:
        import threadpoolctl

        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        threadpoolctl.threadpool_limits(cores, "blas")
