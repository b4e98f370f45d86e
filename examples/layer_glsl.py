"""A custom layer with a GLSL kernel, median.comp. It needs a Vulkan device, and `glslc` the first time."""

from pathlib import Path

import numpy as np

import ncnnpy
from ncnnpy.custom import In, Kernel, Layer, Out, Tensor

MEDIAN = Kernel(Path(__file__).with_name("median.comp"))


class Median(Layer):
    """A 3x3 median filter on each channel."""

    def lower(self, x: Tensor) -> Tensor:
        source = In(x)
        filtered: Tensor = MEDIAN(source, Out(x.shape), push=(source.w, source.h, source.c, source.cstep))
        return filtered


PARAM = b"""7767517
2 2
Input  noisy  0 1 noisy
Median median 1 1 noisy clean
"""

noisy = np.tile(np.arange(5.0), (1, 3, 1))
noisy[0, 1, 3] = 99

net = ncnnpy.load(PARAM, device="vulkan", custom_layers={"Median": Median})
clean = net.run({"noisy": noisy})["clean"]
print(clean)
