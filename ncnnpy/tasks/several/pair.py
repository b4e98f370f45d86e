"""Recognising a graph that makes one picture out of two, as RIFE, IFRNet and CAIN do, and the sizes that it takes."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass
from typing import NamedTuple

from ncnnpy.errors import ShapeError
from ncnnpy.graph.node import Shape
from ncnnpy.layers.lowering import needed
from ncnnpy.layers.model import Model
from ncnnpy.runtime.feeds import Form
from ncnnpy.runtime.request import Request, lower_request
from ncnnpy.settings.recipes import RGB_UNIT
from ncnnpy.settings.settings import Pixel, Settings, Size
from ncnnpy.tasks.model_runner import ModelRunner
from ncnnpy.tasks.shape_probe import declared_size, endings

PROBE = Size(128, 128)

_TIME_STRIDES = (1, 16, None, 8, 4, 2, 32)
"""The time step is a plane this many times smaller than the frames, or else a single value."""


class Convention(NamedTuple):
    """How a family's own program feeds it. The graph runs with other pixels too, but makes worse frames."""

    name: str
    recipe: Settings = RGB_UNIT
    multiples: tuple[int, ...] = (32, 64, 128, 1)
    """The frames are padded to the first of these that the graph takes."""
    pads_with_edge: bool = False
    """If not, the padding is what the model sees as 0."""
    is_centred: bool = False
    """Whether each frame's own mean colour is taken out, and put back into the result."""


RIFE = Convention("a frame interpolator like RIFE")
IFRNET = Convention("a frame interpolator like IFRNet", dataclasses.replace(RGB_UNIT, mean=(127.5,)))
CAIN = Convention("a frame interpolator like CAIN", pads_with_edge=True, is_centred=True)
UNKNOWN = Convention("a model that makes one picture out of two", multiples=(1, 32, 64, 128), pads_with_edge=True)


@dataclass(frozen=True)
class Pair:
    model: Model
    convention: Convention
    frames: tuple[str, ...]
    """The inputs for the earlier frame and the later one."""
    time: str | None
    time_stride: int | None
    output: str
    _padded: dict[Size, Size | None] = dataclasses.field(default_factory=dict)

    def time_shape(self, size: Size) -> Shape:
        stride = self.time_stride
        return (1, max(size.height // stride, 1), max(size.width // stride, 1)) if stride else (1, 1, 1)

    def padded(self, size: Size) -> Size | None:
        """The size to which frames are padded, or None if the graph is built for another."""
        if size not in self._padded:
            rounded = (Size(*(side + -side % multiple for side in size)) for multiple in self.convention.multiples)
            self._padded[size] = next(filter(self._keeps, dict.fromkeys(rounded)), None)
        return self._padded[size]

    def _keeps(self, size: Size) -> bool:
        shape, wanted = (3, size.height, size.width), (self.output,)
        forms = [Form(blob, shape) for blob in self.frames]
        if self.time:
            forms.append(Form(self.time, self.time_shape(size)))
        try:
            layers = needed(self.model, list(self.model.inputs), wanted)
            return lower_request(layers, Request(tuple(forms), wanted), wanted).outputs[0].shape[1:] == shape
        except ShapeError:
            return False


def built_for(runner: ModelRunner) -> Size | None:
    """The size that the first of the model's pictures declares."""
    return next(filter(None, map(declared_size, runner.net.declared_shapes.values())), None)


def find_pair(runner: ModelRunner) -> Pair | None:
    """Two inputs take colour frames, any third a time step, and the one output has the frames' shape."""
    model, inputs, given = runner.engine.model, runner.net.inputs, runner.settings.given
    if len(inputs) not in (2, 3) or len(runner.outputs) != 1 or given.pixel is Pixel.GRAY:
        return None
    [output], size = runner.outputs, given.size or built_for(runner) or PROBE
    if any(x.on_host for x in model.layers) or any(output not in model.downstream([blob]) for blob in inputs):
        return None
    convention = _convention(model, output)
    times: list[tuple[str | None, int | None]] = [(None, None)]
    if len(inputs) == 3:
        times = [(blob, stride) for blob in reversed(inputs) for stride in _TIME_STRIDES]
    for time, stride in times:
        pair = Pair(model, convention, tuple(blob for blob in inputs if blob != time), time, stride, output)
        if all(runner.usual_pixels[blob] is Pixel.RGB for blob in pair.frames) and pair.padded(size):
            return pair
    return None


def _convention(model: Model, output: str) -> Convention:
    types = {layer.type for layer in model.layers}
    if "ifrnet.Warp" in types:
        return IFRNET
    if "rife.Warp" in types:
        return RIFE
    return CAIN if "Reorg" in types and endings(model, output) == {"PixelShuffle"} else UNKNOWN
