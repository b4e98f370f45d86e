"""Custom layers in Python: lowered ones, and those that run on the host."""

import numpy as np
import pytest

import ncnnpy
from ncnnpy.custom import Float, Fn, HostLayer, Int, Layer, Weight
from tests.gpu.kernels.user.models import param, run
from tests.wheel import assert_close, seeded, uniform

X = uniform(seeded("custom"), (4, 3, 5))


class Wave(Layer):
    channels = Int(0, least=1)
    gain = Float(1, 1.0)

    def stored(self):
        yield Weight("phase", (self.channels,))

    def lower(self, x):
        return (x + self.weight("phase").reshape(-1, 1, 1)).apply(Fn.SIN) * self.gain


def load(*lines, weights=None, device="cpu", precision="fp32", **layers):
    return ncnnpy.load(param("Input x 0 1 x", *lines), weights, device, precision, custom_layers=layers)


def test_a_lowered_layer_reads_its_weights_in_turn_and_is_fused(target):
    phase, bias = np.float32([[0, 1, 2, 3], [4, 5, 6, 7]])
    lines = "Wave wave 1 1 x y 0=4 1=2.5", "Bias bias 1 1 y out 0=4"
    net = load(*lines, weights=phase.tobytes() + bias.tobytes(), device=target[0], precision=target[1], Wave=Wave)
    assert_close(net.run({"x": X})["out"], 2.5 * np.sin(X + phase[:, None, None]) + bias[:, None, None], target[1])
    plan = net.plan({"x": X})
    assert plan.host_layers == ()
    assert plan.dispatches <= 1


def test_a_function_runs_between_two_parts_of_the_model(exact_target):
    lines = "AbsVal abs 1 1 x y", "Large large 1 2 y z count", "TanH tanh 1 1 z out"
    net = load(*lines, device=exact_target[0], Large=lambda y: (y[y > 1], (y > 1).sum()))
    for x in (X, 2 * X):
        result, large = net.run({"x": x}), np.abs(x)[np.abs(x) > 1]
        assert_close(result["out"], np.tanh(large))
        assert result["count"].tolist() == [len(large)]
    assert net.plan({"x": X}).host_layers == ("large",)


def test_a_host_layer_has_parameters_and_may_work_in_place():
    class Shift(HostLayer):
        by = Float(0)

        def compute(self, x):
            x += self.by
            return x

    result = load("Shift shift 1 1 x out 0=2.0", Shift=Shift).run({"x": X}, ["x", "out"])
    np.testing.assert_array_equal(result["out"], X + 2)
    np.testing.assert_array_equal(result["x"], X)


def test_a_built_in_layer_is_replaced_in_that_net_alone():
    replaced, usual = load("ReLU relu 1 1 x out", ReLU=np.negative), load("ReLU relu 1 1 x out")
    np.testing.assert_array_equal(replaced.run({"x": X})["out"], -X)
    np.testing.assert_array_equal(usual.run({"x": X})["out"], np.maximum(X, 0))


def test_one_class_serves_two_types():
    net = load("A a 1 1 x y 0=4", "B b 1 1 y out 0=4", weights=bytes(32), A=Wave, B=Wave)
    assert [(layer.type, isinstance(layer, Wave)) for layer in net.layers[1:]] == [("A", True), ("B", True)]


@pytest.mark.parametrize(
    ("layers", "message"),
    [
        ({}, "'Mine'.*custom_layers"),
        ({"Mine": 3}, "'Mine' must be a subclass"),
        ({"Mine": dict}, "'Mine' must be a subclass"),
        ({"Mine": Layer}, "must define the method `lower`"),
        ({"Mine": HostLayer}, "must define the method `compute`"),
        ({"Mine": Wave}, "channels .* must be at least 1"),
        ({"Mine": lambda a, b: a}, "Mine 'mine': its function cannot take 1 input"),
        ({"Mine": lambda x: None}, "Mine 'mine': it must return a NumPy array .* not NoneType"),
        ({"Mine": lambda x: x * 1j}, "not complex64"),
        ({"Mine": lambda x: x[None, None]}, "1 to 4 axes"),
        ({"Mine": lambda x: ()}, "0 outputs, not 1"),
    ],
)
def test_bad_layers_are_refused(layers, message):
    with pytest.raises(ncnnpy.Error, match=message):
        load("Mine mine 1 1 x out", **layers).run({"x": X})


def test_a_lowering_must_return_tensors():
    with pytest.raises(ncnnpy.ModelError, match="must return a Tensor for each output, not ndarray"):
        run(lambda x: np.zeros(3), X, device="cpu")


def test_the_layers_must_be_a_mapping():
    with pytest.raises(ncnnpy.InputError, match="custom_layers must map"):
        ncnnpy.load(param("Input x 0 1 x"), custom_layers=[Wave])
