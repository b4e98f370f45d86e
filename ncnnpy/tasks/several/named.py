"""Pictures that are given under the names of a model's inputs, perhaps with arrays for its other inputs."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence

from ncnnpy.errors import InputError
from ncnnpy.pictures.fitting import Framing
from ncnnpy.runtime.engine import Feed
from ncnnpy.settings.recipes import has_recipe
from ncnnpy.settings.settings import TaskName
from ncnnpy.tasks.model_runner import ModelRunner
from ncnnpy.tasks.result import Result
from ncnnpy.tasks.several.interpolation import Interpolator
from ncnnpy.tasks.several.painting import GUESSED_PIXELS, painted
from ncnnpy.tasks.several.pair import find_pair
from ncnnpy.tasks.task import CallOptions

Decode = Callable[[Sequence[Feed], CallOptions], list[Result]]


class NamedPictures:
    def __init__(self, runner: ModelRunner) -> None:
        self._runner, self._settings = runner, runner.settings
        pair = find_pair(runner)
        self.interpolator = Interpolator(runner, pair) if pair else None
        """None unless the graph makes one picture out of two."""

    def needed_interpolator(self) -> Interpolator:
        if not self.interpolator:
            raise InputError(
                "the model does not interpolate frames: that needs two colour inputs, perhaps a time step, "
                f"and one output of the same size. Its inputs are {', '.join(self._runner.net.inputs)}"
            )
        return self.interpolator

    def give_a_picture(self, blobs: Collection[str]) -> bool:
        """Whether the result is a picture, if `blobs` are the inputs that get pictures."""
        task = self._settings.given.task
        return (task is TaskName.IMAGE and bool(blobs)) or (task is None and self._are_frames(blobs))

    def results(self, feeds: Sequence[Feed], call: CallOptions, decode: Decode) -> list[Result]:
        """`decode` runs as a batch the feeds that give no picture."""
        blobs = [list(_framings_in(feed)) for feed in feeds]
        wants_arrays = call.outputs and all(set(feed) >= set(self._runner.net.inputs) for feed in feeds)
        if all(map(self.give_a_picture, blobs)) and not (wants_arrays and self._settings.given.task is None):
            if call.classes is not None:
                raise InputError("the task image has no classes to choose from")
            return list(map(self._picture, feeds))
        for pictures in filter(None, blobs):
            self._settle_pixels(pictures)
        results = decode(feeds, call)
        for result, pictures in zip(results, blobs, strict=True):
            result.doubts[:0] = self._settings.doubts if pictures else ()
        return results

    def _picture(self, feed: Feed) -> Result:
        runner, framings = self._runner, _framings_in(feed)
        if self.interpolator and self._are_frames(feed) and len(framings) == 2:
            first, second = (framings[blob].picture for blob in self.interpolator.pair.frames)
            return self.interpolator.between(first, second)
        self._settle_pixels(framings)
        outputs = runner.run({**feed, **{blob: runner.shown(x, blob) for blob, x in framings.items()}})
        return painted(runner, outputs, next(framings[blob] for blob in runner.net.inputs if blob in framings))

    def _settle_pixels(self, blobs: Collection[str]) -> None:
        """For a run that takes the pictures as they are. Only for a pair of frames can a guess be checked."""
        if self.interpolator and self._are_frames(blobs) and not self.interpolator.pair.convention.is_centred:
            self.interpolator.settle_pixels()
        elif not has_recipe(self._settings.given):
            self._settings.doubt(GUESSED_PIXELS)

    def _are_frames(self, blobs: Collection[str]) -> bool:
        return self.interpolator is not None and set(blobs) == set(self.interpolator.pair.frames)


def _framings_in(feed: Feed) -> dict[str, Framing]:
    return {blob: x for blob, x in feed.items() if isinstance(x, Framing)}
