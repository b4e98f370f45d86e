"""The frame between two others: padding, the time step, and small checks that the model really makes one."""

from __future__ import annotations

import dataclasses
import threading
from collections.abc import Callable
from typing import Any

import numpy as np

from ncnnpy.arrays import Array
from ncnnpy.errors import DeviceError, Error, InputError
from ncnnpy.pictures.fitting import with_channels
from ncnnpy.pictures.picture import Picture
from ncnnpy.pictures.resizing import resized, whole_levels
from ncnnpy.settings.recipes import has_recipe
from ncnnpy.settings.scope import FOR_MAPS, refuse_unused
from ncnnpy.settings.settings import Pixel, Size, as_flags
from ncnnpy.tasks.image.rendering import Rendering, deepened
from ncnnpy.tasks.model_runner import ModelRunner, Outputs
from ncnnpy.tasks.several.painting import GUESSED_PIXELS, rendering
from ncnnpy.tasks.several.pair import PROBE, UNKNOWN, Pair, built_for
from ncnnpy.tasks.task import finite

MOST_PARTS = 8
"""A model without a time step halves a gap, and then the halves, down to this many parts."""

_SAME = 5.0
"""Levels, on average, by which a frame may change and still count as given back."""
_SHIFT = 2
"""Pixels by which the test picture moves in half a gap."""


class Interpolator:
    def __init__(self, runner: ModelRunner, pair: Pair) -> None:
        self._runner, self._settings, self.pair = runner, runner.settings, pair
        self._checked: set[str] = set()
        self._has_pixels = False
        self._lock = threading.RLock()

    def can_make(self, time: float) -> bool:
        return self.pair.time is not None or time * MOST_PARTS % 1 == 0

    def between(self, first: Picture, second: Picture, time: float = 0.5) -> Rendering:
        """The frame at `time`, which is 0 at the first and 1 at the second. Those two come back as they are."""
        refuse_unused(self._settings.given, FOR_MAPS, "a matte or a depth map, and this model makes a frame")
        if first.size != second.size:
            raise InputError(f"the two pictures must have one size, but they have {first.size} and {second.size}")
        if not 0 <= time <= 1:
            raise InputError(f"the time of a frame is from 0, the first picture, to 1, the second, not {time}")
        if not self.can_make(time):
            raise InputError(
                f"the model has no time step, so it can only halve a gap: {time:g} is no multiple of 1/{MOST_PARTS}"
            )
        self.settle_pixels()
        if self.pair.time and self.pair.convention is UNKNOWN:
            self.check_motion()
        if self.pair.time and time not in (0, 0.5, 1):
            self._check(self._heeds_time, "Nothing confirms that this model makes any frame but the middle one.")
        self._settings.state()
        first, second = deepened(first, self._settings.given), deepened(second, self._settings.given)
        return rendering(self._runner, self.pair.output, first.size, *self._at(first, second, time))

    def settle_pixels(self) -> None:
        with self._lock:
            if self._has_pixels:
                return
            given, recipe = self._settings.given, self.pair.convention.recipe
            if not has_recipe(given):
                self._settings.adopt(recipe)
                self._settings.assume(as_flags(recipe))
                self._check(self._keeps_a_still, GUESSED_PIXELS)
            elif not given.range and self.pair.convention is UNKNOWN:
                self._check(self._keeps_a_still, "Nothing confirms that the output is on the scale of the inputs.")
            self._has_pixels = True

    def check_motion(self) -> None:
        """Other models make one picture out of two as well, such as those that copy a style."""
        self.settle_pixels()
        self._check(self._follows_motion, "Nothing confirms that this model makes the frame between two others.")

    def _at(self, first: Picture, second: Picture, time: float) -> tuple[Picture, Outputs]:
        if time in (0, 1):
            return second if time else first, {}
        if not self.pair.time and time != 0.5:
            middle, _ = self._at(first, second, 0.5)
            return self._at(first, middle, 2 * time) if time < 0.5 else self._at(middle, second, 2 * time - 1)
        colour, outputs = self._run(first.colour, second.colour, time)
        alpha = None
        if first.is_transparent or second.is_transparent:
            alpha = with_channels(self._run(_alpha(first), _alpha(second), time)[0], 1)
        return dataclasses.replace(first, stored=colour, alpha=alpha), outputs

    def _run(self, first: Array, second: Array, time: float) -> tuple[Array, Outputs]:
        """The result has the first frame's size and depth."""
        pair, own = self.pair, Size(*first.shape[1::-1])
        size = self._size_for(own)
        padded = pair.padded(size)
        if padded is None:
            raise InputError(f"the model cannot take frames of {size}: give the --size that its graph is built for")
        feed: dict[str, Any] = {pair.time: np.full(pair.time_shape(padded), time, np.float32)} if pair.time else {}
        centres = []
        for blob, colour in zip(pair.frames, (first, second), strict=True):
            pixels, centre = self._prepared(with_channels(resized(colour, size), 3), padded)
            feed[blob] = self._runner.feed(pixels, blob)
            centres.append(centre)
        outputs = finite(self._runner.run(feed))
        levels = self._levels(outputs[pair.output][:, : size.height, : size.width].transpose(1, 2, 0))
        levels += centres[0] * (1 - time) + centres[1] * time
        levels *= np.iinfo(first.dtype).max / 255
        return resized(whole_levels(levels, first.dtype), own), outputs

    def _size_for(self, own: Size) -> Size:
        return self._settings.given.size or (own if self.pair.padded(own) else built_for(self._runner) or own)

    def _prepared(self, pixels: Array, size: Size) -> tuple[Array, Array]:
        """A frame padded to `size`, and the colour that was taken out of it."""
        convention, (mean, _) = self.pair.convention, self._recipe()
        per_level, centre = np.iinfo(pixels.dtype).max // 255, np.zeros(3, np.float32)
        if convention.is_centred and not mean.any():
            centre = (pixels.mean((0, 1)) / per_level).astype(np.float32)
            pixels = pixels / np.float32(per_level) - centre
        height, width, _ = pixels.shape
        if (width, height) == size:
            return pixels, centre
        if convention.pads_with_edge:
            return np.pad(pixels, [(0, size.height - height), (0, size.width - width), (0, 0)], "edge"), centre
        zero = mean * per_level
        if (zero != whole_levels(zero, pixels.dtype)).any():
            pixels, zero = pixels / np.float32(per_level), mean
        canvas = np.empty((size.height, size.width, 3), pixels.dtype)
        canvas[:height, :width], canvas[height:], canvas[:, width:] = pixels, zero, zero
        return canvas, centre

    def _levels(self, values: Array) -> Array:
        """The output as RGB from 0 to 255. Unless a range is given, it is on the scale of the inputs."""
        values = values[:, :, ::-1] if self._is_bgr else values
        if isinstance(ends := self._settings.given.range, tuple):
            return np.asarray((values - ends[0]) * (255 / (ends[1] - ends[0])), order="C")
        if ends:
            raise InputError(f"--range {ends.value} is for maps: for frames, give the values of black and white")
        mean, norm = self._recipe()
        return np.asarray(values / norm + mean, order="C")

    def _recipe(self) -> tuple[Array, Array]:
        """The mean and the norm, for RGB."""
        settled, order = self._settings.settled, -1 if self._is_bgr else 1
        mean, norm = settled.mean or (0.0,), settled.norm or (1 / 255,)
        return np.array(mean[::order], np.float32), np.array(norm[::order], np.float32)

    @property
    def _is_bgr(self) -> bool:
        return self._settings.given.pixel is Pixel.BGR

    def _check(self, holds: Callable[[], bool], doubt: str) -> None:
        """Each check runs once, and never on the user's pictures."""
        with self._lock:
            if doubt in self._checked:
                return
            try:
                is_confirmed = holds()
            except DeviceError:
                raise
            except Error:  # The wrong pixels can make NaN.
                is_confirmed = False
            if not is_confirmed:
                self._settings.doubt(doubt)
            self._checked.add(doubt)

    def _keeps_a_still(self) -> bool:
        return _distance(self._run(_view(0), _view(0), 0.5)[0], _view(0)) < _SAME

    def _follows_motion(self) -> bool:
        made = self._of_moving_view(0.5)
        return _distance(made, _view(0)) < min(_distance(made, _view(shift)) for shift in (-_SHIFT, _SHIFT))

    def _heeds_time(self) -> bool:
        """IFRNet's Vimeo models have the input, but were trained on the middle alone."""
        early, middle = (_distance(self._of_moving_view(time), _view(-_SHIFT)) for time in (0.25, 0.5))
        return early < 0.85 * middle

    def _of_moving_view(self, time: float) -> Array:
        return self._run(_view(-_SHIFT), _view(_SHIFT), time)[0]


def _alpha(picture: Picture) -> Array:
    if picture.alpha is not None:
        return picture.alpha
    return np.full((*picture.size[::-1], 1), np.iinfo(picture.colour.dtype).max, picture.colour.dtype)


def _view(shift: int) -> Array:
    """The test picture, from a camera that has moved sideways by `shift` pixels."""
    from ncnnpy.tasks.trial import samples

    wide = resized(samples.espresso().colour, Size(PROBE.width + 2 * _SHIFT, PROBE.height))
    return np.ascontiguousarray(wide[:, _SHIFT + shift :][:, : PROBE.width])


def _distance(one: Array, other: Array) -> float:
    return float(np.abs(one.astype(np.float32) - other).mean())
