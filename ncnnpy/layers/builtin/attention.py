"""Attention, with and without its projections. A kv cache is the (heads, length, depth) keys or values so far."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any

from ncnnpy.errors import ShapeError
from ncnnpy.format.param import Value
from ncnnpy.format.weights import Weight
from ncnnpy.graph import caches
from ncnnpy.graph.tensor import Tensor, attention, concat
from ncnnpy.layers.base import Layer, builtin
from ncnnpy.layers.common.dynamic_int8 import EACH_ROW, WHOLE_MATRIX, Quantized
from ncnnpy.layers.common.weight_formats import BLOCK_FORMATS, INT8_TERMS, QUANTIZE_TERMS, floats, matrix, scales
from ncnnpy.layers.params import Flag, Float, Int


class _Attention(Layer):
    """The input blobs are up to three sources, then the mask and the two caches if the flags say so."""

    attn_mask = Flag(5)
    kv_cache = Flag(7)

    takes_unset = True

    @property
    def _source_count(self) -> int:
        return len(self.bottoms) - self.attn_mask - 2 * self.kv_cache

    def _expect_sources(self, *counts: int) -> None:
        if self._source_count not in counts:
            raise self.error(f"with its attn_mask and kv_cache it cannot take {len(self.bottoms)} input blobs")

    def _mask(self, inputs: Sequence[Tensor | None]) -> Tensor | None:
        return _required(inputs[self._source_count], "mask") if self.attn_mask else None

    def _past(self, inputs: Sequence[Tensor | None]) -> tuple[Tensor, Tensor] | None:
        if not self.kv_cache or all(x is None for x in inputs[-2:]):
            return None
        return _required(inputs[-2], "cache of keys"), _required(inputs[-1], "cache of values")


def _required(x: Tensor | None, role: str) -> Tensor:
    if x is None:
        raise ShapeError(f"its {role} is missing or empty")
    return x


def _extended(past: tuple[Tensor, Tensor] | None, k: Tensor, v: Tensor) -> tuple[Tensor, Tensor]:
    if past is None:
        return k, v
    if caches.is_placeholder(past[0]):
        k, v = caches.without_repeats(k, v)
        return caches.extend(past[0], k), caches.extend(past[1], v)
    return concat([past[0].with_rank(3), k], 1), concat([past[1].with_rank(3), v], 1)


def _int8_attention(q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None, scale: float) -> Tensor:
    """`attention` with both products in int8: a scale for each row on the left, and for each head on the right."""
    heads, length, depth = attention(q, k, v, mask, scale).shape  # which also checks that the operands fit

    def product(rows: Tensor, matrices: Tensor) -> Tensor:
        # Heads that share their keys and values are more rows of the same product.
        stacked = rows.reshape(matrices.shape[0], -1, rows.shape[-1])
        return Quantized.measure(stacked, EACH_ROW) @ Quantized.measure(matrices, WHOLE_MATRIX)

    scores = product(q, k.moveaxis(1, 2))
    scores = (scores if scale == 1 else scores * scale).reshape(heads, length, -1)
    shares = (scores if mask is None else scores + mask.wide()).softmax(-1)
    return product(shares, v).reshape(heads, length, depth)


@builtin
class SDPA(_Attention):
    """softmax(q k' * scale + mask) v for each head. A scale of 0 is 1 / sqrt(depth), and heads may share k and v."""

    scale = Float(6)
    int8_scale_term = Flag(18)

    def check(self) -> None:
        self._expect_sources(3)

    def lower(self, *inputs: Tensor | None) -> Sequence[Tensor]:
        q, k, v = (_required(x, role).with_rank(3) for x, role in zip(inputs, ("query", "key", "value"), strict=False))
        k, v = _extended(self._past(inputs), k, v)
        attend = _int8_attention if self.int8_scale_term else attention
        y = attend(q, k, v, self._mask(inputs), self.scale or 1 / math.sqrt(q.shape[-1]))
        return [y, k, v] if self.kv_cache else [y]


class _HeadScale(Float):
    """By default 1 / sqrt(the depth of a head)."""

    def resolve(self, values: Mapping[int, Value], earlier: Mapping[str, Any]) -> float:
        if self.key in values:
            return super().resolve(values, earlier)
        return math.sqrt(earlier["num_heads"] / earlier["embed_dim"])


@builtin
class MultiHeadAttention(_Attention):
    """Attention between linear projections of (length, width) queries, keys and values, projected once more."""

    embed_dim = Int(0, least=1)
    num_heads = Int(1, 1, least=1)
    weight_data_size = Int(2, least=1)
    kdim = Int(3, embed_dim, least=1)
    vdim = Int(4, embed_dim, least=1)
    scale = _HeadScale(6)
    quantize_term = Int(18, choices=QUANTIZE_TERMS)

    def check(self) -> None:
        self._expect_sources(1, 2, 3)
        if self.embed_dim % self.num_heads:
            raise self.error(f"an embed_dim of {self.embed_dim} does not divide into {self.num_heads} heads")
        if self.weight_data_size % self.embed_dim:
            raise self.error(f"weight_data_size {self.weight_data_size} is no multiple of embed_dim {self.embed_dim}")

    @property
    def _projections(self) -> dict[str, tuple[int, int]]:
        """The number of outputs and of inputs of each."""
        inner, qdim = self.embed_dim, self.weight_data_size // self.embed_dim
        return {"q": (inner, qdim), "k": (inner, self.kdim), "v": (inner, self.vdim), "out": (qdim, inner)}

    def stored(self) -> Iterator[Weight]:
        blocks, int8 = BLOCK_FORMATS.get(self.quantize_term), self.quantize_term in INT8_TERMS
        for role, (rows, columns) in self._projections.items():
            name = f"{role}_weight_data"
            yield blocks.packed(name, rows, columns) if blocks else matrix(name, (rows, columns), columns, int8)
            yield Weight(f"{role}_bias_data", (rows,))
        for role, (rows, columns) in self._projections.items():
            if blocks:
                yield blocks.scales(f"{role}_weight_data", rows, columns)
            elif int8:
                yield scales(f"{role}_weight_data_int8_scales", (1 if role == "out" else rows,), columns)
        if blocks:
            for role, (_, columns) in self._projections.items():
                yield from blocks.input_scales(f"{role}_weight_data", columns)

    def lower(self, *inputs: Tensor | None) -> Sequence[Tensor]:
        # The last source stands in for those left out. One alone is self-attention, whose cache grows;
        # with more, the keys and values are an encoder's, and the cache only saves projecting them again.
        sources = {role: inputs[min(i, self._source_count - 1)] for i, role in enumerate("qkv")}
        past = self._past(inputs)
        if past and self._source_count > 1 and (held := self._held(past)):
            (q,), (k, v) = self._heads({"q": sources["q"]}), held
        else:
            q, k, v = self._heads(sources)
            k, v = _extended(past, k, v)
        if any(x.shape[::2] != q.shape[::2] for x in (k, v)):
            raise ShapeError(f"the caches {k.shape} and {v.shape} are not ones that this layer made")
        if self.quantize_term in INT8_TERMS:
            y = _int8_attention(q * self.scale, k, v, self._mask(inputs), 1)
        else:
            y = attention(q, k, v, self._mask(inputs), self.scale)
        y = self._project(y.transpose(1, 0, 2).reshape(-1, self.embed_dim), ["out"])
        return [y, k, v] if self.kv_cache else [y]

    def _held(self, past: tuple[Tensor, Tensor]) -> tuple[Tensor, Tensor] | None:
        """The encoder's keys and values, unless a session has yet to fill its caches with them."""
        if not caches.is_placeholder(past[0]):
            return past
        k, v = (caches.held(x, self.num_heads, self.embed_dim // self.num_heads) for x in past)
        return (k, v) if k and v else None

    def _heads(self, sources: Mapping[str, Tensor | None]) -> list[Tensor]:
        """Each source projected, as (heads, length, depth). Roles that have one source share one product."""
        apart = self.quantize_term in BLOCK_FORMATS
        groups: dict[Hashable, tuple[Tensor, list[str]]] = {}
        for role, source in sources.items():
            x, width = _required(source, f"input {role}"), self._projections[role][1]
            if x.expect(1, 2)[-1] != width:
                raise ShapeError(f"it takes rows of {width} values for {role}, not {x.shape[-1]}")
            groups.setdefault(role if apart else x.node, (x.with_rank(2), []))[1].append(role)
        heads: dict[str, Tensor] = {}
        for x, roles in groups.values():
            joined = self._project(x, roles).reshape(x.shape[0], len(roles) * self.num_heads, -1).transpose(1, 0, 2)
            heads |= {role: joined[i * self.num_heads : (i + 1) * self.num_heads] for i, role in enumerate(roles)}
        return [heads[role] for role in sources]

    def _project(self, x: Tensor, roles: Sequence[str]) -> Tensor:
        """The projections of `x` for these roles, side by side."""
        names = [f"{role}_weight_data" for role in roles]
        if blocks := BLOCK_FORMATS.get(self.quantize_term):
            y = concat([blocks.product(self, name, x) for name in names], 1)
        elif self.quantize_term:
            parts = [Quantized.stored(self.weight(name), self.weight(f"{name}_int8_scales")) for name in names]
            levels = Quantized(*(concat(members, 0) for members in zip(*parts, strict=True)))
            y = Quantized.measure(x, EACH_ROW if roles == ["out"] else WHOLE_MATRIX) @ levels.moveaxis(0, 1)
        else:
            y = x @ concat([floats(self, name) for name in names], 0).transpose(1, 0)
        return y + concat([self.weight(f"{role}_bias_data") for role in roles], 0)
