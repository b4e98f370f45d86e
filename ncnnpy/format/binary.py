"""The binary form of a .param file (.param.bin), as Android applications ship it.

All is little-endian 32-bit words: the magic number, the counts of layers and blobs, then for each layer its
type's index, the counts and indices of its blobs, and its settings up to the key -233. Names are not stored,
so a blob's name is its index as text.
"""

from __future__ import annotations

import struct
import warnings

from ncnnpy.errors import ModelError
from ncnnpy.format.param import MAGIC, OLD_ARRAY_KEY, Bits, LayerLine, Value, check_layer_count
from ncnnpy.format.source import ModelFile

LAYER_TYPES = """
    AbsVal ArgMax BatchNorm Bias BNLL Concat Convolution Crop Deconvolution Dropout Eltwise ELU Embed Exp Flatten
    InnerProduct Input Log LRN MemoryData MVN Pooling Power PReLU Proposal Reduction ReLU Reshape ROIPooling Scale
    Sigmoid Slice Softmax Split SPP TanH Threshold Tile RNN LSTM BinaryOp UnaryOp ConvolutionDepthWise Padding
    Squeeze ExpandDims Normalize Permute PriorBox DetectionOutput Interp DeconvolutionDepthWise ShuffleChannel
    InstanceNorm Clip Reorg YoloDetectionOutput Quantize Dequantize Yolov3DetectionOutput PSROIPooling ROIAlign
    Packing Requantize Cast HardSigmoid SELU HardSwish Noop PixelShuffle DeepCopy Mish StatisticsPooling Swish Gemm
    GroupNorm LayerNorm Softplus GRU MultiHeadAttention GELU Convolution1D Pooling1D ConvolutionDepthWise1D
    Convolution3D ConvolutionDepthWise3D Pooling3D MatMul Deconvolution1D DeconvolutionDepthWise1D Deconvolution3D
    DeconvolutionDepthWise3D Einsum DeformableConv2D GLU Fold Unfold GridSample CumulativeSum CopyTo Erf Diag CELU
    Shrink RMSNorm Spectrogram InverseSpectrogram Flip SDPA RotaryEmbed
""".split()  # noqa: SIM905 (110 names read best as text)
"""ncnn's layer types in the order of their indices."""

_END_KEY = -233
_TEXT_KEY = -23400
_CUSTOM_BIT = 1 << 8


def is_binary(source: ModelFile) -> bool:
    return source.data.startswith(struct.pack("<i", MAGIC))


class _Words:
    def __init__(self, source: ModelFile) -> None:
        self._source = source
        self._at = 0

    def take(self, count: int) -> bytes:
        if not 0 <= 4 * count <= len(self._source.data) - self._at:
            raise ModelError(f"{self._source.name} is truncated or damaged at byte {self._at}")
        self._at += 4 * count
        return self._source.data[self._at - 4 * count : self._at]

    def rest(self) -> bytes:
        return self._source.data[self._at :]

    def ints(self, count: int) -> tuple[int, ...]:
        data = self.take(count)
        return struct.unpack(f"<{count}i", data)

    def word(self) -> int:
        return self.ints(1)[0]

    def length(self) -> int:
        if (length := self.word()) < 0:
            raise ModelError(f"{self._source.name} is damaged at byte {self._at - 4}: a length of {length}")
        return length

    def bits(self) -> Bits:
        data = self.take(1)
        return Bits(*struct.unpack("<i", data), *struct.unpack("<f", data))


def parse_binary(source: ModelFile) -> list[LayerLine]:
    words = _Words(source)
    _, count, _ = words.ints(3)
    check_layer_count(source.name, count)
    lines = []
    for index in range(count):
        kind, bottom_count, top_count = words.ints(3)
        name = LAYER_TYPES[kind] if 0 <= kind < len(LAYER_TYPES) else f"custom.{kind & ~_CUSTOM_BIT}"
        bottoms, tops = (tuple(map(str, words.ints(n))) for n in (bottom_count, top_count))
        lines.append(
            LayerLine(f"{source.name}, layer {index}", name, f"{name}_{index}", bottoms, tops, _settings(words))
        )
    if words.rest().strip(b"\0\r\n"):
        warnings.warn(
            f"{source.name} goes on for {len(words.rest()):,} bytes after the {count} layers that the count in its "
            "header gives. They are ignored, as in ncnn",
            stacklevel=2,
        )
    return lines


def _settings(words: _Words) -> dict[int, Value]:
    values: dict[int, Value] = {}
    while (key := words.word()) != _END_KEY:
        if key <= _TEXT_KEY:
            length = words.length()
            values[_TEXT_KEY - key] = words.take(-(-length // 4))[:length].decode(errors="replace").rstrip("\0")
        elif key <= OLD_ARRAY_KEY:
            values[OLD_ARRAY_KEY - key] = [words.bits() for _ in range(words.length())]
        else:
            values[key] = words.bits()
    return values
