"""How a device spreads a cooperative matrix over a subgroup's lanes, and weights packed to suit.

Vulkan leaves this to the driver, so probe.comp finds it out. Knowing it lets gemm_matrix.comp move matrices
straight between memory and registers. A device whose arrangement does not suit gets gemm_matrix_staged.comp.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ncnnpy.arrays import Array
from ncnnpy.vk.adapters import Limits

ELEMENTS = 8


def may_suit(limits: Limits) -> bool:
    """Whether the matrices are square, with eight elements for each lane. If so, they are worth a probe."""
    shape = limits.matrix_shape
    return shape is not None and shape.m == shape.n == shape.k and shape.m * shape.n == ELEMENTS * limits.subgroup


@dataclass(frozen=True)
class Fragments:
    side: int
    row_lanes: int
    """How many neighbouring lanes share the same rows of a left or a sum matrix."""
    element_rows: tuple[int, ...]
    element_columns: tuple[int, ...]
    """For each element of a lane, which of that lane's rows and columns it is."""
    column_slots: tuple[int, ...]
    """For each column: the lane that holds it among `row_lanes`, times `held`, plus its place in that lane."""
    right: tuple[int, ...]
    """For each lane and element of a right matrix, its row-major index."""

    @staticmethod
    def from_probe(found: Array, side: int) -> Fragments | None:
        """`found` is the probe's (kind, lane, 9) result."""
        left, right, sums = found[:, :, :ELEMENTS].astype(int)
        complete = all(sorted(kind.ravel()) == list(range(side * side)) for kind in (left, right))
        if not (np.all(found[:, :, ELEMENTS] == ELEMENTS) and complete and np.array_equal(left, sums)):
            return None
        rows, columns = divmod(left, side)
        _, element_rows = np.unique(rows[0], return_inverse=True)
        _, element_columns = np.unique(columns[0], return_inverse=True)
        held = int(element_columns.max()) + 1
        row_lanes = side // held
        lanes = np.arange(len(left))[:, None]
        row_slots, column_slots = (
            lanes // row_lanes * ELEMENTS + element_rows,
            lanes % row_lanes * held + element_columns,
        )
        # Each slot has to mean one row, or one column, in whichever lane it is.
        if 4 % held or any(
            len(set(zip(a.flat, b.flat, strict=True))) != side for a, b in ((rows, row_slots), (columns, column_slots))
        ):
            return None
        slots = dict(zip(columns.ravel().tolist(), column_slots.ravel().tolist(), strict=True))
        return Fragments(
            side,
            row_lanes,
            tuple(element_rows.tolist()),
            tuple(element_columns.tolist()),
            tuple(slots[column] for column in range(side)),
            tuple(right.ravel().tolist()),
        )

    @property
    def lanes(self) -> int:
        return self.side * self.side // ELEMENTS

    @property
    def held(self) -> int:
        return self.side // self.row_lanes

    @property
    def step(self) -> int:
        """The depth that the kernel takes at a time."""
        return 8 * self.row_lanes

    @property
    def block(self) -> int:
        """The columns that give each lane four neighbours."""
        return 4 * self.row_lanes

    @cached_property
    def constants(self) -> tuple[int, ...]:
        """The specialisation constants of matrices.glsl."""
        right_columns, right_depths = self.right_places or ((), ())
        tables = self.element_rows, self.element_columns, right_columns, right_depths
        return self.side, self.row_lanes, *map(_nibbles, (*tables, self.column_slots[:8], self.column_slots[8:16]))

    @cached_property
    def right_places(self) -> tuple[tuple[int, ...], tuple[int, ...]] | None:
        """For each element of a right matrix, which of its lane's columns it is in, and its place along the depth.

        None unless lanes divide it as they do a left matrix, turned over. Then weights can be read from plain rows.
        """
        rows, columns = divmod(np.array(self.right).reshape(self.lanes, ELEMENTS), self.side)
        lanes = np.arange(self.lanes)[:, None]
        owners, depths = divmod(np.array(self.column_slots)[rows], self.held)
        which, first = divmod(columns, self.lanes // self.row_lanes)
        same = (owners == lanes % self.row_lanes) & (first == lanes // self.row_lanes)
        regular = self.side <= 16 and np.all(same & (which == which[0]) & (depths == depths[0]))
        return (tuple(which[0].tolist()), tuple(depths[0].tolist())) if regular else None

    @cached_property
    def _order(self) -> Array:
        """For each (matrix across, matrix deep, lane, element), its index in a (block, step) tile of weights."""
        rows, columns = (np.array(self.column_slots)[x] for x in divmod(np.array(self.right), self.side))
        across, deep = np.ogrid[: 4 // self.held, : 8 // self.held]
        column = 4 * (columns // self.held) + self.held * across[..., None] + columns % self.held
        depth = 8 * (rows // self.held) + self.held * deep[..., None] + rows % self.held
        return np.ravel(column * self.step + depth)

    def pack(self, weights: Array) -> Array:
        """(products, columns, depth) weights as (products, blocks, steps, tile), padded with zeros."""
        products, columns, depth = weights.shape
        if columns % self.block or depth % self.step:
            weights = np.pad(weights, [(0, 0), (0, -columns % self.block), (0, -depth % self.step)])
        tiles = weights.reshape(products, -1, self.block, weights.shape[2] // self.step, self.step).swapaxes(2, 3)
        return tiles.reshape(*tiles.shape[:3], -1).take(self._order, axis=3)


def _nibbles(values: Sequence[int]) -> int:
    """As a signed word."""
    word = sum((x & 15) << 4 * i for i, x in enumerate(values))
    return word - (word >> 31 << 32)
