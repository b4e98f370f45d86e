"""The angles by which a decoder turns its queries and keys, for each of ncnn_llm's types of rotary embedding."""

from __future__ import annotations

import math

import numpy as np

from ncnnpy.arrays import Array
from ncnnpy.tasks.language.description import Description

TYPES = ("RoPE", "LongRoPE", "NTKRoPE", "YaRNRoPE")
_KEY = "setting.rope"
_LONG_ROPE_CONTEXT = 32768
"""ncnn_llm scales LongRoPE's tables by how the model's own context compares with this one."""


class Rope:
    def __init__(self, description: Description) -> None:
        kind = description.get(f"{_KEY}.type", str, "RoPE")
        if kind not in TYPES:
            raise description.error(f"{_KEY}.type is {kind!r}, which is none of {', '.join(TYPES)}")
        depth = description.get(f"{_KEY}.rope_head_dim", int, 64)
        if depth % 2 or not 4 <= depth <= 4096:
            raise description.error(f"{_KEY}.rope_head_dim must be an even number from 4 to 4096, not {depth}")
        theta = description.positive(f"{_KEY}.rope_theta", float, 1e5)
        if kind in ("NTKRoPE", "YaRNRoPE"):
            theta *= description.positive(f"{_KEY}.rope_scaling.alpha", float) ** (depth / (depth - 2))
        self._scale = description.positive(f"{_KEY}.rope_scaling.mscale", float, 1.0) if kind == "YaRNRoPE" else 1.0
        self._short = self._long = theta ** -(np.arange(0, depth, 2) / depth)
        self._longest_short = 0
        if kind == "LongRoPE":
            self._short = self._short / _factors(description, "short_factor", depth // 2)
            self._long = self._long / _factors(description, "long_factor", depth // 2)
            self._longest_short = description.positive(f"{_KEY}.original_max_position_embeddings", int)
            self._scale = math.sqrt(math.log(self._longest_short, _LONG_ROPE_CONTEXT))

    def tables(self, positions: range, prompt_length: int) -> tuple[Array, Array]:
        """The cosines and the sines, as (positions, depth / 2).

        The prompt's length picks LongRoPE's factors once, since the keys in the cache cannot be turned anew.
        """
        angles = np.outer(positions, self._long if prompt_length > self._longest_short else self._short)
        return (np.cos(angles) * self._scale).astype(np.float32), (np.sin(angles) * self._scale).astype(np.float32)


def _factors(description: Description, name: str, count: int) -> Array:
    factors = np.array(description.items(f"{_KEY}.{name}", float))
    if len(factors) != count or not (factors > 0).all():
        raise description.error(f"{_KEY}.{name} must be {count} numbers above 0")
    return factors
