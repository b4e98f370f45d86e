"""Small graphs with the form of RIFE, IFRNet and CAIN, and their makers' way of running them, on the wheel."""

import ncnn
import numpy as np

from tests.wheel import Network, plain_net

FADE = [
    "Split times 1 2 in2 t0 t1",
    "BinaryOp rest 1 1 t0 rest 0=7 1=1 2=1.0",
    "BinaryOp early 2 1 in0 rest early 0=2",
    "BinaryOp late 2 1 in1 t1 late 0=2",
    "BinaryOp out 2 1 early late out",
]
MEAN = ["Eltwise out 2 1 in0 in1 out 0=1 -23301=2,0.5,0.5"]
_BLEND = [
    "Interp large 1 1 small field 0=2 1=16.0 2=16.0",
    "Slice parts 1 3 field flow0 flow1 logit -23300=3,2,2,1",
    "Sigmoid mask 1 1 logit mask",
    "Split masks 1 2 mask m0 m1",
    "BinaryOp rest 1 1 m1 rest 0=7 1=1 2=1.0",
    "{warp0}",
    "{warp1}",
    "BinaryOp early 2 1 w0 m0 early 0=2",
    "BinaryOp late 2 1 w1 rest late 0=2",
    "BinaryOp out 2 1 early late out",
]
_FRAMES = ["Split firsts 1 2 in0 a0 a1", "Split seconds 1 2 in1 b0 b1"]
_RIFE_WARPS = {"warp0": "rife.Warp w0 2 1 a1 flow0 w0", "warp1": "rife.Warp w1 2 1 b1 flow1 w1"}
_IFRNET_WARPS = {"warp0": "ifrnet.Warp w0 2 1 flow0 a1 w0", "warp1": "ifrnet.Warp w1 2 1 flow1 b1 w1"}
RIFE = [
    *_FRAMES,
    "Concat all 3 1 a0 b0 in2 all",
    "Interp shrunk 1 1 all shrunk 0=2 1=0.125 2=0.125",
    "Convolution small 1 1 shrunk small 0=5 1=3 3=2 4=1 5=1 6=315",
    *(text.format(**_RIFE_WARPS) for text in _BLEND),
]
IFRNET = [
    *_FRAMES,
    "Concat both 2 1 a0 b0 both",
    "Pooling shrunk 1 1 both shrunk 0=1 1=16 2=16",
    "Concat all 2 1 shrunk in2 all",
    "Convolution small 1 1 all small 0=5 1=3 4=1 5=1 6=315",
    *(text.format(**_IFRNET_WARPS) for text in _BLEND),
]
CAIN = [
    "Reorg a 1 1 in0 a 0=2",
    "Reorg b 1 1 in1 b 0=2",
    "Concat both 2 1 a b both",
    "Convolution mixed 1 1 both mixed 0=12 1=3 4=1 6=2592 9=2 -23310=1,0.2",
    "PixelShuffle out 1 1 mixed out 0=2",
]


def written(folder, lines):
    inputs = ["in0", "in1", "in2"][: 2 + any("in2" in text for text in lines)]
    network = Network(lines, dict.fromkeys(inputs))
    (folder / "pair.param").write_bytes(network.param)
    (folder / "pair.bin").write_bytes(network.bin)
    return folder / "pair.param"


def warped(picture, flow):
    _, height, width = picture.shape
    ys, xs = (np.indices((height, width)) + flow[::-1]).clip(0, np.reshape([height - 1, width - 1], (2, 1, 1)))
    top, left = ys.astype(int), xs.astype(int)
    bottom, right, down, across = np.minimum(top + 1, height - 1), np.minimum(left + 1, width - 1), ys - top, xs - left
    upper, lower = (picture[:, y, left] * (1 - across) + picture[:, y, right] * across for y in (top, bottom))
    return np.ascontiguousarray(upper * (1 - down) + lower * down, np.float32)


def on_the_wheel(param, feed, output="out"):
    layers = []

    class Warp(ncnn.Layer):
        def __init__(self, order):
            super().__init__()
            self.one_blob_only, self.order = False, order
            layers.append(self)

        def forward(self, bottoms, tops, opt):
            made = warped(*[np.array(blob) for blob in bottoms][:: self.order])
            tops[0].clone_from(ncnn.Mat(made), opt.blob_allocator)
            return 0

    with plain_net() as net:
        kind, order = ("ifrnet.Warp", -1) if "ifrnet.Warp" in param.read_text() else ("rife.Warp", 1)
        net.register_custom_layer(kind, lambda: Warp(order), layers.remove)
        assert net.load_param(str(param)) == net.load_model(str(param.with_suffix(".bin"))) == 0
        with net.create_extractor() as extractor:
            for blob, array in feed.items():
                dense = np.ascontiguousarray(array, np.float32)
                extractor.input(blob, ncnn.Mat(dense).clone())
            return np.array(extractor.extract(output)[1])


def as_its_makers_do(param, family, first, second, time=0.5, output="out"):
    height, width, _ = first.shape
    frames = [frame.transpose(2, 0, 1) / 255 for frame in (first, second)]
    centres = [x.mean((1, 2), keepdims=True) if family is CAIN else 0.5 * (family is IFRNET) for x in frames]
    widths, mode = [(0, 0), (0, -height % 32), (0, -width % 32)], "edge" if family is CAIN else "constant"
    feed = {f"in{i}": np.pad(frames[i] - centres[i], widths, mode) for i in (0, 1)}
    if family is not CAIN:
        feed["in2"] = np.full((1, *(n // (16 if family is IFRNET else 1) for n in feed["in0"].shape[1:])), time)
    made = on_the_wheel(param, feed, output)[:, :height, :width] + sum(centres) / 2
    return np.rint(made.transpose(1, 2, 0) * 255).clip(0, 255)
