"""What the samples of a TIFF mean, and which kinds have no one meaning."""

from __future__ import annotations

import numpy as np
from tifffile import EXTRASAMPLE, PHOTOMETRIC, SAMPLEFORMAT, TiffPage

from ncnnpy.arrays import Array
from ncnnpy.errors import InputError
from ncnnpy.pictures.codecs.stored import straightened
from ncnnpy.pictures.resizing import whole_levels

COLOUR_CHANNELS: dict[int, int] = {
    PHOTOMETRIC.MINISWHITE: 1,
    PHOTOMETRIC.MINISBLACK: 1,
    PHOTOMETRIC.PALETTE: 1,
    PHOTOMETRIC.RGB: 3,
    PHOTOMETRIC.YCBCR: 3,
    PHOTOMETRIC.CIELAB: 3,
    PHOTOMETRIC.SEPARATED: 4,
}
_SAMPLE_FORMATS: dict[int, str] = {
    SAMPLEFORMAT.UINT: "",
    SAMPLEFORMAT.INT: " signed",
    SAMPLEFORMAT.IEEEFP: " floating-point",
}
_CMYK_INKS = 1
_ADVICE = "save it as RGB or gray"


def check_kind(page: TiffPage) -> None:
    bits, kind = page.bitspersample, getattr(page.photometric, "name", page.photometric)
    if page.photometric in (PHOTOMETRIC.CFA, PHOTOMETRIC.LINEAR_RAW):
        raise InputError(f"this is a camera's raw data ({kind}): develop it, and {_ADVICE}")
    if page.photometric not in COLOUR_CHANNELS:
        raise InputError(f"a TIFF with the photometric kind {kind} is not supported: {_ADVICE}")
    if not isinstance(bits, int):
        raise InputError(f"a TIFF whose channels have {bits} bits is not supported: save it with 8 or 16 bits")
    if page.sampleformat != SAMPLEFORMAT.UINT or bits > 16:
        samples = f"{bits}-bit{_SAMPLE_FORMATS.get(page.sampleformat, ' complex or untyped')} samples"
        raise InputError(f"{samples} have no fixed range: save the picture with 8 or 16 bits, unsigned")
    if page.samplesperpixel < COLOUR_CHANNELS[page.photometric] or page.tags.valueof("InkSet", 1) != _CMYK_INKS:
        raise InputError(f"a TIFF of the kind {kind} with these {page.samplesperpixel} channels is not supported")
    if page.photometric in (PHOTOMETRIC.YCBCR, PHOTOMETRIC.CIELAB) and (bits, page.samplesperpixel) != (8, 3):
        raise InputError(f"{kind} is supported only as three channels of 8 bits: {_ADVICE}")


def spare_channels(page: TiffPage) -> int:
    """Such as an editor's saved selections, or a scanner's infrared."""
    return page.samplesperpixel - COLOUR_CHANNELS[page.photometric] - (_alpha_channel(page) is not None)


def shown(samples: Array, page: TiffPage) -> Array:
    """(h, w, samples) as gray or RGB of 8 or 16 bits, with any alpha last."""
    levels = _widened(samples, page.bitspersample)
    colour, white = levels[:, :, : COLOUR_CHANNELS[page.photometric]], np.iinfo(levels.dtype).max
    if page.photometric == PHOTOMETRIC.PALETTE:
        assert page.colormap is not None, "it has no palette"
        colour = _palette(page.colormap, levels.dtype)[samples[:, :, 0].astype(np.uint16)]
    if (channel := _alpha_channel(page)) is None:
        alpha = levels[:, :, :0]
    else:
        alpha = levels[:, :, channel : channel + 1]
        if EXTRASAMPLE.ASSOCALPHA in page.extrasamples:
            colour = straightened(np.dstack([colour, alpha]))[:, :, :-1]
    if page.photometric == PHOTOMETRIC.MINISWHITE:
        colour = white - colour
    elif page.photometric == PHOTOMETRIC.SEPARATED:
        colour = whole_levels((white - colour[:, :, :3]) * (1 - colour[:, :, 3:] / np.float32(white)), levels.dtype)
    return np.dstack([colour, alpha]) if alpha.size else colour


def _alpha_channel(page: TiffPage) -> int | None:
    first = COLOUR_CHANNELS[page.photometric]
    # OpenCV, for one, does not declare its alpha.
    kinds = page.extrasamples or (EXTRASAMPLE.UNASSALPHA,) * (page.samplesperpixel == first + 1)
    return next((first + i for i, kind in enumerate(kinds) if kind != EXTRASAMPLE.UNSPECIFIED), None)


def _widened(samples: Array, bits: int) -> Array:
    """Scaled so that the highest value of `bits` bits is white."""
    dtype: np.dtype[np.unsignedinteger] = np.dtype(np.uint8 if bits <= 8 else np.uint16)
    if bits == 8 * dtype.itemsize:
        return samples.astype(dtype, copy=False)
    return whole_levels(np.linspace(0, np.iinfo(dtype).max, 1 << bits), dtype)[samples.astype(dtype)]


def _palette(colormap: Array, dtype: np.dtype[np.unsignedinteger]) -> Array:
    """It should have 16 bits. Some writers put 8 into the high byte, and some into the low one."""
    colours = colormap.T.astype(np.uint16) * np.uint16(257 if colormap.max() < 256 else 1)
    return colours if dtype == np.uint16 else (colours >> 8).astype(np.uint8)
