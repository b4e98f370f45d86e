"""What a layer of your own is made of. Pass it to `ncnnpy.load` in `custom_layers`; see docs/custom-layers.md."""

from ncnnpy.format.weights import Weight
from ncnnpy.gpu.kernels.user import emit  # noqa: F401 (registers the kernel that runs users' shaders)
from ncnnpy.graph.expr import Fn
from ncnnpy.graph.kernel import In, InOut, Kernel, Out
from ncnnpy.graph.ops import Reducer
from ncnnpy.graph.tensor import Tensor, concat, where
from ncnnpy.layers.base import HostLayer, Layer
from ncnnpy.layers.params import Flag, Float, Floats, Int, Ints, Text

__all__ = [
    "Flag",
    "Float",
    "Floats",
    "Fn",
    "HostLayer",
    "In",
    "InOut",
    "Int",
    "Ints",
    "Kernel",
    "Layer",
    "Out",
    "Reducer",
    "Tensor",
    "Text",
    "Weight",
    "concat",
    "where",
]
