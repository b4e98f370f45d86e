"""For each primitive, the choice of a shader and the arrangement of its tensors. Importing registers them."""

from ncnnpy.gpu.kernels import attention, gemm, moves, recurrent, rows, user, windows

__all__ = ["attention", "gemm", "moves", "recurrent", "rows", "user", "windows"]
