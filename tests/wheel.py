"""Small seeded networks, run by ncnnpy and by the `ncnn` wheel, which is the yardstick."""

import struct
import zlib
from dataclasses import dataclass, field

import ncnn
import numpy as np

import ncnnpy
from ncnnpy.format.param import parse_text
from ncnnpy.format.source import ModelFile
from ncnnpy.layers.base import REGISTRY
from ncnnpy.layers.params import Flag, Float, Floats, Int, Ints, Text

PLAIN_OPTIONS = (
    "use_vulkan_compute",
    "use_fp16_packed",
    "use_fp16_storage",
    "use_fp16_arithmetic",
    "use_bf16_packed",
    "use_bf16_storage",
    "use_packing_layout",
    "use_sgemm_convolution",
    "use_winograd_convolution",
)


def plain_net():
    """An empty net of the wheel's, which runs on one CPU thread in plain fp32."""
    net = ncnn.Net()
    net.opt.num_threads = 1
    for option in PLAIN_OPTIONS:
        setattr(net.opt, option, False)
    return net


def seeded(*labels):
    """A generator that depends only on `labels`."""
    return np.random.default_rng(zlib.crc32(repr(labels).encode()))


def uniform(rng, shape, low=-1.2, high=1.2):
    """Values that fp16 holds exactly, so that every precision sees the same input."""
    return rng.uniform(low, high, shape).astype(np.float16).astype(np.float32)


def draw(kind, rng, **given):
    """Parameters for a layer type: those `given`, and for each other flag or choice that it declares, a random one."""
    values = {}
    for param in REGISTRY[kind].declared():
        if isinstance(param, Flag):
            values[param.name] = bool(rng.integers(2))
        elif isinstance(param, Int) and param.choices is not None:
            values[param.name] = int(rng.choice(list(param.choices)))
    return values | given


def line(kind, bottoms, tops, **params):
    """A line of a .param, from parameters by name. Blob names are separated by spaces."""
    declared = {param.name: param for param in REGISTRY[kind].declared()}
    settings = [_setting(declared[name], value) for name, value in params.items()]
    counts = f"{len(bottoms.split())} {len(tops.split())}"
    return " ".join([kind, f"{kind.lower()}_{tops.split()[0]}", counts, bottoms, tops, *settings])


def _setting(param, value):
    def number(x):
        return f"{float(x):e}" if isinstance(param, (Float, Floats)) else str(int(x))

    if isinstance(param, Text):
        return f'{param.key}="{value}"'
    if isinstance(param, (Ints, Floats)):
        return f"{-23300 - param.key}={','.join([str(len(value)), *map(number, value)])}"
    return f"{param.key}={number(value)}"


@dataclass
class Network:
    """`lines` after an Input for each array in `feed`. Weights are seeded, unless `weights` has them by name."""

    lines: list
    feed: dict
    outputs: tuple = ("out",)
    weights: dict = field(default_factory=dict)

    @property
    def param(self):
        lines = [f"Input {blob} 0 1 {blob}" for blob in self.feed] + list(self.lines)
        blobs = sum(int(text.split()[3]) for text in lines)
        return "\n".join(["7767517", f"{len(lines)} {blobs}", *lines, ""]).encode()

    @property
    def bin(self):
        chunks = []
        for row in parse_text(ModelFile("test", self.param)):
            for weight in REGISTRY[row.type](row).stored():
                values = self.weights.get(weight.name)
                if values is None:
                    values = uniform(seeded(row.name, weight.name), weight.shape, *weight.typical)
                int8 = weight.tagged and np.asarray(values).dtype == np.int8
                data = np.broadcast_to(values, weight.shape).astype("i1" if int8 else weight.dtype).tobytes()
                chunks += [struct.pack("<I", 0x000D4B38 * int8) * weight.tagged, data, bytes(-len(data) % 4)]
        return b"".join(chunks)

    def load(self, device="cpu", precision="fp32"):
        return ncnnpy.load(self.param, self.bin, device=device, precision=precision)

    def expected(self):
        """The wheel's answer."""
        net, weights = plain_net(), self.bin + bytes(4)
        assert net.load_param_mem(self.param.decode()) == 0
        net.load_model_mem(weights)
        results = {}
        with net.create_extractor() as extractor:
            for blob, array in self.feed.items():
                if array.size:
                    dense = np.ascontiguousarray(array)
                    assert extractor.input(blob, ncnn.Mat(dense).clone()) == 0
            for blob in self.outputs:
                status, mat = extractor.extract(blob)
                assert status == 0, f"the wheel fails on {self.lines}"
                results[blob] = np.zeros(0, np.float32) if mat.empty() else np.array(mat)
        return results

    def check(self, target, expected=None):
        """Assert that ncnnpy on `target`, a device and a precision, gives `expected`: by default the wheel's answer."""
        results = self.load(*target).run(self.feed, self.outputs)
        for blob, want in (expected or self.expected()).items():
            assert_close(results[blob], want, target[1], note=f"{blob} of {self.lines}")


def assert_close(got, want, precision="fp32", note=""):
    """Within 0.1% for each value in fp32, and within 1% of the whole in the fp16 precisions."""
    assert got.shape == np.shape(want), note
    if precision == "fp32":
        np.testing.assert_allclose(got, want, rtol=1e-3, atol=1e-3, err_msg=note)
    else:
        assert np.linalg.norm(got - want) <= 1e-2 * max(np.linalg.norm(want), 0.1), note
