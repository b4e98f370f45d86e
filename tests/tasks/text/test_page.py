import math

import numpy as np
import pytest

from ncnnpy.pictures.window import Window
from ncnnpy.settings.settings import Size
from ncnnpy.tasks.text.order import page_text
from ncnnpy.tasks.text.regions import outline, rectangle, regions
from tests.tasks.made_up import FP32, floats, predictor, write_model

INK = (20, 20, 30)


def ink_finder(folder, weights=(-1000, 0, 900), bias=-570):
    """With ImageNet's recipe, its map shows what is dark and bluish, smeared along the line."""
    lines = ["Input in 0 1 in", "Convolution c 1 1 in c 0=1 1=1 5=1 6=3", "Pooling p 1 1 c p 1=11 11=3 3=5 13=1 5=1"]
    return write_model(folder, [*lines, "Sigmoid out 1 1 p out"], FP32 + floats([*weights, bias]))


def test_regions_join_at_corners_and_around_bends():
    rows = ["#.#..#", "#.#...", "###..#", "...#.#"]
    found = regions(np.array([[x == "#" for x in row] for row in rows]))
    assert sorted(int((runs[:, 2] - runs[:, 1]).sum()) for runs in found) == [1, 2, 8]
    assert regions(np.zeros((3, 3), bool)) == []


@pytest.mark.parametrize("degrees", [0, 12, -40])
def test_the_rectangle_around_a_region_is_turned_with_it(degrees):
    places = (np.mgrid[:200, :200].T + 0.5 - 100) @ Window((0, 0), Size(1, 1), math.radians(degrees)).axes.T
    [runs] = regions((np.abs(places) < (70, 10)).all(axis=2))
    found = rectangle(outline(runs))
    assert (*found.centre, *found.size) == pytest.approx((100, 100, 140, 20), abs=1.5)
    assert math.degrees(found.angle) == pytest.approx(degrees, abs=0.5)


@pytest.mark.parametrize("angle", [0, 0.3, math.pi / 2, math.pi])
def test_columns_are_read_in_turn_and_tables_by_rows(angle):
    pieces = {"heading": (300, 0, 400)}
    pieces |= {f"{side}{row}": (x, 60 + 25 * row, 280) for side, x in (("L", 150), ("R", 450)) for row in range(3)}
    pieces |= {
        f"{cell}{row}": (x, 200 + 25 * row + x / 100, 60) for row in range(3) for cell, x in (("a", 40), ("b", 400))
    }
    pieces[" "] = (0, 400, 30)
    axes = Window((0, 0), Size(1, 1), angle).axes
    texts = sorted(pieces, reverse=True)
    windows = [Window.at(pieces[text][:2] @ axes, (pieces[text][2], 20), angle) for text in texts]
    assert page_text(windows, texts) == "heading\nL0\nL1\nL2\nR0\nR1\nR2\na0 b0\na1 b1\na2 b2"
    assert page_text([], []) == ""


def test_a_map_of_text_is_a_picture_without_a_doubt_and_gives_boxes_when_asked(tmp_path):
    page = np.full((64, 128, 3), (245, 243, 238), np.uint8)
    page[21:29, 37:83] = INK
    result = predictor(ink_finder(tmp_path))(page)
    assert (result.task, result.doubts, result.array[25, 60], result.array[5, 5]) == ("image", [], 255, 0)
    result = predictor(tmp_path, task="detect")(page)
    # The core is 56x10, and grows by 1.6 * 560 / 132 on each side.
    assert [box.xyxy for box in result.boxes] == [pytest.approx((25.2, 13.2, 94.8, 36.8), abs=0.25)]
    assert result.doubts == []


def test_a_map_of_something_else_is_doubted(tmp_path):
    model = ink_finder(tmp_path, (-9, -9, -9), 0)
    assert predictor(model, task="detect")(np.zeros((32, 32, 3), np.uint8)).doubts
