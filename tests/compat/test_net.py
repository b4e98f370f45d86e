"""Nets and extractors: results, return codes, the choice of device, and how often the model runs."""

from dataclasses import replace

import ncnn
import numpy as np
import pytest

import ncnnpy
from ncnnpy import compat
from tests.wheel import Network, assert_close, line, seeded, uniform

X = uniform(seeded("x"), (3, 80, 80))
FORK = Network(
    [
        line("Convolution", "x", "mid", num_output=4, kernel_w=1, bias_term=True, weight_data_size=12),
        line("Split", "mid", "left right"),
        line("ReLU", "left", "a"),
        line("Sigmoid", "right", "b"),
    ],
    {"x": X},
    ("mid", "a", "b"),
)


@pytest.fixture(autouse=True)
def no_overrides(monkeypatch):
    monkeypatch.delenv("NCNNPY_DEVICE", raising=False)
    monkeypatch.delenv("NCNNPY_PRECISION", raising=False)


@pytest.fixture
def runs(monkeypatch):
    """The net and the outputs of each run."""
    seen, run = [], ncnnpy.Net.run

    def spy(net, feed, outputs):
        seen.append((net, set(outputs)))
        return run(net, feed, outputs)

    monkeypatch.setattr(ncnnpy.Net, "run", spy)
    return seen


def load(network, module=compat, **options):
    net = module.Net()
    for name, value in options.items():
        setattr(net.opt, name, value)
    assert net.load_param_mem(network.param.decode()) == 0
    assert not net.load_model_mem(network.bin)
    return net


def extract(net, *blobs, x=X):
    with net.create_extractor() as extractor:
        assert extractor.input("x", compat.Mat(x)) == 0
        codes, mats = zip(*map(extractor.extract, blobs), strict=True)
    assert not any(codes)
    return [mat.numpy() for mat in mats]


def test_results_agree_with_the_wheel(target, monkeypatch, runs):
    monkeypatch.setenv("NCNNPY_DEVICE", target[0])
    monkeypatch.setenv("NCNNPY_PRECISION", target[1])
    for got, want in zip(extract(load(FORK), *FORK.outputs), FORK.expected().values(), strict=True):
        assert_close(got, want, target[1])
    assert [(net.device.id.partition(":")[0], net.precision) for net, _ in runs] == [target]


@pytest.mark.parametrize(
    ("options", "device", "precision"),
    [
        ({}, "cpu", "fp32"),
        ({"use_vulkan_compute": True, "use_fp16_storage": False}, "vulkan", "fp32"),
        ({"use_vulkan_compute": True, "use_fp16_arithmetic": False}, "vulkan", "fp16-storage"),
    ],
)
def test_options_choose_device_and_precision(options, device, precision):
    net = load(FORK, **options)._ready().net
    assert (net.device.id.partition(":")[0], net.precision) == (device, precision)


def test_the_graph_is_described_as_on_the_wheel():
    def describe(net):
        layers = [(x.type, x.name, x.bottoms, x.tops) for x in net.layers()]
        blobs = [(x.name, x.producer, x.consumer) for x in net.blobs()]
        return layers, blobs, net.input_names(), net.output_names(), net.input_indexes(), net.output_indexes()

    assert describe(load(FORK)) == describe(load(FORK, ncnn))


def test_one_run_serves_every_output(runs):
    net = load(FORK)
    for _ in range(2):
        extract(net, "b", "a")
    assert [outputs for _, outputs in runs] == [{"a", "b"}] * 2


def test_what_a_program_asks_for_is_learnt(runs):
    net = load(FORK)
    extract(net, "a", "mid")
    extract(net, "a", "mid")
    assert [outputs for _, outputs in runs] == [{"a", "b"}, {"mid"}, {"a", "mid"}]


def test_a_result_is_the_programs_to_change(runs):
    net, want = load(FORK), FORK.expected()["a"]
    for _ in range(2):
        runs.clear()
        with net.create_extractor() as extractor:
            extractor.input(0, compat.Mat(X))
            extractor.extract("a")[1].fill(-1)
            again = compat.Mat()
            assert extractor.extract(net.output_indexes()[0], again) == 0
        assert_close(again.numpy(), want)
    assert len(runs) == 1


def test_a_new_input_gives_new_results():
    extractor = load(FORK).create_extractor()
    extractor.input("x", compat.Mat(-X))
    extractor.extract("a")
    extractor.input("x", compat.Mat(X))
    assert_close(extractor.extract("b")[1].numpy(), FORK.expected()["b"])


def test_a_part_that_nobody_asks_for_may_fail(capsys):
    network = Network([line("ReLU", "x", "a"), line("Reshape", "a", "b", w=7)], {"x": X})
    np.testing.assert_array_equal(extract(load(network), "a")[0], X.clip(0))
    assert not capsys.readouterr().err


def test_batches():
    samples = np.stack([X, -X])
    with load(FORK).create_extractor() as extractor:
        extractor.input("x", compat.Mat(samples, batch_index=0))
        got = extractor.extract("a")[1].numpy(batch_index=0)
    assert_close(got, np.stack([replace(FORK, feed={"x": x}).expected()["a"] for x in samples]))


def test_a_batch_is_refused_where_the_model_would_mix_its_samples(capsys):
    extractor = load(Network([line("Reshape", "x", "a", w=-1, input_batch_axis=0)], {"x": X})).create_extractor()
    extractor.input("x", compat.Mat(np.stack([X, X]), batch_index=0))
    assert extractor.extract("a")[0] == -1
    assert "one sample at a time" in capsys.readouterr().err


def test_indices_written_through_a_format_are_fed_as_such():
    ids = np.int32([2, 0, 3])
    network = Network([line("Embed", "x", "out", num_output=2, input_dim=4, weight_data_size=8)], {"x": ids})
    mat = compat.Mat(3)
    mat.numpy("i")[:] = ids
    assert_close(extract(load(network), "out", x=mat)[0], network.expected()["out"])


def test_an_overflow_in_fp16_is_repeated_in_fp32():
    network = Network(
        [line("BinaryOp", "x", "out", op_type=2, with_scalar=True, b=1000), line("Softmax", "out", "p")], {"x": X}
    )
    net = load(network, use_vulkan_compute=True, use_fp16_arithmetic=False)
    with pytest.warns(RuntimeWarning, match="fp32"):
        assert extract(net, "out", x=np.float32([100, 200]))[0].tolist() == [1e5, 2e5]


def test_failures_return_a_code_and_print_the_cause(tmp_path, capsys):
    def fails(code, cause):
        assert code == -1
        assert cause in capsys.readouterr().err

    net = compat.Net()
    fails(net.load_param(str(tmp_path / "absent.param")), "absent.param")
    fails(net.load_model_mem(FORK.bin), "absent.param")
    net.load_param_mem(FORK.param.decode())
    fails(net.create_extractor().extract("a")[0], "call load_model first")
    fails(net.load_model_mem(FORK.bin[:-8]), "truncated")
    fails(net.create_extractor().extract("a")[0], "truncated")
    assert net.load_model_mem(FORK.bin + bytes(8)) == 0
    assert "8 bytes are left over" in capsys.readouterr().err
    extractor = net.create_extractor()
    fails(extractor.input("y", compat.Mat(X)), "'x'")
    fails(extractor.extract(99)[0], "no blob")
    code, mat = extractor.extract("a")
    fails(code, "needs input 'x'")
    assert mat.empty()


def test_devices_are_described():
    devices = ncnnpy.devices()[:-1]
    assert [compat.get_gpu_info(i).device_name() for i in range(compat.get_gpu_count())] == [x.name for x in devices]
    assert 0 < compat.get_gpu_device(0).get_heap_budget() <= devices[0].memory_bytes >> 20
    assert compat.get_gpu_device(len(devices)) is None
