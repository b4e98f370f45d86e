"""Seeded networks of mixed layers, with branches, views and several outputs."""

import math
from collections import Counter
from itertools import permutations
from typing import NamedTuple

import numpy as np

from tests.wheel import Network, line, seeded, uniform

CHANNELS = (1, 3, 4, 6, 8, 8, 12, 16, 16, 24)
MOST_VALUES = 3000


class Blob(NamedTuple):
    name: str
    shape: tuple


class Sketch:
    """A network under construction, in which a blob may have many readers."""

    def __init__(self, *labels):
        self.rng = seeded("sketch", *labels)
        self.feed, self.layers, self.blobs = {}, [], []

    def pick(self, *options):
        return options[self.rng.integers(len(options))]

    def between(self, least, most):
        return int(self.rng.integers(least, most + 1))

    def input(self, *shape):
        self.feed[name := f"in{len(self.feed)}"] = uniform(self.rng, shape)
        self.blobs.append(Blob(name, shape))
        return self.blobs[-1]

    def add_several(self, kind, bottoms, shapes, **params):
        tops = [Blob(f"b{len(self.blobs) + i}", tuple(shape)) for i, shape in enumerate(shapes)]
        self.layers.append((kind, [x.name for x in bottoms], [x.name for x in tops], params))
        self.blobs += tops
        return tops

    def add(self, kind, *bottoms, shape=None, **params):
        return self.add_several(kind, bottoms, [shape or bottoms[0].shape], **params)[0]

    def conv(self, x, outputs, kernel=1, stride=1, dilation=1, pad=None, group=1, **params):
        reach = (kernel - 1) * dilation
        pad = reach // 2 if pad is None else pad
        shape = (outputs, *((n + 2 * pad - reach - 1) // stride + 1 for n in x.shape[1:]))
        params |= {"kernel_w": kernel, "stride_w": stride, "dilation_w": dilation, "pad_left": pad}
        params |= {"num_output": outputs, "weight_data_size": outputs * x.shape[0] // group * kernel**2}
        if group > 1:
            return self.add("ConvolutionDepthWise", x, shape=shape, group=group, **params)
        return self.add("Convolution", x, shape=shape, **params)

    def concat(self, *parts, axis=0):
        shape = resized(parts[0].shape, axis, sum(x.shape[axis] for x in parts))
        return self.add("Concat", *parts, shape=shape, axis=axis)

    def slice(self, x, *lengths, axis=0):
        return self.add_several("Slice", [x], [resized(x.shape, axis, n) for n in lengths], slices=lengths, axis=axis)

    def network(self, *also):
        """Its outputs are the blobs that nothing reads, and `also`. ncnn wants a Split for a blob with many readers."""
        readers = Counter(name for _, bottoms, _, _ in self.layers for name in bottoms)
        outputs = [x.name for x in self.blobs if x in also or not readers[x.name]]
        readers.update(outputs)
        copies = {name: [f"{name}_{i}" for i in range(count)] for name, count in readers.items() if count > 1}
        splits = {name: [line("Split", name, " ".join(names))] for name, names in copies.items()}

        def take(name):
            return copies[name].pop() if name in copies else name

        lines = [text for name in self.feed for text in splits.get(name, [])]
        for kind, bottoms, tops, params in self.layers:
            lines.append(line(kind, " ".join(map(take, bottoms)), " ".join(tops), **params))
            lines += [text for name in tops for text in splits.get(name, [])]
        return Network(lines, self.feed, tuple(map(take, outputs)))


def resized(shape, axis, length):
    return (*shape[:axis], length, *shape[axis + 1 :])


def divisors(n):
    return [d for d in range(1, n + 1) if n % d == 0]


def some_axis(s, x):
    return s.pick(0, s.between(0, len(x.shape) - 1))


def convolution(s, x):
    group = s.pick(1, 1, x.shape[0], s.pick(*divisors(x.shape[0])))
    outputs = s.pick(*CHANNELS) if group == 1 else group * s.pick(1, 1, 2)
    extras = {"bias_term": s.pick(0, 1), "activation_type": s.pick(0, 0, 1, 4)}
    dilation = s.pick(1, 1, min(2, *x.shape[1:]))  # the wheel crashes on a side that is shorter than the dilation
    return s.conv(x, outputs, s.pick(1, 1, 3), s.pick(1, 1, 2), dilation, group=group, **extras)


def conv_with_scales(s, x):
    x = s.conv(x, s.pick(*CHANNELS), s.pick(1, 3), bias_term=s.pick(0, 1))
    for _ in range(s.between(1, 3)):
        x = scale(s, x)


def deconvolution(s, x):
    (c, h, w), outputs, kernel = x.shape, s.pick(2, 4, 8), s.pick(2, 3)
    params = {"num_output": outputs, "kernel_w": kernel, "weight_data_size": outputs * c * kernel**2}
    s.add("Deconvolution", x, shape=(outputs, 2 * h + kernel - 2, 2 * w + kernel - 2), stride_w=2, **params)


def pooling(s, x):
    stride, mean = s.pick(1, 2), s.pick(0, 1)
    shape = (x.shape[0], *((n - 1) // stride + 1 for n in x.shape[1:]))
    params = {"kernel_w": 3, "stride_w": stride, "pad_left": 1, "avgpool_count_include_pad": s.pick(0, 1)}
    s.add("Pooling", x, shape=shape, pooling_type=mean, pad_mode=1, **params)


def squeeze_and_excite(s, x):
    pooled = s.add("Pooling", x, shape=x.shape[:1], pooling_type=s.pick(0, 1), global_pooling=True)
    gated = s.add("BinaryOp", x, s.add("Sigmoid", pooled), op_type=2)
    if s.pick(0, 1):
        convolution(s, gated)


def padding(s, x):
    c, h, w = x.shape
    top, bottom, left, right = (s.between(0, min(2, h - 1, w - 1)) for _ in range(4))
    params = {"pad_type": s.pick(0, 0, 0, 1, 2), "value": s.pick(0, 0, 0.5)}
    shape = (c, h + top + bottom, w + left + right)
    x = s.add("Padding", x, shape=shape, top=top, bottom=bottom, left=left, right=right, **params)
    if s.pick(0, 1):
        convolution(s, x)


def shuffle(s, x):
    s.add("ShuffleChannel", x, group=s.pick(*divisors(x.shape[0])), reverse=s.pick(0, 1))


def shuffle_unit(s, x):
    kept, changed = s.slice(s.conv(x, 2 * (half := s.pick(3, 4, 8))), half, half)
    s.add("ShuffleChannel", s.concat(kept, s.conv(changed, half)), group=2)


def dense_block(s, x):
    parts = [s.conv(x, s.pick(4, 8))]
    for _ in range(s.between(2, 3)):
        parts.append(s.conv(s.concat(*parts) if parts[1:] else parts[0], s.pick(3, 8, 8)))


def upsample(s, x):
    c, h, w = x.shape
    if c % 4 == 0 and s.pick(0, 1):
        s.add("PixelShuffle", x, shape=(c // 4, 2 * h, 2 * w), upscale_factor=2, mode=s.pick(0, 1))
    elif min(h, w) > 1:
        s.add("Interp", x, shape=(c, 2 * h, 2 * w), resize_type=s.pick(1, 2), height_scale=2, width_scale=2)


def instance_norm(s, x):
    s.add("InstanceNorm", x, channels=x.shape[0], eps=0.05, affine=s.pick(0, 1))


def scale(s, x):
    channels = x.shape[0]
    kind, params = s.pick(
        ("BatchNorm", {"channels": channels, "eps": 0.01}),
        ("Scale", {"scale_data_size": channels, "bias_term": s.pick(0, 1)}),
        ("BinaryOp", {"op_type": s.pick(0, 1, 2, 7), "with_scalar": True, "b": 0.75}),
    )
    return s.add(kind, x, **params)


def activation(s, x):
    for _ in range(s.pick(1, 1, 2, 7)):
        x = s.add(s.pick("ReLU", "Sigmoid", "TanH", "Swish", "HardSwish", "AbsVal", "Mish", "Noop"), x)


def binary(s, x):
    alike = [y for y in s.blobs if len(y.shape) == len(x.shape)]
    fitting = [y for y in alike if all(a == b or b == 1 for a, b in zip(x.shape, y.shape, strict=True))]
    s.add("BinaryOp", *s.pick(*permutations([x, s.pick(*fitting)])), shape=x.shape, op_type=s.pick(0, 1, 2, 4, 5))


def with_constant(s, x):
    shape = tuple(s.pick(1, n) for n in x.shape)
    constant = s.add("MemoryData", shape=shape, **named_lengths(shape))
    s.add("BinaryOp", x, s.add("TanH", constant) if s.pick(0, 1) else constant, op_type=s.pick(0, 2))


def residuals(s, x):
    others = [s.pick(*[y for y in s.blobs if y.shape == x.shape]) for _ in range(s.between(1, 6))]
    s.add("Eltwise", x, *others, op_type=s.pick(1, 2))


def reduction(s, x):
    axis = s.between(0, len(x.shape) - 1)
    params = {"operation": s.pick(3, 4), "reduce_all": False, "axes": [axis], "keepdims": True, "fixbug0": True}
    s.add("BinaryOp", x, s.add("Reduction", x, shape=resized(x.shape, axis, 1), **params), op_type=1)


def normalize(s, x):
    if s.pick(0, 1):
        s.add("Softmax", x, axis=s.between(0, len(x.shape) - 1), fixbug0=True)
    else:
        s.add("LayerNorm", x, affine_size=x.shape[-1], eps=0.05, affine=True)


def product(s, x):
    if len(x.shape) > 1:
        s.add("MatMul", s.add("TanH", x), x, shape=(*x.shape[:-1], x.shape[-2]), transB=True)
    else:
        s.add("InnerProduct", x, shape=(10,), num_output=10, bias_term=True, weight_data_size=10 * x.shape[0])


def concat(s, x):
    axis = some_axis(s, x)
    fitting = [y for y in s.blobs if y.shape[axis:] and resized(y.shape, axis, 0) == resized(x.shape, axis, 0)]
    parts = [x, *(s.pick(*fitting) for _ in range(s.between(1, 3)))]
    s.concat(*(parts[i] for i in s.rng.permutation(len(parts))), axis=axis)


def slices(s, x):
    if (length := x.shape[axis := some_axis(s, x)]) > 1:
        cut = s.pick(length // 2, s.between(1, length - 1))
        first, second = s.slice(x, cut, length - cut, axis=axis)
        if s.pick(0, 1):
            s.concat(first, second, s.add("ReLU", second), axis=axis)


def crop(s, x):
    length = x.shape[axis := some_axis(s, x)]
    start = s.between(0, length // 2)
    end = s.between(start + 1, length)
    s.add("Crop", x, shape=resized(x.shape, axis, end - start), starts=[start], ends=[end], axes=[axis])


def permute(s, x):
    orders = list(permutations(x.shape))
    number = s.between(0, len(orders) - 1)
    s.add("Permute", x, shape=orders[number], order_type=number)


def flip_or_tile(s, x):
    axis = some_axis(s, x)
    if s.pick(0, 1):
        s.add("Flip", x, axes=[axis])
    else:
        s.add("Tile", x, shape=resized(x.shape, axis, 2 * x.shape[axis]), axis=axis, tiles=2)


def named_lengths(shape):
    return dict(zip(("w", "hw", "chw", "cdhw")[len(shape) - 1], shape, strict=True))


def reshape(s, x):
    first, *rest = x.shape
    outer, any_outer = s.pick(*divisors(first)), s.pick(*divisors(size := math.prod(x.shape)))
    middle = s.pick(*divisors(size // any_outer))
    shapes = [(outer, first // outer, *rest), (first, size // first), (any_outer, middle, size // any_outer // middle)]
    shape = s.pick(*[shape for shape in shapes if len(shape) <= 4], *[(size,)] * s.pick(0, 1))
    s.add("Reshape", x, shape=shape, **named_lengths(shape))


ANY_RANK = [scale, activation, binary, with_constant, residuals, reduction, normalize, product, flip_or_tile]
ANY_RANK += [concat, slices, crop, permute, reshape] * 2
PICTURES = [convolution, conv_with_scales, padding] * 2
PICTURES += [deconvolution, pooling, squeeze_and_excite, shuffle, shuffle_unit, dense_block, upsample, instance_norm]


def random_network(seed, steps=10):
    s = Sketch(seed)
    size = s.between(2, 7), s.between(2, 7)
    for _ in range(s.pick(1, 1, 2)):
        s.input(s.pick(*CHANNELS), *size)
    for _ in range(steps):
        small = [x for x in s.blobs if math.prod(x.shape) <= MOST_VALUES and max(x.shape) <= 200]
        x = s.pick(small[-1], small[-1], s.pick(*small))
        s.pick(*ANY_RANK, *PICTURES * (len(x.shape) == 3))(s, x)
    return s.network(*(s.pick(*s.blobs) for _ in range(s.between(0, 2))))


def other_feeds(network, count):
    """The network's own feed, and more of its shapes."""
    rng = seeded("feeds", count)
    more = [{blob: uniform(rng, np.shape(x)) for blob, x in network.feed.items()} for _ in range(count - 1)]
    return [network.feed, *more]
