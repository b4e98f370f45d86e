"""The families of kernels that a plan can do without, because a simpler one stands in for each."""

from __future__ import annotations

import os

from ncnnpy.errors import InputError
from ncnnpy.gpu.ir.target import Target
from ncnnpy.gpu.ir.tile import Tile
from ncnnpy.gpu.kernels.gemm.families import FAMILIES
from ncnnpy.gpu.kernels.gemm.tile_choice.ranking import suits
from ncnnpy.vk.adapters import Limits
from ncnnpy.vk.features import MatrixShape

_OTHERS = ("attention", "matvec", "reduce-shared", "relay", "squeeze")
OPTIONAL = (*(name for name in FAMILIES if name != "tiled"), *_OTHERS)
VARIABLE = "NCNNPY_WITHOUT"


def switched_off() -> frozenset[str]:
    """Those that the user has listed in the environment, to time the others or to get round a driver's fault."""
    names = frozenset(os.environ.get(VARIABLE, "").replace(",", " ").split())
    if unknown := names.difference(OPTIONAL):
        raise InputError(f"{VARIABLE} can list {', '.join(OPTIONAL)}, not {', '.join(map(repr, sorted(unknown)))}")
    return names


def staged_matrix_shape(limits: Limits) -> MatrixShape | None:
    """The device's, unless its matrices are so large that it can run no tile of them."""
    family, target = FAMILIES["matrix-staged"], Target(limits, matrix_shape=limits.matrix_shape)
    tiles = (Tile(family.name, *numbers) for numbers in family.tiles)
    return limits.matrix_shape if limits.matrix_shape and any(suits(family, x, target) for x in tiles) else None
