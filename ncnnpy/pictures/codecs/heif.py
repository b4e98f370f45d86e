"""Reading HEIC, as phones and cameras write it. It needs the extra `heic`."""

from __future__ import annotations

from typing import IO

import numpy as np

from ncnnpy.errors import InputError
from ncnnpy.pictures.codecs.stored import Stored, check_size, straightened
from ncnnpy.pictures.metadata import Metadata


def read_heif(file: IO[bytes]) -> Stored:
    """The primary picture, with 16 bits if it has more than 8."""
    try:
        import pillow_heif
    except ImportError as error:
        raise InputError(f'HEIC needs an extra ({error}): pip install "ncnnpy[heic]"') from error

    heif = pillow_heif.open_heif(file, convert_hdr_to_8bit=False)
    check_size(*heif.size)
    # Rows may be padded.
    pixels = np.array(np.asarray(heif)[:, : heif.size[0]])
    if heif.premultiplied_alpha:
        pixels = straightened(pixels)
    metadata = Metadata(heif.info["exif"] or b"")
    # The decoder has turned it as the container says. An orientation in the EXIF only repeats that.
    return Stored(pixels, 1, heif.info.get("icc_profile"), metadata, f"{len(heif)} pictures" * (len(heif) > 1))
