"""A model: its layers, checked against each other, with their weights."""

from __future__ import annotations

import math
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, TypeAlias

from ncnnpy.errors import InputError, ModelError, nearest
from ncnnpy.format.binary import is_binary, parse_binary
from ncnnpy.format.locate import find_param
from ncnnpy.format.param import LayerLine, parse_text
from ncnnpy.format.source import MAX_BYTES, ModelFile
from ncnnpy.format.weights import BinReader, SeededReader, SeededWeights
from ncnnpy.graph.build import MAX_ELEMENTS
from ncnnpy.layers.base import REGISTRY, Layer
from ncnnpy.layers.builtin.plumbing import Input

File: TypeAlias = "str | os.PathLike[str] | bytes"

_LEFTOVER_PREFIXES = ("torch.", "F.", "pnnx.", "nn.", "Tensor.", "aten::", "prim::")


def channels_taken(layer: Layer) -> int | None:
    """The input channels that a plain convolution has stored weights for."""
    if layer.type != "Convolution" or not (weights := next(iter(layer.stored()), None)):
        return None
    each = math.prod(layer.params[key] for key in ("num_output", "kernel_h", "kernel_w"))
    return int(math.prod(weights.shape) // each)


@dataclass(frozen=True, eq=False)
class Model:
    layers: tuple[Layer, ...]

    @cached_property
    def producers(self) -> dict[str, Layer]:
        """The layer that writes each blob."""
        return {top: layer for layer in self.layers for top in layer.tops}

    @cached_property
    def inputs(self) -> dict[str, tuple[int, ...] | None]:
        """The declared shape of each input blob."""
        declared = {top: layer.shape for layer in self.layers if isinstance(layer, Input) for top in layer.tops}
        return {blob: shape and self._in_order(blob, shape) for blob, shape in declared.items()}

    def _in_order(self, blob: str, shape: tuple[int, ...]) -> tuple[int, ...]:
        """Old converters wrote the channels where the width is now. The first convolution's weights show it."""
        reader = next((layer for layer in self.layers if blob in layer.bottoms), None)
        is_old = len(shape) == 3 and reader and shape[0] != shape[2] == channels_taken(reader)
        return shape[::-1] if is_old else shape

    @cached_property
    def outputs(self) -> tuple[str, ...]:
        """The blobs that no layer reads."""
        read = {bottom for layer in self.layers for bottom in layer.bottoms}
        return tuple(blob for blob in self.producers if blob not in read)

    def blob(self, name: Any, role: str) -> str:
        """A blob's name, checked. Those of a binary .param are numbers."""
        blob = str(name)
        if blob in self.producers:
            return blob
        if layer := next((layer for layer in self.layers if layer.name == blob and layer.tops), None):
            raise InputError(f"{role} {blob!r} is the name of a layer; its blob is {layer.tops[0]!r}")
        usual = nearest(blob, self.inputs if role == "input" else self.outputs)
        raise InputError(
            f"there is no blob {blob!r}. The model's {role}s: {usual}. "
            f"The nearest of all its blobs: {nearest(blob, self.producers, 3)}"
        )

    def downstream(self, blobs: Iterable[str]) -> set[str]:
        """`blobs` and all that is computed from them."""
        reached = set(blobs)
        for layer in self.layers:
            if not reached.isdisjoint(layer.bottoms):
                reached.update(layer.tops)
        return reached


def read_layers(param: File, types: Mapping[str, type[Layer]] = REGISTRY) -> tuple[Layer, ...]:
    """The layers of a .param, without their weights."""
    source = ModelFile.read(param, ".param")
    lines = parse_binary(source) if is_binary(source) else parse_text(source)
    _check_types(source, lines, types)
    _check_blobs(lines)
    layers = tuple(types[line.type](line) for line in lines)
    for layer in layers:
        for weight in layer.stored():
            if min(weight.shape) < 1 or math.prod(weight.shape) > MAX_ELEMENTS:
                raise layer.error(f"its parameters give its {weight.name} the shape {weight.shape}")
    return layers


def read_model(param: File, weights: File | SeededWeights | None, types: Mapping[str, type[Layer]] = REGISTRY) -> Model:
    # Beside a file of weights, a file is the .param whatever its name.
    if isinstance(param, (str, os.PathLike)) and (weights is None or not os.path.isfile(param)):  # noqa: PTH113
        param = find_param(param)
    layers = read_layers(param, types)
    wanted = [(layer, weight) for layer in layers for weight in layer.stored()]
    if weights is None and not wanted:
        return Model(layers)
    if isinstance(weights, SeededWeights):
        if (size := 4 * sum(math.prod(weight.shape) for _, weight in wanted)) > MAX_BYTES[".bin"]:
            raise ModelError(f"the layers declare {size:,} bytes of weights, more than a .bin may have")
        reader: BinReader | SeededReader = SeededReader(weights)
    else:
        reader = BinReader(ModelFile.read(weights_beside(param) if weights is None else weights, ".bin"))
    for layer, weight in wanted:
        try:
            layer.arrays[weight.name] = reader.read(weight, layer.name)
        except MemoryError:
            raise layer.error(f"its {weight.name} of shape {weight.shape} does not fit in memory") from None
    reader.finish()
    return Model(layers)


def weights_beside(param: File) -> Path:
    if not isinstance(param, (str, os.PathLike)):
        raise ModelError("a model given as bytes needs its weights too")
    path = Path(param)
    return (path.with_suffix("") if path.name.lower().endswith(".param.bin") else path).with_suffix(".bin")


def _check_types(source: ModelFile, lines: Sequence[LayerLine], types: Mapping[str, type[Layer]]) -> None:
    unknown = list(dict.fromkeys(line.type for line in lines if line.type not in types))
    if not unknown:
        return
    message = f"{source.name} has layer types that ncnn does not define: {', '.join(map(repr, unknown))}."
    if any(name.startswith(_LEFTOVER_PREFIXES) for name in unknown):
        message += (
            " Types named torch.*, F.* or pnnx.* are operations that the converter could not translate: convert"
            " again with a newer pnnx and an `inputshape`, or replace them in the PyTorch model. If this is the"
            " .pnnx.param, use the .ncnn.param beside it."
        )
    else:
        message += " A program can supply them with the argument `custom_layers` of `ncnnpy.load`."
    raise ModelError(message)


def _check_blobs(lines: Sequence[LayerLine]) -> None:
    written: set[str] = set()
    for line in lines:
        if missing := [blob for blob in line.bottoms if blob not in written]:
            raise ModelError(
                f"{line.place}: layer {line.name!r} reads blob {missing[0]!r}, which no earlier layer writes"
            )
        for blob in line.tops:
            if blob in written:
                raise ModelError(f"{line.place}: layer {line.name!r} writes blob {blob!r}, which is written already")
            written.add(blob)
