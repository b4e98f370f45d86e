"""A program's own layers, and built-in ones run on their own."""

import struct

import ncnn
import numpy as np
import pytest

from ncnnpy import compat
from tests.wheel import assert_close, seeded, uniform

X = uniform(seeded("x"), (2, 3, 4))


def run(layer, text, weights=b"", outputs=("y",), destroyer=None):
    """The answers of a model whose lines after the input are `text`, with `layer` as the type Mine."""
    lines = ["Input in 0 1 x", *text.split("; ")]
    with compat.Net() as net:
        net.register_custom_layer("Mine", layer, destroyer)
        assert net.load_param_mem("\n".join(["7767517", f"{len(lines)} 9", *lines])) == 0
        assert net.load_model_mem(weights) == 0
        extractor = net.create_extractor()
        extractor.input("x", compat.Mat(X))
        return [extractor.extract(blob) for blob in outputs]


def test_parameters_and_weights_arrive_in_order():
    class Affine(compat.Layer):
        def load_param(self, pd):
            self.one_blob_only = True
            self.width, self.gain, self.shifts = pd.get(0, 0), pd.get(9, 1.0), pd.get(1, compat.Mat())
            return 0

        def load_model(self, mb):
            self.scales = mb.load(self.width, 0)
            return 0

        def forward(self, bottom, top, opt):
            top.create_like(bottom)
            top.numpy()[:] = bottom.numpy() * self.scales.numpy() * self.gain + self.shifts.numpy()
            return 0

    scales = struct.pack("<I", 0x01306B47) + np.float16([1, 2, 3, 4]).tobytes()
    text = "Bias before 1 1 x a 0=2; Mine mine 1 1 a b 0=4 1=0.5,0,0,1; Bias after 1 1 b y 0=2"
    destroyed = []
    weights = struct.pack("<2f", 1, 1) + scales + struct.pack("<2f", 7, 7)
    [(code, y)] = run(Affine, text, weights, destroyer=destroyed.append)
    assert code == 0
    assert_close(y.numpy(), (X + 1) * [1, 2, 3, 4] + [0.5, 0, 0, 1] + 7)
    assert [(layer.type, layer.name) for layer in destroyed] == [("Mine", "mine")]


def test_several_blobs():
    class SumAndDifference(compat.Layer):
        def forward(self, bottoms, tops, opt):
            a, b = map(np.array, bottoms)
            tops[0].clone_from(compat.Mat(a + b))
            tops[1] = compat.Mat(a - b)
            return 0

    (_, y), (_, z) = run(SumAndDifference, "ReLU relu 1 1 x a; Mine mine 2 2 x a y z", outputs="yz")
    assert_close(y.numpy(), X + X.clip(0))
    assert_close(z.numpy(), X - X.clip(0))


def test_a_layer_in_place_leaves_the_input_alone():
    class Blank(compat.Layer):
        def __init__(self):
            super().__init__()
            self.one_blob_only = self.support_inplace = True

        def forward_inplace(self, blob, opt):
            blob.fill(3)
            return 0

    [(_, y)] = run(Blank, "Mine mine 1 1 x y")
    assert (y.numpy() == 3).all()
    assert (X != 3).all()


def test_a_layers_code_is_handed_on(capsys):
    class Failing(compat.Layer):
        def forward(self, bottoms, tops, opt):
            return -7

    assert run(Failing, "Mine mine 1 1 x y")[0][0] == -7
    assert "Mine 'mine' returned -7" in capsys.readouterr().err


@pytest.mark.parametrize(("kind", "params"), [("Softmax", {0: 1, 1: 1}), ("ReLU", {0: 0.25})])
def test_create_layer_agrees_with_the_wheel(kind, params):
    results = []
    for module in (compat, ncnn):
        layer, pd, opt, mat = module.create_layer(kind), module.ParamDict(), module.Option(), module.Mat(X).clone()
        for key, value in params.items():
            pd.set(key, value)
        assert layer.load_param(pd) == layer.create_pipeline(opt) == layer.forward_inplace(mat, opt) == 0
        results.append(np.array(mat))
    assert_close(*results)


def test_a_created_layer_takes_weights(capsys):
    layer, pd, top = compat.create_layer("Bias"), compat.ParamDict(), compat.Mat()
    pd.set(0, 2)
    layer.load_param(pd)
    assert layer.forward(compat.Mat(X), top, compat.Option()) == -1
    assert "call load_model first" in capsys.readouterr().err
    assert layer.load_model(compat.ModelBinFromMatArray(compat.Mat(np.float32([1, 2])))) == 0
    assert layer.forward(compat.Mat(X), top, compat.Option()) == 0
    assert_close(top.numpy(), X + np.float32([1, 2])[:, None, None])


def test_an_unknown_type_gives_none(capsys):
    assert compat.create_layer("Sofmax") is None
    assert "'Softmax'" in capsys.readouterr().err
