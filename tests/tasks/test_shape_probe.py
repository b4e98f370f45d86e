"""The size that a graph is built for, and what is said when a picture cannot go in."""

import pytest

from ncnnpy.errors import InputError
from ncnnpy.layers.model import read_model
from ncnnpy.settings.settings import Size
from ncnnpy.tasks.shape_probe import ShapeProbe
from tests.tasks.made_up import noise, predictor, write_model


def summing(folder, width, height, declared=""):
    """It adds a constant of this size, so it takes no other."""
    lines = [f"Input in 0 1 in {declared}", f"MemoryData m 0 1 m 0={width} 1={height} 2=3", "Eltwise out 2 1 in m out"]
    return write_model(folder, lines, bytes(12 * width * height))


@pytest.mark.parametrize(("width", "height"), [(192, 256), (256, 192)])
def test_a_reshape_to_a_map_says_which_side_is_longer(tmp_path, width, height):
    model = write_model(tmp_path, ["Input in 0 1 in", f"Reshape out 1 1 in out 0={width} 1={height} 2=3"])
    assert predictor(model, task="raw")(noise(9, 9)).outputs["out"].shape == (3, height, width)
    assert ShapeProbe(read_model(model, None), "in", 3, ["out"]).fixed_size == Size(width, height)


def test_a_size_is_searched_for_once_even_if_another_is_declared(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    model = summing(tmp_path, 80, 80, "0=60 1=60 2=3")
    for _ in ("tried", "recalled"):
        assert predictor(model, task="raw")(noise(9, 9)).outputs["out"].shape == (3, 80, 80)
        monkeypatch.setattr(ShapeProbe, "_sizes_by_reshapes", lambda _: pytest.fail("searched again"))


def test_a_size_is_in_doubt_if_strides_let_another_pass(tmp_path):
    lines = ["Input in 0 1 in", "Pooling p 1 1 in p 1=1 2=64 5=1", "InnerProduct out 1 1 p out 0=2 2=54"]
    model = write_model(tmp_path, lines, bytes(220))
    [doubt] = predictor(model, pixel="rgb")(noise(9, 9)).doubts
    assert "160x160 as well as 192x192" in doubt
    assert predictor(model, pixel="rgb", size=160)(noise(9, 9)).doubts == []


def test_an_unusual_size_is_asked_for(tmp_path):
    with pytest.raises(InputError, match="give its own with --size"):
        predictor(summing(tmp_path, 94, 24))(noise(9, 9))


def test_more_channels_than_a_picture_has_are_named(tmp_path):
    model = write_model(tmp_path, ["Input in 0 1 in", "Convolution out 1 1 in out 0=1 1=1 6=4"], bytes(20))
    with pytest.raises(InputError, match=r"takes 4 channels.*--planes"):
        predictor(model)(noise(9, 9))


def test_multiplications_are_the_weights_times_the_cells(tmp_path):
    model = write_model(tmp_path, ["Input in 0 1 in", "Convolution out 1 1 in out 0=2 1=3 3=2 6=54"], bytes(220))
    assert ShapeProbe(read_model(model, None), "in", 3, ["out"]).multiplications(Size(9, 11)) == 54 * 4 * 5


@pytest.mark.parametrize(
    ("declared", "shape"),
    [("0=3 1=8 2=10", (3, 8, 10)), ("0=10 1=8 2=3", (3, 8, 10)), ("0=3 1=8 2=3", (3, 8, 3))],
    ids=["channels first", "width first", "as wide as it is deep"],
)
def test_an_input_is_declared_in_either_order(tmp_path, declared, shape):
    model = write_model(tmp_path, [f"Input in 0 1 in {declared}", "Convolution out 1 1 in out 0=5 1=1 6=15"], bytes(64))
    predict = predictor(model, task="raw")
    assert predict.net.declared_shapes == {"in": shape}
    assert predict(noise(9, 9)).outputs["out"].shape == (5, *shape[1:])
