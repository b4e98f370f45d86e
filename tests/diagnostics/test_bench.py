from unittest.mock import Mock

import pytest

from ncnnpy.diagnostics import bench
from ncnnpy.errors import InputError
from ncnnpy.settings.settings import Pixel, Settings, Size


def test_percentiles_are_in_milliseconds():
    result = bench.Timing.of([ms / 1000 for ms in range(100, -1, -1)])
    assert (result.runs, result.median_ms, result.p99_ms) == pytest.approx((101, 50, 99))


@pytest.mark.parametrize(
    ("declared", "settings", "shape"),
    [
        ((4, 8, 9), Settings(), (4, 8, 9)),
        ((4, 8, 9), Settings(Size(5, 6)), (4, 6, 5)),
        ((7,), Settings(Size(5, 6)), (7,)),
        (None, Settings(Size(5, 6)), (3, 6, 5)),
        (None, Settings(Size(5, 6), pixel=Pixel.GRAY), (1, 6, 5)),
    ],
)
def test_a_size_applies_to_picture_inputs(declared, settings, shape):
    assert bench.input_shapes({"x": declared}, settings) == {"x": shape}


def test_an_input_without_a_shape_needs_a_size():
    with pytest.raises(InputError, match=r"input x: give --size"):
        bench.input_shapes({"x": None}, Settings())


def test_the_first_run_and_the_warm_up_are_not_counted(monkeypatch):
    monkeypatch.setattr(bench, "WARM_UP_SECONDS", 0)
    net = Mock()
    assert bench.measure(net, {"x": (2, 3)}, runs=3).runs == 3
    assert net.run.call_count == 5
    assert net.run.call_args.args[0]["x"].shape == (2, 3)
