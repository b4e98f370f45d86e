"""Writing a network of PyTorch's weights as ncnn's .param and .bin."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ncnnpy.format.param import MAGIC

StateDict = Mapping[str, NDArray[Any]]

FP32_TAG = bytes(4)
FP16_TAG = (0x01306B47).to_bytes(4, "little")
BATCH_NORM_EPSILON = 1e-5


class _Line(NamedTuple):
    kind: str
    name: str
    bottoms: Sequence[str]
    tops: Sequence[str]
    params: Mapping[int, float]

    def __str__(self) -> str:
        counts = (str(len(self.bottoms)), str(len(self.tops)))
        fields = [*counts, *self.bottoms, *self.tops, *(f"{key}={value}" for key, value in self.params.items())]
        return f"{self.kind:<20} {self.name:<24} {' '.join(fields)}"


class ModelWriter:
    """Each method adds a layer and returns the name of its output blob, which is the layer's own.

    A layer with weights finds them in the state dict under its name, as `NAME.weight` and so on.
    """

    def __init__(self, state: StateDict) -> None:
        self.state = state
        self._lines: list[_Line] = []
        self._weights: list[bytes] = []

    def param(self) -> bytes:
        lines = list(self._with_splits())
        counts = f"{len(lines)} {sum(len(line.tops) for line in lines)}"
        return "\n".join([str(MAGIC), counts, *map(str, lines), ""]).encode()

    def bin(self) -> bytes:
        return b"".join(self._weights)

    def input(self, name: str, channels: int, height: int, width: int) -> str:
        return self.layer("Input", name, [], {0: width, 1: height, 2: channels})

    def convolution(self, name: str, x: str, stride: int = 1, groups: int = 1) -> str:
        """A square convolution without bias, padded so that a stride of 1 keeps the size."""
        weight = self.state[f"{name}.weight"]
        outputs, _, _, kernel = weight.shape
        self.keep(weight, FP32_TAG)
        params = {0: outputs, 1: kernel, 3: stride, 4: kernel // 2, 6: weight.size}
        if groups > 1:
            return self.layer("ConvolutionDepthWise", name, [x], {**params, 7: groups})
        return self.layer("Convolution", name, [x], params)

    def batch_norm(self, name: str, x: str) -> str:
        for part in ("weight", "running_mean", "running_var", "bias"):
            self.keep(self.state[f"{name}.{part}"])
        return self.layer("BatchNorm", name, [x], {0: self.state[f"{name}.weight"].size, 1: BATCH_NORM_EPSILON})

    def linear(self, name: str, x: str) -> str:
        weight = self.state[f"{name}.weight"]
        self.keep(weight, FP32_TAG)
        self.keep(self.state[f"{name}.bias"])
        return self.layer("InnerProduct", name, [x], {0: len(weight), 1: 1, 2: weight.size})

    def relu(self, name: str, x: str) -> str:
        return self.layer("ReLU", name, [x], {})

    def max_pool(self, name: str, x: str, kernel: int, stride: int, pad: int = 0) -> str:
        # Pad mode 1 rounds the output's size down, as PyTorch does.
        return self.layer("Pooling", name, [x], {0: 0, 1: kernel, 2: stride, 3: pad, 5: 1})

    def global_average(self, name: str, x: str) -> str:
        return self.layer("Pooling", name, [x], {0: 1, 4: 1})

    def add(self, name: str, a: str, b: str) -> str:
        return self.layer("BinaryOp", name, [a, b], {0: 0})

    def softmax(self, name: str, x: str) -> str:
        return self.layer("Softmax", name, [x], {0: 0, 1: 1})

    def split(self, name: str, x: str) -> tuple[str, str]:
        """Two blobs with the value of `x`, by a Split of this name."""
        tops = f"{name}.0", f"{name}.1"
        self.layer("Split", name, [x], {}, tops)
        return tops

    def layer(
        self, kind: str, name: str, bottoms: Sequence[str], params: Mapping[int, float], tops: Sequence[str] = ()
    ) -> str:
        """Any layer. It gives the first of its output blobs."""
        self._lines.append(_Line(kind, name, bottoms, tops or [name], params))
        return self._lines[-1].tops[0]

    def keep(self, values: NDArray[Any], tag: bytes = b"") -> None:
        """The next array of the .bin."""
        data = np.asarray(values, "<f2" if tag == FP16_TAG else "<f4").tobytes()
        self._weights += [tag, data, bytes(-len(data) % 4)]

    def _with_splits(self) -> Iterator[_Line]:
        """In ncnn, a blob feeds only one layer, so each reader of one that is still shared gets a copy."""
        readers = Counter(blob for line in self._lines for blob in line.bottoms)
        copies = {blob: [f"{blob}.{i}" for i in range(count)] for blob, count in readers.items() if count > 1}
        unread = {blob: iter(names) for blob, names in copies.items()}
        for line in self._lines:
            yield line._replace(bottoms=[next(unread[x]) if x in unread else x for x in line.bottoms])
            yield from (_Line("Split", f"{x}.split", [x], copies[x], {}) for x in line.tops if x in copies)


def as_lines(lines: Iterable[str]) -> bytes:
    return "".join(f"{line}\n" for line in lines).encode()
