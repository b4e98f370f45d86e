"""A loaded model on its device, and what is known of the program that uses it."""

from __future__ import annotations

from collections import deque
from collections.abc import Collection, Mapping

from ncnnpy.arrays import Array
from ncnnpy.compat.pending import Pending, Recipe, array_of
from ncnnpy.compat.runs import open_net, run_samples
from ncnnpy.errors import Error
from ncnnpy.gpu.run.rasters import most_bytes
from ncnnpy.layers.builtin.plumbing import Input
from ncnnpy.layers.lowering import needed
from ncnnpy.layers.model import Model
from ncnnpy.net import engine_of
from ncnnpy.runtime.feeds import Sampled

_REMEMBERED_EXTRACTORS = 4
_MOST_RECIPES = 4
"""A mean and a norm are compiled into a plan, so those of a program that keeps changing them are left to the host."""


class LoadedModel:
    """A program asks for blobs one at a time, but a plan computes a fixed set of them. So that set is foreseen.

    It is what the last few extractors with the same inputs asked for. Failing that, it is the model's outputs.
    """

    def __init__(self, model: Model, device: str, precision: str) -> None:
        self.net = open_net(model, device, precision)
        self.blobs = list(model.producers)
        self.asked_twice: set[str] = set()
        """The blobs that some extractor has given out more than once."""
        self._model = model
        self._asked: dict[tuple[str, ...], deque[Collection[str]]] = {}
        self._recipes: set[Recipe] = set()

    def name(self, blob: str | int, role: str) -> str:
        """The name of a blob that is given by name or by index. Raises InputError."""
        return self._model.blob(
            self.blobs[blob] if isinstance(blob, int) and 0 <= blob < len(self.blobs) else blob, role
        )

    def learn(self, fed: Collection[str], asked: Collection[str]) -> None:
        self._asked.setdefault(tuple(fed), deque(maxlen=_REMEMBERED_EXTRACTORS)).append(asked)

    def run(self, given: Mapping[str, Array | Pending], blob: str, known: Collection[str]) -> dict[str, Array]:
        """`blob`, and those that are likely to be asked for next and are not `known` yet."""
        feed = {name: self._fed(values) for name, values in given.items()}
        likely = set[str]().union(*self._asked.get(tuple(feed), ()))
        if blob not in likely:
            likely |= self._outputs_beside(blob, feed)
        wanted = sorted(likely.difference(known) | {blob})
        try:
            return run_samples(self.net, feed, wanted)
        except Error:
            if len(wanted) == 1 and all(feed[name] is values for name, values in given.items()):
                raise
            # The fault may lie in a part of the model that nobody asked for. And only an array can lose an axis of 1.
            return run_samples(self.net, {name: array_of(values) for name, values in given.items()}, [blob])

    def _fed(self, values: Array | Pending) -> Array | list[Sampled]:
        room = engine_of(self.net).planner.backend.picture_bytes
        if room and isinstance(values, Pending) and (sampled := values.sampled()) and most_bytes(sampled.shot) <= room:
            if len(self._recipes) < _MOST_RECIPES:
                self._recipes.add((sampled.mean, sampled.norm))
            if (sampled.mean, sampled.norm) in self._recipes:
                return [sampled]
        return array_of(values)

    def _outputs_beside(self, blob: str, fed: Collection[str]) -> set[str]:
        """The outputs that lack no more inputs than `blob` does."""

        def lacking(wanted: str) -> set[Input]:
            return {layer for layer in needed(self._model, fed, [wanted]) if isinstance(layer, Input)}

        optional = lacking(blob)
        return {output for output in self._model.outputs if lacking(output) <= optional}
