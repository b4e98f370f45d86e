"""The shape of a recurrent model's state. A .param seldom declares it, since it follows the size of the frame."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from ncnnpy.errors import ShapeError
from ncnnpy.graph.node import Shape
from ncnnpy.layers.lowering import needed
from ncnnpy.layers.model import Model, channels_taken
from ncnnpy.runtime.feeds import Form
from ncnnpy.runtime.request import Request, lower_request

Shapes = Mapping[str, Shape]


def shapes_of(model: Model, inputs: Shapes, blobs: Sequence[str]) -> dict[str, Shape]:
    request = Request(tuple(Form(blob, shape) for blob, shape in inputs.items()), wanted := tuple(blobs))
    nodes = lower_request(needed(model, list(inputs), wanted), request, wanted).outputs
    return {blob: node.shape[1:] for blob, node in zip(wanted, nodes, strict=True)}


def state_shapes(model: Model, frames: Shapes, state: Mapping[str, str]) -> dict[str, Shape]:
    """Shapes for the inputs in `state`, which one step gives back unchanged. Raises ShapeError."""
    declared = {blob: shape for blob in state if (shape := model.inputs[blob]) and min(shape) > 0}
    fault = "it never meets the frame"
    for start in (declared, {}) if declared else ({},):
        try:
            shapes = _inferred(model, frames, state, start)
            if len(shapes) == len(state):
                after = shapes_of(model, {**frames, **shapes}, list(dict.fromkeys(state.values())))
                if not (changed := [blob for blob in state if after[state[blob]] != shapes[blob]]):
                    return shapes
                fault = (
                    f"{changed[0]} takes {shapes[changed[0]]}, but {state[changed[0]]} is {after[state[changed[0]]]}"
                )
        except ShapeError as error:
            fault = str(error)
    raise ShapeError(
        f"cannot tell the shape of the state: {fault}. "
        "Check the setting state, or give --size, and declare each shape in its Input layer"
    )


def _inferred(model: Model, frames: Shapes, state: Mapping[str, str], start: Shapes) -> dict[str, Shape]:
    """Each state is as large as the first thing that it is joined to, of those that are computed from the frame."""
    shapes, of_frame = dict(start), model.downstream(frames)
    reach = {blob: model.downstream([blob]) for blob in state if blob not in shapes}
    for layer in model.layers:
        peers = [x for x in layer.bottoms if x in of_frame and not any(x in reached for reached in reach.values())]
        for blob in [blob for blob, reached in reach.items() if peers and not reached.isdisjoint(layer.bottoms)]:
            known = shapes_of(model, {**frames, **shapes}, peers)
            is_joined = layer.type == "Concat"
            channels = _channels_wanted(model, layer.tops[0] if is_joined else blob)
            channels -= sum(known[x][0] for x in peers) if is_joined else 0
            shape = known[peers[0]]
            shapes[blob] = (channels, *shape[1:]) if len(shape) == 3 and channels > 0 else shape
            del reach[blob]
    return shapes


def _channels_wanted(model: Model, blob: str) -> int:
    """By a convolution that reads the blob, or else 0."""
    blobs = {blob}
    for layer in model.layers:
        if not blobs.isdisjoint(layer.bottoms):
            if channels := channels_taken(layer):
                return channels
            if layer.type in ("Split", "Padding"):
                blobs.update(layer.tops)
    return 0
