"""Rounding a size up, so that a few plans, buffers or workgroups serve all sizes."""


def power_of_two(n: int, least: int = 1) -> int:
    """The smallest that is `n` or more, or `least` if that is larger."""
    return max(1 << (n - 1).bit_length(), least)
