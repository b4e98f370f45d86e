"""Lines as old converters and other people's exporters wrote them."""

import numpy as np
import pytest

from tests.wheel import Network, line, seeded, uniform

X = uniform(seeded("old"), (4, 3, 5))
CPU = ("cpu", "fp32")


@pytest.mark.parametrize(
    "lines",
    [
        ["Pooling mean 1 1 x a 0=1 4=1", "Squeeze flat 1 1 a out -23300=2,2,3"],
        ["Reshape column 1 1 x a 0=1 1=1 2=60", "Squeeze flat 1 1 a out -23300=2,2,3"],
    ],
)
def test_what_the_wheel_loads_gives_its_answer(lines):
    Network(lines, {"x": X}).check(CPU)


@pytest.mark.parametrize(
    ("old", "today"),
    [
        (["MemoryData widths 0 1 widths 0=8", "Padding pad 2 1 x widths out 0=1 8=4"], "Padding pad 1 1 x out 0=1 8=4"),
        (["Interp large 1 1 x out 0=1 1=2.f 2=3.0f"], "Interp large 1 1 x out 0=1 1=2.0 2=3.0"),
    ],
)
def test_what_only_an_older_ncnn_loads_means_the_same_as_todays_spelling(old, today):
    Network(old, {"x": X}).check(CPU, Network([today], {"x": X}).expected())


@pytest.mark.parametrize(("axes", "meant"), [([1], (0,)), ([2, 3], (1, 2)), ([-1], (2,))])
def test_a_reduction_without_fixbug0_counts_the_batch(axes, meant):
    old = line("Reduction", "x", "out", operation=3, reduce_all=False, axes=axes, keepdims=True)
    Network([old], {"x": X}).check(CPU, {"out": X.mean(meant, keepdims=True)})


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("text", ["ifrnet.Warp warp 2 1 flow x out", "rife.Warp warp 2 1 x flow out 0=6"])
def test_each_warp_takes_its_inputs_in_its_own_order(text):
    one_to_the_right = np.stack([np.ones((3, 5), np.float32), np.zeros((3, 5), np.float32)])
    Network([text], {"x": X, "flow": one_to_the_right}).check(CPU, {"out": X[:, :, [1, 2, 3, 4, 4]]})
