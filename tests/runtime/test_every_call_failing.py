"""Each Vulkan call of a tiled upscaling fails in turn, from opening the device to the last tile."""

import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor, wait
from itertools import count
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

from ncnnpy.cli import main
from ncnnpy.gpu.run import context
from ncnnpy.vk import device, pipelines
from tests.gpu.child import output_of
from tests.gpu.faults import DEVICE_LOST, OUT_OF_MEMORY, RecyclingDriver
from tests.tasks.made_up import FP32, floats, noise, write_model

LINES = ["Input in 0 1 in", "Convolution up 1 1 in a 0=12 1=1 6=36", "PixelShuffle shuffle 1 1 a out 0=2"]
PIXELS = noise(8, 16)


def fail_each_call(result, tmp_path, driver):
    model = write_model(tmp_path, LINES, FP32 + floats(np.eye(3).repeat(4, axis=0)))
    Image.fromarray(PIXELS).save(photo := tmp_path / "photo.png")
    folder = tmp_path / "out"
    arguments = ["run", str(model), str(photo), "--device", "vulkan", "--tile", "8", "-o", str(folder / "large.png")]

    def upscales():
        run = CliRunner().invoke(main, arguments, catch_exceptions=False)
        if run.exit_code:
            assert f"returned {result}" in run.stderr
            assert not list(folder.glob("*"))
            return False
        with Image.open(folder / "large.png") as picture:
            np.testing.assert_array_equal(picture, PIXELS.repeat(2, axis=0).repeat(2, axis=1))
        (folder / "large.png").unlink()
        return True

    assert upscales()
    outcomes = []
    for number in count():
        device._devices.clear()  # As in a new process.
        context._contexts.clear()
        failed = driver.fail_call(number, result)
        recovered = upscales()
        if not failed:
            break
        outcomes.append((failed[0], recovered))
        assert upscales(), f"no run works after {failed[0]} has failed"

    names = [name for name, _ in outcomes]
    assert {"vkCreateDevice", "vkCreateComputePipelines", "vkAllocateMemory", "vkWaitForFences"} <= set(names)
    assert names.count("vkQueueSubmit") >= 3  # the weights, and two tiles
    opening = {"vkCreateDevice", "vkCreateDescriptorSetLayout", "vkCreatePipelineLayout"}
    assert {name for name, recovered in outcomes if not recovered} <= opening
    sys.stdout.write(f"{len(outcomes)} calls returned {result}, and {sum(x for _, x in outcomes)} runs went on\n")


class InTurn(ThreadPoolExecutor):
    """Compiling does not overlap with anything, so that each number always means the same call."""

    def submit(self, *arguments):
        wait([future := super().submit(*arguments)])
        return future


def fail_each_call_in_both_ways():
    pipelines.ThreadPoolExecutor = InTurn
    driver = RecyclingDriver(pytest.MonkeyPatch())
    with tempfile.TemporaryDirectory() as folder:
        for result in (OUT_OF_MEMORY, DEVICE_LOST):
            fail_each_call(result, Path(folder), driver)


def test_the_right_picture_or_an_error_and_no_file():
    assert output_of(fail_each_call_in_both_ways).count("runs went on") == 2
