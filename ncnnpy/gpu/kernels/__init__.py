"""For each primitive, the choice of a shader and the arrangement of its tensors. Importing registers them."""

from ncnnpy.gpu.kernels import gemm, moves, recurrent, rows, windows

__all__ = ["gemm", "moves", "recurrent", "rows", "windows"]
