"""The families of kernels that a plan can do without, because a simpler one stands in for each."""

from __future__ import annotations

import os

from ncnnpy.errors import InputError
from ncnnpy.gpu.kernels.gemm.families import FAMILIES

OPTIONAL = (*(name for name in FAMILIES if name != "tiled"), "attention")
VARIABLE = "NCNNPY_WITHOUT"


def switched_off() -> frozenset[str]:
    """Those that the user has listed in the environment, to time the others or to get round a driver's fault."""
    names = frozenset(os.environ.get(VARIABLE, "").replace(",", " ").split())
    if unknown := names.difference(OPTIONAL):
        raise InputError(f"{VARIABLE} can list {', '.join(OPTIONAL)}, not {', '.join(map(repr, sorted(unknown)))}")
    return names
