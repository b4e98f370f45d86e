"""What the samples of a TIFF mean, and which kinds have no one meaning."""

from __future__ import annotations

import numpy as np
from PIL import Image
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, SAMPLEFORMAT, TiffPage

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
    if bits == 1 and page.samplesperpixel > 1:
        raise InputError(f"a TIFF with several channels of 1 bit is not supported: {_ADVICE}")
    if is_subsampled(page) and page.compression == COMPRESSION.NONE:
        raise InputError(f"uncompressed {kind} with subsampled chroma is not supported: {_ADVICE}")


def is_subsampled(page: TiffPage) -> bool:
    """Without a word on it, the format says 2x2, but some writers mean none. Their uncompressed data shows that."""
    if page.photometric != PHOTOMETRIC.YCBCR:
        return False
    if page.subsampling is None:
        return page.compression != COMPRESSION.NONE or sum(page.databytecounts) < page.nbytes
    return tuple(page.subsampling) != (1, 1)


def spare_channels(page: TiffPage) -> int:
    """Such as an editor's saved selections, or a scanner's infrared."""
    return page.samplesperpixel - COLOUR_CHANNELS[page.photometric] - (_alpha_channel(page) is not None)


def shown(samples: Array, page: TiffPage) -> Array:
    """(h, w, samples) as gray or RGB of 8 or 16 bits, with any alpha last."""
    if page.photometric == PHOTOMETRIC.YCBCR:
        return _from_ycbcr(samples, page)
    if page.photometric == PHOTOMETRIC.CIELAB:
        return np.asarray(Image.frombytes("LAB", samples.shape[1::-1], samples.tobytes()).convert("RGB"))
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


def _from_ycbcr(samples: Array, page: TiffPage) -> Array:
    """As section 21 of the TIFF specification has it."""

    def ratios(tag: str, usual: tuple[float, ...]) -> Array:
        stored = page.tags.valueof(tag)
        return np.array(usual if stored is None else np.divide(stored[::2], stored[1::2]), np.float32)

    red, green, blue = ratios("YCbCrCoefficients", (0.299, 0.587, 0.114))
    black, white = ratios("ReferenceBlackWhite", (0, 255, 128, 255, 128, 255)).reshape(3, 2).T
    y, cb, cr = np.moveaxis((samples - black) * (np.array([255, 127, 127], np.float32) / (white - black)), 2, 0)
    r, b = y + cr * (2 - 2 * red), y + cb * (2 - 2 * blue)
    return whole_levels(np.dstack([r, (y - red * r - blue * b) / green, b]), np.dtype(np.uint8))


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
