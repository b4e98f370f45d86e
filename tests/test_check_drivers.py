"""What `make check-drivers` does without a stub driver: finding networks, and judging what a driver reports."""

import json
import shutil

import pytest

from ncnnpy.gpu.ir.target import Target
from ncnnpy.vk.adapters import Limits
from tools.check_drivers import MODELS, fails, row
from tools.drivers.graphs import find_networks
from tools.drivers.stub_process import Report


def test_a_list_gives_a_network_its_shape(tmp_path):
    shutil.copy(MODELS / "upscaler/upscaler.param", tmp_path)
    (tmp_path / "list.json").write_text(json.dumps([{"name": "upscaler", "inputs": {"input": [3, 8, 12]}}]))
    [network] = find_networks(tmp_path, [])
    assert network.optimised(Target(Limits())).outputs[0].shape == (1, 3, 16, 24)


@pytest.mark.parametrize("names", [[], ["absent"]])
def test_no_network_is_no_pass(names, tmp_path):
    with pytest.raises(SystemExit, match="There is no"):
        find_networks(tmp_path, names)


def test_a_spill_scratch_or_a_refusal_fails():
    assert not fails(Report({"VGPRs": 96, "Spilled VGPRs": 0, "Scratch size": 0}, 0, 0.1))
    assert fails(Report({"VGPRs": 256, "Spilled VGPRs": 3, "Scratch size": 0}, 0, 0.1))
    assert fails(Report({"GPRs": 40, "Spills": 0, "Scratch": 64}, 0, 0.1))
    assert fails(Report({}, 0, 0.1, "the Vulkan driver failed"))


def test_a_row_has_the_worst_statistics_and_leaves_out_what_is_not_reported():
    reports = [Report({"Registers used": 6, "STP Count": 2}, 4, 0.25), Report({"Registers used": 9}, 8, 0.5)]
    assert row("net", reports).split() == ["net", "2", "9", "2", "-", "12", "0.75"]
