"""The NumPy back end: the default without a GPU, and the plain statement of what each primitive means."""

from ncnnpy.cpu import recurrent, windows  # noqa: F401 (they register their primitives)
from ncnnpy.cpu.backend import CpuBackend
from ncnnpy.cpu.primitives import evaluate

__all__ = ["CpuBackend", "evaluate"]
