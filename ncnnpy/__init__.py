"""Run ncnn models on any Vulkan GPU.

net = ncnnpy.load("model.param")
scores = net.run({"data": array})["prob"]
"""

from ncnnpy.backends import DeviceInfo, devices
from ncnnpy.errors import DeviceError, Error, InputError, ModelError, PrecisionError, ShapeError
from ncnnpy.format.weights import SeededWeights
from ncnnpy.net import Net, load
from ncnnpy.plan import Plan

__version__ = "0.1.0"

__all__ = [
    "DeviceError",
    "DeviceInfo",
    "Error",
    "InputError",
    "ModelError",
    "Net",
    "Plan",
    "PrecisionError",
    "SeededWeights",
    "ShapeError",
    "__version__",
    "devices",
    "load",
]
