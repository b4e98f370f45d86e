"""A picture that a program has made into a Mat, whose numbers nobody has read yet.

The usual program resizes, pads, normalises and extracts, and never looks in between. So those steps are only noted,
and a GPU does them as part of the model's plan. They are done on the host once the numbers are needed there.
"""

from __future__ import annotations

from dataclasses import dataclass, field, replace

import numpy as np

from ncnnpy.arrays import Array
from ncnnpy.compat.pixels import Resizing, normalise
from ncnnpy.raster import Raster, Shot, Viewport
from ncnnpy.runtime.feeds import Sampled

Recipe = tuple[tuple[float, ...], tuple[float, ...]]
"""A mean and a norm for each channel."""


@dataclass(eq=False)
class Pending:
    """All the handles on a Mat share it, as they would share its array."""

    resizing: Resizing
    margins: tuple[int, int, int, int] = (0, 0, 0, 0)
    """Top, bottom, left and right."""
    fill: int | None = None
    """The level in the margins. Without one, the edges repeat."""
    recipe: Recipe | None = None
    _array: Array | None = field(default=None, init=False)

    @property
    def shape(self) -> tuple[int, int, int, int]:
        (w, h), (top, bottom, left, right) = self.resizing.size, self.margins
        return 1, len(self.resizing.want), top + h + bottom, left + w + right

    @property
    def holds_levels(self) -> bool:
        """Whether nothing can have changed the pixels, so that a further step can be noted."""
        return self._array is None and self.recipe is None

    def bordered(self, margins: tuple[int, int, int, int], fill: float | None) -> Pending | None:
        """None if the border cannot wait."""
        if not self.holds_levels or any(self.margins) or not (fill is None or fill in range(256)):
            return None
        return replace(self, margins=margins, fill=None if fill is None else int(fill))

    def copy(self) -> Pending | Array:
        return replace(self) if self._array is None else self._array.copy()

    def array(self) -> Array:
        """The (1, c, h, w) floats. From now on they are the Mat's, and the program may write to them."""
        if self._array is None:
            planes = self.resizing.planes()[None]
            if any(self.margins):
                sides, fill = ((0, 0), (0, 0), self.margins[:2], self.margins[2:]), self.fill
                planes = np.pad(planes, sides, "edge") if fill is None else np.pad(planes, sides, constant_values=fill)
            if self.recipe:
                normalise(planes, *self.recipe)
            self._array = planes
        return self._array

    def sampled(self) -> Sampled | None:
        """As a feed for a GPU, if that can make the same numbers."""
        resizing, (top, _, left, _) = self.resizing, self.margins
        if self._array is not None or "A" in resizing.want:
            return None
        raster = Raster((resizing.rows[:, :, :3],), resizing.colours)
        viewport = Viewport(self.shape[:1:-1], resizing.size, (left, top), fill=self.fill, taps=resizing.taps)
        return Sampled(Shot(raster, viewport), *(self.recipe or ((0.0,), (1.0,))))


def array_of(values: Array | Pending) -> Array:
    return values.array() if isinstance(values, Pending) else values
