"""A custom layer built from the engine's primitives. It runs on any device, and fuses with its neighbours."""

from collections.abc import Iterator

import numpy as np

import ncnnpy
from ncnnpy.custom import Fn, Int, Layer, Tensor, Weight


class Snake(Layer):
    """The periodic activation x + sin(alpha x)^2 / alpha, with a learned alpha for each channel."""

    channels = Int(0, least=1)

    def stored(self) -> Iterator[Weight]:
        yield Weight("alpha", (self.channels,))

    def lower(self, x: Tensor) -> Tensor:
        alpha = self.weight("alpha").reshape(-1, 1)
        wave = (x * alpha).apply(Fn.SIN)
        return x + wave * wave / alpha


PARAM = b"""7767517
2 2
Input audio 0 1 audio
Snake snake 1 1 audio shaped 0=2
"""
WEIGHTS = np.array([1.0, 2.0], "<f4").tobytes()

net = ncnnpy.load(PARAM, WEIGHTS, custom_layers={"Snake": Snake})
shaped = net.run({"audio": np.array([[0.0, 1.0, 2.0], [0.0, 1.0, 2.0]])})["shaped"]
print(shaped.round(2))
