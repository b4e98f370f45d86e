"""The order in which a person reads the pieces of text on a page."""

from __future__ import annotations

import cmath
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ncnnpy.pictures.window import Window

LEAST_COLUMN_LINES = 3
LEAST_COLUMN_ASPECT = 10
"""The lines of a column of prose are this many times as long as they are high. A table's cells are shorter."""


class Piece(NamedTuple):
    """On the page turned upright."""

    left: float
    right: float
    middle: float
    height: float
    text: str


def page_text(windows: Sequence[Window], texts: Sequence[str]) -> str:
    """Column by column and row by row. Pieces in one row are joined by spaces."""
    # Long lines tell the page's direction best.
    direction = sum(cmath.rect(window.size.width**2, window.angle) for window in windows)
    upright = cmath.rect(1, -cmath.phase(direction))
    pieces = []
    for window, text in zip(windows, texts, strict=True):
        centre, (width, height) = complex(*window.centre) * upright, window.size
        if text.strip():
            pieces.append(Piece(centre.real - width / 2, centre.real + width / 2, centre.imag, height, text.strip()))
    lines, waiting = [], [pieces] if pieces else []
    while waiting:
        block = waiting.pop()
        if parts := _columns(block) or _halves(block):
            waiting += reversed(parts)
        else:
            lines.append(" ".join(piece.text for piece in sorted(block)))
    return "\n".join(lines)


def _columns(block: list[Piece]) -> list[list[Piece]]:
    """The block cut at its first gutter with prose on both sides, if it has one."""
    block = sorted(block)
    reaches = np.maximum.accumulate([piece.right for piece in block])
    for i in range(LEAST_COLUMN_LINES, len(block) - LEAST_COLUMN_LINES + 1):
        if block[i].left > reaches[i - 1] and _is_prose(block[:i]) and _is_prose(block[i:]):
            return [block[:i], block[i:]]
    return []


def _is_prose(pieces: list[Piece]) -> bool:
    return bool(np.median([(piece.right - piece.left) / piece.height for piece in pieces]) >= LEAST_COLUMN_ASPECT)


def _halves(block: list[Piece]) -> list[list[Piece]]:
    """The block cut at its widest gap between rows, unless it is one row."""
    block = sorted(block, key=lambda piece: piece.middle)
    gaps = np.diff([piece.middle for piece in block])
    heights = np.array([piece.height for piece in block])
    gaps[gaps < np.minimum(heights[:-1], heights[1:]) / 2] = 0
    if not gaps.any():
        return []
    cut = int(gaps.argmax()) + 1
    return [block[:cut], block[cut:]]
