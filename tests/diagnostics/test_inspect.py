"""`ncnnpy inspect`, and what `ncnnpy devices` advises."""

import json
import platform

import numpy as np
import pytest

import ncnnpy
from ncnnpy.commands.common import drivers
from tests.tasks.made_up import write_model
from tests.test_cli import ncnnpy_command

LINES = [
    "Input in 0 1 in",
    "Convolution conv 1 1 in a 0=4 1=3 5=1 6=108",
    "Clip \x1b[2Jclip 1 1 a b 0=0 1=inf",
    "InnerProduct dense 1 1 b c 0=6 2=576",
    "Reshape view 1 1 c out 0=3 1=2",
]


@pytest.fixture
def model(tmp_path):
    return str(write_model(tmp_path, LINES))


def inspect(model, *flags):
    printed = ncnnpy_command("inspect", model, "--seed", "0", "--json", *flags).stdout
    return json.loads(printed, parse_constant=pytest.fail)


@pytest.mark.parametrize(("device", "place"), [("cpu", "cpu"), ("vulkan", "device")])
def test_shapes_costs_and_fusion(model, device, place):
    report = inspect(model, "--size", "8x6", "--device", device)
    assert (report["inputs"], report["outputs"]) == ({"in": [3, 6, 8]}, {"out": [2, 3]})
    assert (report["weights"], report["flops"]) == (108 + 4 + 576, 2 * (108 * 4 * 6 + 576))
    conv = report["layers"][1]
    assert (conv["tops"], conv["params"]["kernel_h"]) == ({"a": [4, 4, 6]}, 3)
    assert (conv["runs"], conv["fused_with"]) == (place, ["\x1b[2Jclip"])
    assert report["layers"][-1]["runs"] == "free"


def test_it_agrees_with_the_real_plan(model):
    report = inspect(model, "--size", "8x6", "--device", "vulkan")
    plan = ncnnpy.load(model, ncnnpy.SeededWeights(), "vulkan").plan({"in": np.ones((3, 6, 8))})
    assert report["dispatches"] == plan.dispatches
    assert report["memory_bytes"]["weights"] + report["memory_bytes"]["tensors"] == plan.device_bytes


def test_without_a_size_it_shows_what_it_can(model):
    result = ncnnpy_command("inspect", model, "--seed", "0", "--device", "vulkan")
    assert "--size" in result.stderr
    assert result.stdout.splitlines()[2].split() == ["conv", "Convolution", "a", "?", "112", "?"]
    assert "\\x1b[2Jclip" in result.stdout


def test_devices_says_why_there_is_no_gpu_and_what_to_install():
    notes = ncnnpy_command("devices").stderr
    assert "only Vulkan device is a software one" in notes
    assert drivers.advice(has_loader=True)[0] in notes


@pytest.mark.parametrize(
    ("system", "release", "words"),
    [
        ("Linux", {"ID": "pop", "ID_LIKE": "ubuntu debian"}, "apt install libvulkan1"),
        ("Linux", {"ID": "fedora"}, "dnf install vulkan-loader"),
        ("Linux", {"ID": "other"}, "install the Vulkan loader"),
        ("Darwin", {}, "brew install vulkan-loader molten-vk"),
    ],
)
def test_the_advice_for_a_missing_loader(monkeypatch, system, release, words):
    monkeypatch.setattr(platform, "system", lambda: system)
    monkeypatch.setattr(platform, "freedesktop_os_release", lambda: release)
    assert words in drivers.advice(has_loader=False)[0]
    assert "loader" not in " ".join(drivers.advice(has_loader=True))
