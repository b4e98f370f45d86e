"""The activation that a convolution or an inner product applies to its own result."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from ncnnpy.graph.expr import Fn
from ncnnpy.graph.tensor import Tensor
from ncnnpy.layers.base import Layer
from ncnnpy.layers.params import Floats, Int


class Activation(NamedTuple):
    name: str
    arity: int
    """How many of `activation_params` the function takes after its input."""
    function: Callable[..., Tensor]


ACTIVATIONS = {
    0: Activation("identity", 0, lambda x: x),
    1: Activation("ReLU", 0, lambda x: x.apply(Fn.RELU)),
    2: Activation("leaky ReLU", 1, lambda x, slope: x.apply(Fn.LEAKY_RELU, slope)),
    3: Activation("clip", 2, lambda x, low, high: x.apply(Fn.CLAMP, low, high)),
    4: Activation("sigmoid", 0, lambda x: x.apply(Fn.SIGMOID)),
    5: Activation("mish", 0, lambda x: x * x.apply(Fn.SOFTPLUS).apply(Fn.TANH)),
    6: Activation("hard swish", 2, lambda x, alpha, beta: x * x.apply(Fn.HARD_SIGMOID, alpha, beta)),
}


class FusedActivation(Layer):
    """The base of layers that end in an activation. One that overrides `check` calls this class's too."""

    activation_type = Int(9, choices=ACTIVATIONS)
    activation_params = Floats(10)

    def check(self) -> None:
        name, arity, _ = ACTIVATIONS[self.activation_type]
        if len(self.activation_params) < arity:
            raise self.error(f"its {name} needs {arity} activation_params, not {len(self.activation_params)}")

    def activate(self, x: Tensor) -> Tensor:
        _, arity, function = ACTIVATIONS[self.activation_type]
        return function(x, *self.activation_params[:arity])
