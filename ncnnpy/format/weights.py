"""The .bin file: arrays end to end, each padded to 4 bytes, in the order that the layers declare them."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from ncnnpy.arrays import Array
from ncnnpy.errors import ModelError
from ncnnpy.format.source import ModelFile

_PLAIN_TAGS = {0: "<f4", 0x0002C056: "<f4", 0x01306B47: "<f2", 0x000D4B38: "i1"}
_BF16_TAG = 0x01348B83


@dataclass(frozen=True)
class Weight:
    """One array that a layer keeps in the .bin."""

    name: str
    shape: tuple[int, ...]
    tagged: bool = False
    """Whether a word in front says how it is encoded. If not, it is plain `dtype`."""
    dtype: str = "<f4"
    typical: tuple[float, float] = (-0.1, 0.1)
    """The range that seeded values are drawn from."""

    @classmethod
    def matrix(cls, name: str, shape: tuple[int, ...], fan_in: int) -> Weight:
        """A tagged array whose seeded values keep a sum of `fan_in` products near the size of its terms."""
        bound = math.sqrt(3 / max(fan_in, 1))
        return cls(name, shape, tagged=True, typical=(-bound, bound))


class BinReader:
    """Arrays keep the dtype of the file (float32, float16 or int8), and share its memory where they can."""

    def __init__(self, source: ModelFile) -> None:
        self._source = source
        self._at = 0

    def read(self, weight: Weight, layer: str) -> Array:
        count = math.prod(weight.shape)

        def take(dtype: str, length: int = count) -> Array:
            size, left = length * np.dtype(dtype).itemsize, len(self._source.data) - self._at
            if size > left:
                raise self._source.error(
                    f"it is truncated, or belongs to another model: it ends {size - left:,} bytes short "
                    f"of the {weight.name} of layer {layer!r}"
                )
            array = np.frombuffer(self._source.data, dtype, length, self._at)
            self._at += size + -size % 4
            return array

        if not weight.tagged:
            values = take(weight.dtype)
        elif (tag := int(take("<u4", 1)[0])) in _PLAIN_TAGS:
            values = take(_PLAIN_TAGS[tag])
        elif tag == _BF16_TAG:
            values = (take("<u2").astype(np.uint32) << 16).view(np.float32)
        else:
            values = take("<f4", 256)[take("u1")]
        return values.reshape(weight.shape)

    def finish(self) -> None:
        if (left := len(self._source.data) - self._at) > 0:
            raise self._source.error(
                f"{left:,} bytes are left over after the last layer: it belongs to another model, "
                "or was damaged by a transfer in text mode"
            )


@dataclass(frozen=True)
class SeededWeights:
    """Made-up weights in place of a .bin, so that a bare .param can be timed. One seed always gives the same ones."""

    seed: int = 0


class SeededReader:
    def __init__(self, seeded: SeededWeights) -> None:
        if seeded.seed < 0:
            raise ModelError(f"the seed for weights cannot be negative: {seeded.seed}")
        self._random = np.random.default_rng(seeded.seed)

    def read(self, weight: Weight, layer: str) -> Array:
        low, high = weight.typical
        return (low + (high - low) * self._random.random(weight.shape, np.float32)).astype(weight.dtype)

    def finish(self) -> None:
        """Made-up weights have nothing left over."""
