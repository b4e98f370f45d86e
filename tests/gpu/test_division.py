"""Shaders divide their indices by multiplying."""

import numpy as np

from ncnnpy.gpu.ir.dispatch import reciprocal


def test_the_quotient_is_exact_up_to_the_largest_index():
    largest = 2**31 - 1
    near_powers = [2**power + step for power in range(2, 31) for step in (-1, 0, 1)]
    for divisor in [*range(2, 2000), *near_powers, largest]:
        word, last = int(np.int32(reciprocal(divisor)).view(np.uint32)), largest // divisor * divisor
        for index in (0, divisor - 1, divisor, last - 1, last, largest):
            assert 2 * index * word >> 32 + (divisor - 1).bit_length() == index // divisor
