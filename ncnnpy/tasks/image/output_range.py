"""Which output values are black and white. That is judged on a test chart, so that no picture decides for another."""

from __future__ import annotations

import numpy as np

from ncnnpy.arrays import Array
from ncnnpy.errors import InputError
from ncnnpy.pictures.fitting import Framing
from ncnnpy.pictures.picture import Picture
from ncnnpy.pictures.resizing import whole_levels
from ncnnpy.settings.settings import Fit, Range, Size
from ncnnpy.tasks.image.maps import sigmoid
from ncnnpy.tasks.model_runner import ModelRunner, Outputs
from ncnnpy.tasks.task import finite

CHART_SIDE = 48
_FAR_OUTSIDE = "a map with values far outside 0,1 gets its own range: --range own does that for all"

Ends = tuple[float, float]


class OutputRange:
    def __init__(self, runner: ModelRunner, blob: str, chart_size: Size, is_map: bool) -> None:
        """`is_map` is for a matte or a depth map."""
        self._settings = runner.settings
        if self._settings.given.residual:
            self._settings.conclude("range", _input_range(runner))
        self._is_guessed_map = is_map and not self._settings.given.range
        self._range = self._settings.settled.range or self._settings.settle(
            "range", _guess(runner, blob, chart_size, is_map), "from the output's values"
        )

    @property
    def ends(self) -> Ends:
        """For tiles, which must all have the same."""
        assert isinstance(self._range, tuple)
        return self._range

    @property
    def is_own(self) -> bool:
        return self._range is Range.OWN

    def shares(self, values: Array) -> Array:
        """The output of a whole picture, with 0 for black and 1 for white."""
        if self._is_guessed_map and not self.is_own and not is_matte(values):
            self._settings.remark(_FAR_OUTSIDE)
            return shares_of(values, Range.OWN)
        return shares_of(values, self._range)


def shares_of(values: Array, ends: Ends | Range) -> Array:
    if ends is Range.LOGITS:
        return sigmoid(values)
    low, high = ends if isinstance(ends, tuple) else (float(values.min()), float(values.max()))
    return (values - low) / (high - low or 1)


def _input_range(runner: ModelRunner) -> Ends:
    given = runner.settings.given
    means, norms = given.mean or (0.0,), given.norm or (1 / 255,)
    if len(set(means)) > 1 or len(set(norms)) > 1:
        raise InputError("--residual needs the same --mean and --norm for every channel")
    return (0 - means[0]) * norms[0], (255 - means[0]) * norms[0]


def _guess(runner: ModelRunner, blob: str, size: Size, is_map: bool) -> Ends | Range:
    if is_map and (runner.endings[blob] == {"Sigmoid"} or runner.layout(size).shapes[blob][:-2] == (2,)):
        return 0.0, 1.0
    if not is_map and runner.endings[blob] == {"TanH"}:
        return -1.0, 1.0
    outputs = _run_on_chart(runner, blob, size)
    if is_map:
        return (0.0, 1.0) if is_matte(outputs[blob]) else Range.OWN
    low, high = np.percentile(finite({blob: outputs[blob]})[blob], [10, 90])
    if high > 16:
        return 0.0, 255.0
    return (-1.0, 1.0) if low < -0.3 else (0.0, 1.0)


def _run_on_chart(runner: ModelRunner, blob: str, size: Size) -> Outputs:
    if size == runner.settings.settled.size:  # It can share the pictures' plan.
        return runner.run({runner.input: runner.shown(Framing.of(Picture(_chart(size)), size, Fit.STRETCH))})
    outputs = runner.run({runner.input: runner.feed(_chart(size))}, [blob])
    runner.forget_plans()
    return outputs


def is_matte(values: Array) -> bool:
    """A matte lies between 0 and 1. Depth has no fixed range."""
    return bool(values.min() > -0.25 and values.max() < 1.25)


def _chart(size: Size) -> Array:
    """Smooth waves of colour that reach black and white."""
    rows, columns = np.indices(size[::-1])[..., None]
    waves = np.sin(columns / 5 + np.arange(3)) * np.cos(rows / 7)
    return whole_levels(127.5 + 200 * waves, np.dtype(np.uint8))
