"""Which inputs of a recurrent model take its state, and which take the frame."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from ncnnpy.errors import InputError
from ncnnpy.layers.base import Layer
from ncnnpy.layers.model import Model
from ncnnpy.settings.settings import state_pairs

_ADD, _MULTIPLY = 0, 2


@dataclass(frozen=True)
class Wiring:
    state: Mapping[str, str]
    """For each input of state, the blob that fills it for the next frame."""
    frame: str
    """The input that the state is computed from."""
    guide: str | None
    """An input that takes the frame at its full size, and sharpens a result made from a smaller copy, as in RVM."""


def find_wiring(model: Model, stated: tuple[str, ...] | None) -> Wiring | None:
    """By the setting `state`, or else by the graph. None for a model that is not recurrent."""
    if stated:
        state = {model.blob(x, "input"): model.blob(y, "output") for x, y in state_pairs(stated).items()}
        if inner := [blob for blob in state if blob not in model.inputs]:
            raise InputError(f"state: {inner[0]!r} is none of the model's inputs, {', '.join(model.inputs)}")
    else:
        state = _gated_units(model)
    others = [blob for blob in model.inputs if blob not in state]
    frames = [blob for blob in others if model.downstream([blob]).intersection(state.values())]
    guides = [blob for blob in others if blob not in frames]
    if len(frames) == 1 and len(guides) <= 1:
        return Wiring(state, frames[0], guides[0] if guides else None)
    if stated:
        raise InputError(
            "state must leave one input for the frame that the state is computed from, "
            f"but it leaves {', '.join(others) or 'none'}"
        )
    return None


def _gated_units(model: Model) -> dict[str, str]:
    """The inputs h for which an output is a GRU's update, a * h + b * tanh(c)."""

    def source(blob: str) -> tuple[str, Layer]:
        while (layer := model.producers[blob]).type == "Split":
            blob = layer.bottoms[0]
        return blob, layer

    def operands(layer: Layer, operation: int) -> list[tuple[str, Layer]]:
        is_it = layer.type == "BinaryOp" and layer.params["op_type"] == operation
        return list(map(source, layer.bottoms)) if is_it else []

    found = {}
    for output in model.outputs:
        factors = [x for _, term in operands(source(output)[1], _ADD) for x in operands(term, _MULTIPLY)]
        kept = [blob for blob, _ in factors if blob in model.inputs]
        if len(factors) == 4 and len(kept) == 1 and any(layer.type == "TanH" for _, layer in factors):
            found[kept[0]] = output
    # A model that paints into a masked picture ends in the same sum, but uses it no further.
    return {x: found[x] for x in model.inputs if x in found and model.producers[found[x]].type == "Split"}
