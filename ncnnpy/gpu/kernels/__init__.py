"""For each primitive, the choice of a shader and the arrangement of its tensors. Importing registers them."""

from ncnnpy.gpu.kernels import attention, edges, elementwise, recurrent, reduce, squeeze, windows
from ncnnpy.gpu.kernels.gemm import product

__all__ = ["attention", "edges", "elementwise", "product", "recurrent", "reduce", "squeeze", "windows"]
