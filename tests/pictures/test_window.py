import math

import numpy as np
import pytest

from ncnnpy.pictures.picture import Picture
from ncnnpy.pictures.window import Window
from tests.tasks.made_up import noise


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("quarters", range(4))
def test_a_window_that_is_turned_clockwise_shows_its_pixels_turned_back(quarters, channels):
    pixels = noise(20, 30, channels)
    window = Window.at((10, 8), (12, 6)).turned(quarters)
    np.testing.assert_allclose(window.cut(Picture(pixels)).colour, np.rot90(pixels[5:11, 4:16], quarters), atol=1)
    np.testing.assert_allclose(window.corners[0], [(4, 5), (16, 5), (16, 11), (4, 11)][quarters])


def test_beyond_the_picture_its_edge_is_repeated():
    pixels = noise(4, 4, dtype=np.uint16)
    cut = Window.at((2, 2), (8, 6)).cut(Picture(pixels)).colour
    np.testing.assert_array_equal(cut, np.pad(pixels, [(1, 1), (2, 2), (0, 0)], "edge"))
    assert Window.at((-50, 90), (0, 0.2), math.pi / 5).cut(Picture(pixels)).size == (1, 1)
