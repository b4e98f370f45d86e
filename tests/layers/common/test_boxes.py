"""Thinning out boxes in blocks gives what judging them one at a time does."""

import numpy as np
import pytest

from ncnnpy.layers.common.boxes import around, suppress


def overlap(a, b):
    shared = max(min(a[2], b[2]) - max(a[0], b[0]), 0) * max(min(a[3], b[3]) - max(a[1], b[1]), 0)
    return shared / ((a[2] - a[0]) * (a[3] - a[1]) + (b[2] - b[0]) * (b[3] - b[1]) - shared)


@pytest.mark.parametrize("count", [0, 1, 62, 63, 64, 127, 400])
@pytest.mark.parametrize("most", [-1, 0, 5, 70])
def test_each_box_is_judged_by_the_kept_ones_before_it(count, most):
    random = np.random.default_rng(count)
    boxes, order = around(random.random((count, 2)), random.uniform(0.05, 0.2, (count, 2))), random.permutation(count)
    expected = []
    for i in order:
        if len(expected) != most and all(overlap(boxes[i], boxes[j]) <= 0.2 for j in expected):
            expected.append(i)
    assert suppress(boxes, order, 0.2, most).tolist() == expected
