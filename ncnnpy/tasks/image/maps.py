"""Mattes and depth maps: one value for each pixel, and the pictures that show it."""

from __future__ import annotations

import dataclasses

import numpy as np

from ncnnpy.arrays import Array
from ncnnpy.pictures.picture import Picture
from ncnnpy.pictures.resizing import whole_levels
from ncnnpy.settings.settings import Colormap

PROBABILITIES = frozenset({"Sigmoid", "Softmax"})
"""The last layers whose values need no sigmoid."""

# Evenly spaced colours of the maps by Nathaniel Smith, Stefan van der Walt and Eric Firing (CC0).
_STOPS = {
    Colormap.INFERNO: "000004 1b0c42 4b0c6b 781c6d a52c60 cf4446 ed6925 fb9a06 f7d03c fcffa4",
    Colormap.VIRIDIS: "440154 482878 3e4a89 31688e 26828e 1f9e89 35b779 6dcd59 b4de2c fde725",
}


def sigmoid(logits: Array) -> Array:
    return np.asarray(0.5 + 0.5 * np.tanh(logits / 2))


def foreground(planes: Array, endings: frozenset[str]) -> Array:
    """The (1, h, w) matte of (2, h, w) scores: the background's, then the object's."""
    # A softmax may be followed by a resize.
    are_shares = endings <= PROBABILITIES or np.abs(planes.sum(axis=0) - 1).max() < 0.01
    return planes[1:] if are_shares else sigmoid(planes[1:] - planes[:1])


def coloured(shares: Array, colormap: Colormap, dtype: np.dtype[np.unsignedinteger]) -> Array:
    """(h, w) values from 0 to 1 as (h, w, 3) colours."""
    stops = np.frombuffer(bytes.fromhex(_STOPS[colormap]), np.uint8).reshape(-1, 3) / 255
    most = np.iinfo(dtype).max
    places = np.linspace(0, most, len(stops))
    table = np.stack([np.interp(np.arange(most + 1), places, channel) for channel in stops.T], axis=1)
    return np.asarray(whole_levels(table * most, dtype)[whole_levels(shares * most, dtype)])


def cut_out(picture: Picture, shares: Array) -> Picture:
    """The picture with the (h, w) matte as its alpha. What was transparent stays so."""
    dtype = picture.colour.dtype
    opacity = np.iinfo(dtype).max if picture.alpha is None else picture.alpha
    alpha = whole_levels(shares.clip(0, 1)[:, :, None] * opacity, dtype)
    return dataclasses.replace(picture, stored=picture.colour, alpha=alpha)
