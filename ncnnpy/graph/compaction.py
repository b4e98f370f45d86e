"""Keeping a few rows of a large table on the device, so that the host sees only those."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ncnnpy.arrays import Array
from ncnnpy.graph import build, ops
from ncnnpy.graph.node import DType, Node
from ncnnpy.graph.tensor import Operand, Tensor, same_batch

_SLACK = 1e-3
"""A device rounds in its own way, so it keeps a little more than is asked. The host has the last word."""


def rows_above(table: Tensor, scores: Tensor, threshold: Operand) -> Node:
    """The rows of a (rows, k) table whose (rows, 1) scores may reach `threshold`, or are NaN. See `Kept.of`."""
    rows, columns = table.expect(2)
    margins = scores.wide() - threshold + _SLACK
    operands = tuple(same_batch([table, margins]))
    return Node(ops.Compact(), operands, build.sized((operands[0].shape[0], 1 + rows, 1 + columns)), DType.WIDE)


class Kept(NamedTuple):
    places: Array
    """The number that each row has in the table."""
    rows: Array

    @staticmethod
    def of(packed: Array) -> Kept:
        """From one sample of what `rows_above` gave. The arrays are copies."""
        kept = packed[1 : 1 + int(packed[0, 0])]
        return Kept(kept[:, 0].astype(np.intp), kept[:, 1:].copy())
