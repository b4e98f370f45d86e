"""A pipeline cache that is damaged, or cannot be written, only costs time."""

import numpy as np
import pytest

from ncnnpy.vk.pipelines import Pipelines
from tests.wheel import Network, line


@pytest.fixture
def run_with_cache(monkeypatch):
    """Runs a model as a new process would: with no pipeline in memory, and the cache in a given folder."""

    def run(folder):
        network = Network([line("AbsVal", "in", "out")], {"in": np.float32([-1, 2, -3])})
        net = network.load("vulkan")
        context = net._engine.planner.backend._context
        monkeypatch.setattr(context, "pipelines", Pipelines(context.device, folder))
        assert net.run(network.feed)["out"].tolist() == [1, 2, 3]

    return run


def contents(folder):
    return {file: file.read_bytes() for file in folder.iterdir()}


@pytest.mark.parametrize(
    "damage",
    [lambda data: b"", lambda data: data[:-5], lambda data: data[:-1] + bytes([data[-1] ^ 1]), lambda data: b"?" * 999],
    ids=["empty", "truncated", "flipped", "foreign"],
)
def test_a_damaged_file_is_replaced(damage, run_with_cache, tmp_path):
    run_with_cache(tmp_path)
    damaged = {file: damage(data) for file, data in contents(tmp_path).items()}
    assert damaged
    for file, data in damaged.items():
        file.write_bytes(data)
    run_with_cache(tmp_path)
    assert all(file.read_bytes() != data for file, data in damaged.items())


def test_a_sound_file_is_used_as_it_is(run_with_cache, tmp_path, monkeypatch):
    run_with_cache(tmp_path)
    monkeypatch.setattr("ncnnpy.vk.pipelines.write_cached", lambda *_: pytest.fail("the cache was not used"))
    monkeypatch.setattr("ncnnpy.vk.pipelines.for_driver", lambda *_: pytest.fail("a shader was cut down again"))
    run_with_cache(tmp_path)


def test_a_folder_that_cannot_be_made(run_with_cache, tmp_path):
    (tmp_path / "file").touch()
    run_with_cache(tmp_path / "file" / "cache")
