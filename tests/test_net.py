"""The public contract of `load`, `run`, `run_batch` and `plan`."""

import gc
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

import ncnnpy
import ncnnpy.net
from ncnnpy.runtime import choice
from ncnnpy.runtime.feeds import AsPixels, Pixels
from tests.gpu import networks
from tests.gpu.child import output_of
from tests.wheel import Network, assert_close, line, seeded, uniform

X = seeded("x").integers(-9, 10, (3, 4, 5)).astype(np.float32)
CHAIN = Network(
    [
        line("BinaryOp", "in", "doubled", op_type=2, with_scalar=True, b=2),
        line("BinaryOp", "doubled", "out", with_scalar=True, b=1),
    ],
    {"in": X},
)
COPY = Network([line("Noop", "in", "out")], {"in": X})
CONVOLUTION = Network([line("Convolution", "in", "out", num_output=4, kernel_w=3, weight_data_size=108)], {"in": X})


@pytest.fixture
def net(exact_target):
    return CHAIN.load(*exact_target)


def linked(net, network):
    return net._engine.segment(network.feed, network.outputs).program.linked


def test_a_net_describes_its_model(net):
    assert (net.inputs, net.outputs, net.precision) == (["in"], ["out"], "fp32")
    last = net.layers[-1]
    assert (last.type, last.name, last.bottoms, last.tops) == ("BinaryOp", "binaryop_out", ("doubled",), ("out",))
    assert last.params == {"op_type": 0, "with_scalar": True, "b": 1}


def test_a_plan_describes_its_cost():
    plan = CONVOLUTION.load("vulkan").plan({"in": X})
    assert plan.host_layers == ()
    assert plan.dispatches >= 1
    assert plan.device_bytes >= 108 * 4


def test_any_blob_can_be_asked_for(net):
    results = net.run({"in": X}, ["out", "in", "doubled"])
    assert list(results) == ["out", "in", "doubled"]
    np.testing.assert_equal(results, {"out": 2 * X + 1, "in": X, "doubled": 2 * X})
    assert list(net.run({"in": X}, "doubled")) == ["doubled"]
    assert net.run({"in": X}, []) == {}


def test_any_blob_can_be_fed(net):
    np.testing.assert_equal(net.run({"doubled": X}), {"out": X + 1})
    np.testing.assert_equal(net.run({"in": 5 * X, "doubled": X}), {"out": X + 1})


@pytest.mark.parametrize("dtype", ["f2", "f8", ">f4", "i1", "u1", "u2", "i4", "i8", "?"])
def test_any_real_dtype(net, dtype):
    x = np.abs(X).astype(dtype)
    result = net.run({"in": x})["out"]
    assert result.dtype == np.float32
    np.testing.assert_array_equal(result, 2.0 * x + 1)


@pytest.mark.parametrize(
    "x", [X[::-1, :, ::2], np.asfortranarray(X), X.T, np.broadcast_to(X[0], X.shape), X.tolist(), 7], ids=range(6)
)
def test_any_strides_and_plain_numbers(net, x):
    np.testing.assert_array_equal(net.run({"in": x})["out"], 2 * np.atleast_1d(x) + 1.0)


def test_a_large_input_with_strides_and_another_dtype(net):
    x = seeded("large").integers(-9, 10, (1001, 3, 601))[::-1, :, ::2]
    np.testing.assert_array_equal(net.run({"in": x})["out"], 2 * x + 1)


def test_a_leading_one_is_dropped_only_if_it_must_be():
    assert_close(CONVOLUTION.load().run({"in": X[None]})["out"], CONVOLUTION.expected()["out"])
    assert CHAIN.load().run({"in": X[None]})["out"].shape == (1, 3, 4, 5)
    assert CHAIN.load().run({"in": X[None, None]})["out"].shape == (1, 3, 4, 5)
    with pytest.raises(ncnnpy.ShapeError, match="at most 4 axes"):
        CHAIN.load().run({"in": np.ones((2, 1, 3, 4, 5))})


@pytest.mark.parametrize("size", [60, 1 << 17], ids=["copied", "lent"])
def test_results_outlive_later_runs_and_the_net(exact_target, size):
    """Only a view of each is kept, and more of them than a plan will lend."""
    net = CHAIN.load(*exact_target)
    kept = [net.run({"in": np.full(size, i)})["out"][1::2] for i in range(10)]
    del kept[0], kept[1]
    kept += [net.run({"in": np.full(size, i)})["out"][1::2] for i in range(10, 13)]
    del net
    gc.collect()
    assert [set(result.tolist()) for result in kept] == [{2 * i + 1} for i in (1, *range(3, 13))]


def test_results_share_no_memory_with_the_feed_the_weights_or_each_other(exact_target):
    lines = [line("Split", "in", "a b"), line("MemoryData", "", "c", w=4)]
    net, x = Network(lines, {"in": X}).load(*exact_target), X.copy()
    before = {blob: array.copy() for blob, array in net.run({"in": x}).items()}
    for blob, array in net.run({"in": x}).items():
        np.testing.assert_array_equal(array, before[blob])
        array[...] = 99
    np.testing.assert_equal(net.run({"in": x}), before)


def test_threads_get_their_own_results(net):
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda i: net.run({"in": X + i})["out"], range(40)))
    np.testing.assert_array_equal(results, [2 * (X + i) + 1 for i in range(40)])


def test_a_batch_of_mixed_shapes_keeps_its_order(exact_target):
    feeds = [{"in": uniform(seeded(i), (3, side, 6))} for i, side in enumerate([5, 7, 5, 5, 7, 6])]
    net = CONVOLUTION.load(*exact_target)
    for feed, result in zip(feeds, net.run_batch(iter(feeds)), strict=True):
        assert_close(result["out"], replace(CONVOLUTION, feed=feed).expected()["out"])
    assert net.run_batch([]) == []


def test_a_batch_shares_its_dispatches():
    net = CONVOLUTION.load("vulkan")
    net.run_batch([{"in": X}] * 5)
    ((request, plan),) = net._engine.planner.segments.items()
    assert request.batch == 5
    assert plan.program.dispatches == net.plan({"in": X}).dispatches


def test_a_new_size_needs_no_new_pipeline_and_no_second_copy_of_the_weights():
    # Whether rows are whole vectors is structure, so the sizes differ by multiples of 8.
    first, second = networks.branches(size=(25, 23)), networks.branches(size=(33, 15))
    net = first.load("vulkan")
    old, new = linked(net, first), linked(net, second)
    assert {step.recipe for step in new.steps} == {step.recipe for step in old.steps}
    assert set(new._weights.values()) == set(old._weights.values()) != set()
    for blob, want in second.expected().items():
        assert_close(net.run(second.feed)[blob], want)


def test_plans_are_reused_and_the_oldest_are_dropped():
    net = CHAIN.load()
    first = net.plan({"in": X})
    assert net.plan({"in": -X}) is first
    for size in range(1, 100):
        net.run({"in": np.ones(size)})
    assert net.plan({"in": X}) is not first


@pytest.mark.parametrize(
    ("feed", "outputs", "message"),
    [
        ({"inn": X}, None, "no blob 'inn'. The model's inputs: 'in'"),
        ({"in": X}, ["doubld"], "no blob 'doubld'.*nearest of all its blobs: 'doubled'"),
        ({"in": X}, ["binaryop_out"], "name of a layer; its blob is 'out'"),
        ({"in": X}, [AsPixels("ou")], "no blob 'ou'"),
        ({"in": X}, [("out", "in")], "no blob"),
        ({}, None, "needs input 'in'"),
        ({"in": np.zeros(0)}, None, "needs input 'in'"),
        (X, None, "must map blob names to arrays"),
        ({"in": X * 1j}, None, "real numbers"),
        ({"in": "cat.png"}, None, "real numbers"),
        ({"in": [[1], [1, 2]]}, None, "not an array"),
        ({"in": Pixels(X, (0, 0), (1,))}, None, "does not fit its mean and norm"),
    ],
)
def test_wrong_names_and_values(feed, outputs, message):
    with pytest.raises(ncnnpy.InputError, match=message):
        CHAIN.load().run(feed, outputs)


@pytest.mark.parametrize(
    ("device", "precision", "error"),
    [
        ("cuda", "auto", ncnnpy.InputError),
        ("cpu", "int4", ncnnpy.InputError),
        ("vulkan:99", "auto", ncnnpy.DeviceError),
    ],
)
def test_a_wrong_device_or_precision(device, precision, error):
    with pytest.raises(error, match=f"{device}|{precision}'"):
        CHAIN.load(device, precision)


def test_a_model_fixed_at_one_size_says_so():
    net = Network([line("Reshape", "in", "out", w=20, h=3)], {"in": X}).load()
    with pytest.raises(ncnnpy.ShapeError, match=r"Reshape 'reshape_out' gets \(3, 4, 4\).*fixed"):
        net.run({"in": X[..., :4]})
    assert net.run({"in": X})["out"].shape == (3, 20)


@pytest.mark.parametrize(("dtype", "reverse"), [("u1", False), ("u1", True), ("f4", True)])
def test_pixels_are_normalised_on_the_way_in(exact_target, dtype, reverse):
    picture = seeded("picture").integers(0, 256, (5, 7, 3)).astype(dtype)
    mean, norm = (104.0, 117.0, 123.0), (0.5, 0.25, 2.0)
    result = COPY.load(*exact_target).run({"in": Pixels(picture, mean, norm, reverse)})["out"]
    np.testing.assert_array_equal(result, ((picture[..., :: -1 if reverse else 1] - mean) * norm).transpose(2, 0, 1))


@pytest.mark.parametrize("reverse", [False, True])
def test_pixels_are_rounded_and_clamped_on_the_way_out(exact_target, reverse):
    x, wanted = X[:, :3], AsPixels("out", scale=20.0, offset=100.75, reverse=reverse)
    results = COPY.load(*exact_target).run_batch([{"in": x}, {"in": -x}], [wanted])
    for result, planes in zip(results, (x, -x), strict=True):
        want = np.clip(20 * planes + 101, 0, 255).astype(np.uint8)[:: -1 if reverse else 1].transpose(1, 2, 0)
        np.testing.assert_array_equal(result[wanted], want, strict=True)


@pytest.mark.parametrize("last", ["Noop", "Sigmoid"])
def test_an_overflow_of_fp16_is_reported_and_then_forgotten(last):
    """Between two products a sum is stored. A sigmoid after the second would hide that it became infinite."""
    product = {"num_output": 4, "weight_data_size": 16}
    lines = [line("InnerProduct", "in", "a", **product), line("InnerProduct", "a", "b", **product)]
    network = Network([*lines, line(last, "b", "out")], {"in": np.float32([1, 2, 3, 4])}, weights={"weight_data": 10})
    net = network.load("vulkan", "fp16-storage")
    with pytest.raises(ncnnpy.PrecisionError, match="fp16"):
        net.run({"in": np.full(4, 20000)})
    assert_close(net.run(network.feed)["out"], network.expected()["out"], "fp16-storage")


def run_without_a_driver():
    net = CHAIN.load("auto", "auto")
    np.testing.assert_array_equal(net.run({"in": X})["out"], 2 * X + 1)
    with pytest.raises(ncnnpy.DeviceError, match="no Vulkan device"):
        CHAIN.load("vulkan")
    assert [net.device] == ncnnpy.devices()
    sys.stdout.write(f"{net.device.id}: {net.fallback_reason}")


def test_auto_takes_the_cpu_when_there_is_no_driver(tmp_path):
    output = output_of(run_without_a_driver, VK_DRIVER_FILES=str(tmp_path / "none.json"))
    assert output.startswith("cpu: ")
    assert "driver" in output


@pytest.mark.parametrize("samples", [np.stack([X, X]), [X, X, X]], ids=["stacked", "in a list"])
def test_stacked_samples_are_refused_with_a_hint(samples):
    with pytest.raises(ncnnpy.ShapeError, match="run_batch"):
        CONVOLUTION.load().run({"in": samples})


def test_a_wrong_shape_that_is_no_batch_gets_no_such_hint():
    with pytest.raises(ncnnpy.ShapeError) as refusal:
        CONVOLUTION.load().run({"in": np.stack([X[:2], X[:2]])})
    assert "run_batch" not in str(refusal.value)


def load_while_the_device_opens():
    opened, usual_open, usual_read = threading.Event(), choice.open_device, ncnnpy.net.read_model

    def read_once_it_is_open(*arguments):
        assert opened.wait(60)
        return usual_read(*arguments)

    choice.open_device = lambda adapter: (usual_open(adapter), opened.set())
    ncnnpy.net.read_model = read_once_it_is_open
    assert CHAIN.load("vulkan", "fp32").device.id == "vulkan:0"
    assert "ncnnpy-opening" not in [thread.name for thread in threading.enumerate()]


def test_the_first_load_opens_the_device_while_it_reads_the_model():
    assert output_of(load_while_the_device_opens) == ""
