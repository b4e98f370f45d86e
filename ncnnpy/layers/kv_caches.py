"""Finding a model's kv caches, and the inputs that go with them."""

from __future__ import annotations

from collections import defaultdict
from typing import NamedTuple

from ncnnpy.layers.base import Layer
from ncnnpy.layers.model import Model

_ATTENTION = ("SDPA", "MultiHeadAttention")
_NORMS = ("RMSNorm", "LayerNorm")

Reader = tuple[Layer, int]
"""A layer, and the position of a blob among its inputs."""


class KvCaches(NamedTuple):
    """A cache goes by the name of its input blob."""

    outputs: dict[str, str]
    """The blob in which each comes out again."""
    growing: tuple[str, ...]
    fixed: tuple[str, ...]
    """Those of cross-attention, which the first step fills."""
    masks: frozenset[str]
    """The inputs that mask the growing ones."""
    sources: frozenset[str]
    """The inputs that do nothing but fill the fixed ones."""
    all_masked: bool
    inner: frozenset[str]
    """The caches and the masks, under all their names. Their length is a session's own business."""
    in_place: bool
    """Whether only attention in floats sees the caches and the masks, so that a plan need not know their length."""


def has_cache(layer: Layer) -> bool:
    return layer.type in _ATTENTION and bool(getattr(layer, "kv_cache", False))


def find_caches(model: Model) -> KvCaches:
    origins, readers = _through_splits(model)
    outputs: dict[str, str] = {}
    growing: list[str] = []
    mask_slots: list[Reader] = []
    source_slots: list[Reader] = []
    in_place = not any(layer.on_host for layer in model.layers)
    layers = [layer for layer in model.layers if has_cache(layer) and len(layer.tops) >= 3]
    for layer in layers:
        names = [origins[blob] for blob in layer.bottoms[-2:]]
        if not all(name in model.inputs for name in names):
            in_place = False
            continue
        outputs.update(zip(names, layer.tops[1:], strict=False))
        sources = len(layer.bottoms) - 2 - layer.params["attn_mask"]
        if layer.type == "SDPA" or sources == 1:
            growing += names
            mask_slots += [(layer, sources)] if layer.params["attn_mask"] else []
        else:
            source_slots += [(layer, i) for i in range(1, sources)]
        in_place &= not layer.params.get("int8_scale_term") and layer.params.get("quantize_term") not in (1, 2, 3)

    def inputs_only_for(slots: list[Reader]) -> frozenset[str]:
        return frozenset(x for x in model.inputs if readers[x] and set(readers[x]) <= set(slots))

    masks = inputs_only_for(mask_slots)
    in_place &= all(origins[layer.bottoms[i]] in masks for layer, i in mask_slots)
    in_place &= all(len(readers[name]) == 1 and not readers[top] for name, top in outputs.items())
    fixed = tuple(name for name in outputs if name not in growing)
    kept = {*outputs, *outputs.values(), *masks}
    inner = frozenset(blob for blob, first in origins.items() if first in kept)
    all_masked = 2 * len(mask_slots) == len(growing)
    return KvCaches(
        outputs,
        tuple(growing),
        fixed,
        masks,
        inputs_only_for(source_slots),
        all_masked,
        inner,
        in_place and bool(outputs),
    )


def residual_sums(model: Model) -> list[Layer]:
    """In a decoder, the sums that a norm reads. They add up every block's result, and soon outgrow fp16."""
    if not any(map(has_cache, model.layers)):
        return []
    _, readers = _through_splits(model)
    sums = [x for x in model.layers if x.type in ("BinaryOp", "Eltwise") and len(x.bottoms) > 1]
    return [layer for layer in sums if any(reader.type in _NORMS for reader, _ in readers[layer.tops[0]])]


def _through_splits(model: Model) -> tuple[dict[str, str], dict[str, list[Reader]]]:
    """The blob of which each is a copy, or else itself, and the layers that read each of those under any name."""
    origins: dict[str, str] = {}
    readers: dict[str, list[Reader]] = defaultdict(list)
    for layer in model.layers:
        is_split = layer.type == "Split"
        origins.update((top, origins[layer.bottoms[0]] if is_split else top) for top in layer.tops)
        for position, blob in enumerate(() if is_split else layer.bottoms):
            readers[origins[blob]].append((layer, position))
    return origins, readers
