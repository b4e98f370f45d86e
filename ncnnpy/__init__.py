"""Run ncnn models on any Vulkan GPU.

net = ncnnpy.load("model.param")
scores = net.run({"data": array})["prob"]
"""

import importlib
from typing import TYPE_CHECKING

from ncnnpy.errors import DeviceError, Error, InputError, ModelError, PrecisionError, ShapeError

if TYPE_CHECKING:
    from ncnnpy.arrays import DeviceArray
    from ncnnpy.format.weights import SeededWeights
    from ncnnpy.net import Net, load
    from ncnnpy.runtime.backends import DeviceInfo, devices
    from ncnnpy.runtime.plan import Plan
    from ncnnpy.runtime.session import Session
    from ncnnpy.tasks.language.generation import Generation
    from ncnnpy.tasks.language.model import LanguageModel
    from ncnnpy.tasks.public import (
        Box,
        Class,
        Classification,
        Detections,
        Embedding,
        Mask,
        Predictor,
        RawOutputs,
        Rendering,
        Result,
        Segmentation,
        Text,
    )
    from ncnnpy.tasks.speech.transcriber import Transcriber
    from ncnnpy.tasks.speech.transcript import Phrase, Transcript

__version__ = "0.1.0"

__all__ = [
    "Box",
    "Class",
    "Classification",
    "Detections",
    "DeviceArray",
    "DeviceError",
    "DeviceInfo",
    "Embedding",
    "Error",
    "Generation",
    "InputError",
    "LanguageModel",
    "Mask",
    "ModelError",
    "Net",
    "Phrase",
    "Plan",
    "PrecisionError",
    "Predictor",
    "RawOutputs",
    "Rendering",
    "Result",
    "SeededWeights",
    "Segmentation",
    "Session",
    "ShapeError",
    "Text",
    "Transcriber",
    "Transcript",
    "__version__",
    "devices",
    "load",
]

_HOMES = {
    "DeviceArray": "arrays",
    "SeededWeights": "format.weights",
    "Net": "net",
    "load": "net",
    "DeviceInfo": "runtime.backends",
    "devices": "runtime.backends",
    "Plan": "runtime.plan",
    "Session": "runtime.session",
    "Generation": "tasks.language.generation",
    "LanguageModel": "tasks.language.model",
    "Transcriber": "tasks.speech.transcriber",
    "Phrase": "tasks.speech.transcript",
    "Transcript": "tasks.speech.transcript",
}
"""The module of each name. The others are in `tasks.public`."""

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """Names are imported on first use: arrays need no Pillow, and the command starts the GPU before NumPy."""
        if name not in __all__:
            raise AttributeError(f"module 'ncnnpy' has no attribute {name!r}")
        globals()[name] = getattr(importlib.import_module(f"ncnnpy.{_HOMES.get(name, 'tasks.public')}"), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
