"""Small networks that several tests of the Vulkan back end share."""

import numpy as np

from ncnnpy.runtime.feeds import AsPixels, Pixels
from tests.graph.random_graphs import Sketch
from tests.wheel import Network, line


def branches(channels=6, size=(9, 7)):
    """Convolutions of each kind, with a join, and channel counts that leave lanes of padding."""
    s = Sketch("branches")
    stem = s.conv(s.input(3, *size), channels, 3, bias_term=True, activation_type=1)
    joined = s.concat(s.conv(stem, channels, 3, group=channels), s.conv(stem, 5))
    s.add("Softmax", s.conv(joined, 10, 3, 2), axis=0, fixbug0=True)
    return s.network()


def every_shader():
    s = Sketch("every shader")
    x = s.conv(s.conv(s.input(8, 6, 6), 8, 3, group=8), 16, 3)
    x = s.add("Interp", x, shape=(16, 12, 12), resize_type=2, height_scale=2, width_scale=2)
    x = s.add("Padding", x, shape=(16, 12, 14), left=1, right=1, pad_type=2)
    x = s.add("Softmax", s.add("Reshape", x, shape=(16, 168), w=168, h=16), axis=1, fixbug0=True)
    x = s.add("MatMul", s.add("CumulativeSum", x, axis=1), x, shape=(16, 16), transB=True)
    s.add("RNN", x, shape=(16, 4), num_output=4, weight_data_size=64)
    return s.network()


def dense_layer(inputs, outputs):
    s = Sketch("dense")
    s.add("InnerProduct", s.input(inputs), num_output=outputs, bias_term=True, weight_data_size=inputs * outputs)
    return s.network()


def filters():
    s = Sketch("filters")
    s.conv(s.input(8, 5, 6), 8, 3)
    return s.network()


def heads(length=20, depth=16):
    s = Sketch("heads")
    s.add("SDPA", *(s.input(2, length, depth) for _ in "qkv"))
    return s.network()


def pictures():
    """Bytes in and bytes out, in a number that is no multiple of four."""
    feed = {"in": Pixels(np.zeros((5, 7, 3), np.uint8), (0.0,), (1 / 255,), reverse=True)}
    lines = [line("Convolution", "in", "out", num_output=3, kernel_w=1, weight_data_size=9)]
    return Network(lines, feed, (AsPixels("out"), "out"))


def attention():
    s = Sketch("attention")
    x = s.add("MultiHeadAttention", s.input(10, 16), embed_dim=16, num_heads=2, weight_data_size=256)
    s.add("LSTM", x, shape=(10, 12), num_output=6, weight_data_size=2 * 4 * 6 * 16, direction=2)
    return s.network()


def long_rows():
    """Rows that are too long for one workgroup."""
    s = Sketch("long rows")
    x = s.add("InstanceNorm", s.input(2, 150, 130), channels=2, affine=False)
    s.add("Pooling", x, shape=(2,), global_pooling=True)
    return s.network(x)
