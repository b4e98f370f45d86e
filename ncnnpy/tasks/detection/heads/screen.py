"""The device's share of decoding: of a head's thousands of rows, the host gets those that may reach the threshold."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping

import numpy as np

from ncnnpy.graph.compaction import Kept, rows_above
from ncnnpy.graph.expr import Fn
from ncnnpy.graph.node import Node
from ncnnpy.graph.ops import Reducer
from ncnnpy.graph.tensor import Tensor
from ncnnpy.runtime.feeds import LiveName, Step
from ncnnpy.tasks.model_runner import Outputs
from ncnnpy.tasks.task import not_finite

THRESHOLD = LiveName("the threshold")
"""Fed with each run, so that another `conf` needs no new plan."""

Blobs = Mapping[str, Tensor]


class Screen(Step):
    """`table` lays the blobs out with a row for each candidate, and `score` gives a column of those rows' scores."""

    def __init__(
        self, blobs: Iterable[str], table: Callable[[Blobs], Tensor], score: Callable[[Tensor], Tensor]
    ) -> None:
        self._blobs, self._table, self._score = tuple(blobs), table, score

    @property
    def blobs(self) -> tuple[str, ...]:
        return (*self._blobs, THRESHOLD)

    def lower(self, *blobs: Tensor) -> Node:
        table = self._table(dict(zip(self._blobs, blobs[:-1], strict=True)))
        # Zero times a sum is NaN if any of its terms is not finite, and such a row is kept for `kept` to see.
        return rows_above(table, self._score(table) + table.reduce(Reducer.SUM, [1]) * 0.0, blobs[-1])

    def kept(self, outputs: Outputs) -> Kept:
        kept = Kept.of(outputs[self])
        if not np.isfinite(kept.rows).all():
            raise not_finite(" or ".join(self._blobs))
        return kept


def best(scores: Tensor, are_logits: bool = False) -> Tensor:
    """The highest probability in each row."""
    highest = scores.reduce(Reducer.MAX, [1])
    return highest.apply(Fn.SIGMOID) if are_logits else highest
