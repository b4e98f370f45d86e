"""Writing a network of PyTorch's weights as ncnn's .param and .bin."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ncnnpy.format.param import MAGIC

StateDict = Mapping[str, NDArray[Any]]

FP32_TAG = bytes(4)
BATCH_NORM_EPSILON = 1e-5


class ModelWriter:
    """Each method adds a layer and returns the name of its output blob, which is the layer's own.

    A layer with weights finds them in the state dict under its name, as `NAME.weight` and so on.
    """

    def __init__(self, state: StateDict) -> None:
        self._state = state
        self._lines: list[str] = []
        self._blobs = 0
        self._weights: list[bytes] = []

    def param(self) -> bytes:
        return "\n".join([str(MAGIC), f"{len(self._lines)} {self._blobs}", *self._lines, ""]).encode()

    def bin(self) -> bytes:
        return b"".join(self._weights)

    def input(self, name: str, channels: int, height: int, width: int) -> str:
        return self._add("Input", name, [], {0: width, 1: height, 2: channels})

    def convolution(self, name: str, x: str, stride: int = 1, groups: int = 1) -> str:
        """A square convolution without bias, padded so that a stride of 1 keeps the size."""
        weight = self._state[f"{name}.weight"]
        outputs, _, _, kernel = weight.shape
        self._weights += [FP32_TAG, self._floats(name, "weight")]
        params = {0: outputs, 1: kernel, 3: stride, 4: kernel // 2, 6: weight.size}
        if groups > 1:
            return self._add("ConvolutionDepthWise", name, [x], {**params, 7: groups})
        return self._add("Convolution", name, [x], params)

    def batch_norm(self, name: str, x: str) -> str:
        self._weights += [self._floats(name, part) for part in ("weight", "running_mean", "running_var", "bias")]
        return self._add("BatchNorm", name, [x], {0: self._state[f"{name}.weight"].size, 1: BATCH_NORM_EPSILON})

    def linear(self, name: str, x: str) -> str:
        weight = self._state[f"{name}.weight"]
        self._weights += [FP32_TAG, self._floats(name, "weight"), self._floats(name, "bias")]
        return self._add("InnerProduct", name, [x], {0: len(weight), 1: 1, 2: weight.size})

    def relu(self, name: str, x: str) -> str:
        return self._add("ReLU", name, [x], {})

    def max_pool(self, name: str, x: str, kernel: int, stride: int, pad: int = 0) -> str:
        # Pad mode 1 rounds the output's size down, as PyTorch does.
        return self._add("Pooling", name, [x], {0: 0, 1: kernel, 2: stride, 3: pad, 5: 1})

    def global_average(self, name: str, x: str) -> str:
        return self._add("Pooling", name, [x], {0: 1, 4: 1})

    def add(self, name: str, a: str, b: str) -> str:
        return self._add("BinaryOp", name, [a, b], {0: 0})

    def softmax(self, name: str, x: str) -> str:
        return self._add("Softmax", name, [x], {0: 0, 1: 1})

    def split(self, name: str, x: str) -> tuple[str, str]:
        """Two blobs with the value of `x`. In ncnn, a blob feeds only one layer."""
        tops = f"{name}.0", f"{name}.1"
        self._add("Split", name, [x], {}, tops)
        return tops

    def _floats(self, layer: str, part: str) -> bytes:
        return np.asarray(self._state[f"{layer}.{part}"], "<f4").tobytes()

    def _add(
        self, kind: str, name: str, bottoms: Sequence[str], params: Mapping[int, float], tops: Sequence[str] = ()
    ) -> str:
        tops = tops or [name]
        fields = [str(len(bottoms)), str(len(tops)), *bottoms, *tops, *(f"{key}={params[key]}" for key in params)]
        self._lines.append(f"{kind:<20} {name:<24} {' '.join(fields)}")
        self._blobs += len(tops)
        return name
