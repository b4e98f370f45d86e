"""A built-in layer on its own, which runs on the CPU as a model of one layer."""

from __future__ import annotations

from typing import Any

from ncnnpy.arrays import Array
from ncnnpy.compat.layer import Layer, listed
from ncnnpy.compat.mat import hold, unwrap
from ncnnpy.compat.options import Option
from ncnnpy.compat.runs import open_net, run_samples
from ncnnpy.compat.settings import ModelBin, ParamDict, from_param_dict
from ncnnpy.compat.status import OK, failure, note
from ncnnpy.errors import Error, nearest
from ncnnpy.format.binary import LAYER_TYPES
from ncnnpy.format.param import LayerLine, Value
from ncnnpy.layers import base
from ncnnpy.layers.builtin.plumbing import Input
from ncnnpy.layers.model import Model
from ncnnpy.net import Net

_PLACE = "create_layer"


class Builtin(Layer):
    def __init__(self, kind: str) -> None:
        super().__init__()
        self.type = self.name = kind
        least, most = base.arity(base.REGISTRY[kind])
        self.one_blob_only = least == most == 1
        self._fewest_inputs = least
        self._values: dict[int, Value] = {}
        self._arrays: dict[str, Array] = {}
        self._nets: dict[tuple[int, int], Net] = {}
        """By the numbers of inputs and outputs, which only a call of `forward` tells."""

    def load_param(self, pd: ParamDict) -> int:
        self._values, self._arrays, self._nets = from_param_dict(pd), {}, {}
        return OK

    def load_model(self, mb: ModelBin) -> int:
        self._nets = {}
        try:
            weights = self._layer(self._fewest_inputs, 1).stored()
            self._arrays = {weight.name: mb.reader.read(weight, self.type) for weight in weights}
        except Error as error:
            return failure(error)
        return OK

    def forward(self, bottom: Any, top: Any, opt: Option | None = None) -> int:
        bottoms, tops = listed(bottom), listed(top)
        try:
            net = self._net(len(bottoms), len(tops))
            results = run_samples(net, dict(zip(net.inputs, map(unwrap, bottoms), strict=True)), net.outputs)
        except Error as error:
            return failure(error)
        for mat, blob in zip(tops, net.outputs, strict=True):
            held = unwrap(mat)
            if bottom is top and (held.shape, held.dtype) == (results[blob].shape, results[blob].dtype):
                held[...] = results[blob]  # it may be a view of a larger Mat
            else:
                hold(mat, results[blob])
        return OK

    def forward_inplace(self, bottom_top: Any, opt: Option | None = None) -> int:
        return self.forward(bottom_top, bottom_top, opt)

    def _layer(self, inputs: int, outputs: int) -> base.Layer:
        bottoms, tops = tuple(f"in{i}" for i in range(inputs)), tuple(f"out{i}" for i in range(outputs))
        return base.REGISTRY[self.type](LayerLine(_PLACE, self.type, self.name, bottoms, tops, self._values))

    def _net(self, inputs: int, outputs: int) -> Net:
        if (inputs, outputs) not in self._nets:
            layer = self._layer(inputs, outputs)
            if any(weight.name not in self._arrays for weight in layer.stored()):
                raise layer.error("it has weights, so call load_model first")
            layer.arrays = self._arrays
            feeders = [Input(LayerLine(_PLACE, "Input", blob, (), (blob,), {})) for blob in layer.bottoms]
            self._nets[inputs, outputs] = open_net(Model((*feeders, layer)), "cpu", "fp32")
        return self._nets[inputs, outputs]


def layer_to_index(type: str) -> int:  # noqa: A002
    return LAYER_TYPES.index(type) if type in LAYER_TYPES else -1


def type_name(kind: str | int) -> str:
    """The name of a layer type that is given by name or by index. A binary .param has indices for custom types too."""
    if isinstance(kind, str):
        return kind
    return LAYER_TYPES[kind] if 0 <= kind < len(LAYER_TYPES) else f"custom.{kind & 0xFF}"


def create_layer(type: str | int) -> Layer | None:  # noqa: A002
    if (name := type_name(type)) in base.REGISTRY:
        return Builtin(name)
    note(f"there is no layer type {type!r}. The nearest: {nearest(name, base.REGISTRY, 3)}")
    return None
