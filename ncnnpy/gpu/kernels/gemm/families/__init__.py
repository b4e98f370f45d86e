"""The families of product kernels. A new one is a file here and a line in `FAMILIES`."""

from __future__ import annotations

from ncnnpy.gpu.ir.target import Target
from ncnnpy.gpu.ir.tile import Problem
from ncnnpy.gpu.kernels.gemm.families import matrix, matrix_staged, packed, staged, tiled, winograd
from ncnnpy.gpu.kernels.gemm.family import KernelFamily

FAMILIES: dict[str, KernelFamily] = {
    family.name: family
    for family in (
        matrix.SeparableMatrix(),
        staged.SeparableStaged(),
        matrix.StemMatrix(),
        matrix.TallMatrix(),
        matrix.Matrix(),
        matrix_staged.MatrixStaged(),
        tiled.Tiled(),
        staged.Staged(),
        winograd.Winograd(),
        winograd.LargeWinograd(),
        packed.PackedStaged(),
        packed.PackedWinograd(),
    )
}


def families_for(problem: Problem, target: Target) -> list[KernelFamily]:
    """Those that accept the product, up to the first exclusive one. Their tiles compete by cost."""
    found = []
    for family in FAMILIES.values():
        if family.name not in target.without and family.accepts(problem, target):
            found.append(family)
            if family.exclusive:
                break
    return found
