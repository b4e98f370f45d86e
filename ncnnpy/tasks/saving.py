"""The kinds of file that a result is saved as, and writing a model's raw outputs."""

from __future__ import annotations

import zipfile
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from ncnnpy.arrays import Array
from ncnnpy.files import atomic_write
from ncnnpy.pictures.formats import FORMATS

SUFFIXES = (*FORMATS, ".npz")


def save_outputs(outputs: Mapping[str, Array], path: Path) -> None:
    """Write a .npz with an array for each blob. `np.savez` won't do: it takes a blob called `file` for its argument."""
    with atomic_write(path) as file, zipfile.ZipFile(file, "w") as archive:
        for name, array in outputs.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)
