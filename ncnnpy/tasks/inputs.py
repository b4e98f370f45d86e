"""What a predictor may be given: a picture in any form, or arrays for a model's inputs."""

from __future__ import annotations

import os
import tokenize
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import IO, Any, Protocol, TypeAlias, runtime_checkable

import numpy as np
from PIL import Image

from ncnnpy.arrays import Array, DeviceArray
from ncnnpy.errors import InputError
from ncnnpy.pictures.fitting import Framing
from ncnnpy.pictures.picture import Picture
from ncnnpy.pictures.reading import contents, from_image, read_picture
from ncnnpy.settings.settings import Fit
from ncnnpy.tasks.model_runner import ModelRunner
from ncnnpy.tasks.shape_probe import declared_size


@runtime_checkable
class ArrayLike(Protocol):
    """A NumPy array, a `DeviceArray`, a PyTorch tensor and the like."""

    def __array__(self) -> Array: ...


Single: TypeAlias = "str | os.PathLike[str] | bytes | bytearray | memoryview | IO[bytes] | Image.Image | ArrayLike"
Source: TypeAlias = "Single | Mapping[str, Single]"
Loaded: TypeAlias = "Picture | Array | DeviceArray | dict[str, Array]"


def take(source: Source | Picture, runner: ModelRunner) -> Picture | dict[str, Any]:
    """One picture for a task to fit to the model, or else a feed: arrays, and a `Framing` for each picture in it."""
    if isinstance(source, Mapping):
        loaded = {blob: _load(value) for blob, value in source.items()}
        if len(loaded) == 1 and list(loaded) == runner.net.inputs and isinstance(only := loaded[runner.input], Picture):
            return only
        return {blob: _fed(blob, value, runner) for blob, value in loaded.items()}
    match _load(source):
        case Picture() as picture:
            return picture
        case np.ndarray() as array if not isinstance(source, str | os.PathLike):
            return Picture.of(array).swapped() if runner.arrays_are_bgr else Picture.of(array)
        case dict() as arrays if len(arrays) != 1 or len(runner.net.inputs) != 1:
            return arrays
        case dict() as arrays:
            # `np.savez(file, array)` makes up a name, which is no blob's.
            [(name, array)] = arrays.items()
            return {runner.input if name == "arr_0" else name: array}
        case ready:
            return {runner.input: ready}


def one_picture(source: Single, runner: ModelRunner) -> Picture:
    file = os.fspath(source) if isinstance(source, str | os.PathLike) else None
    match _load(source):
        case Picture() as picture:
            return picture
        case np.ndarray() as array if file is None:
            return Picture.of(array).swapped() if runner.arrays_are_bgr else Picture.of(array)
    raise InputError(f"{file or 'an array on the device'} is no picture")


def snapshot(source: Any) -> Any:
    """What `source` holds now, since a producer may fill an array again, or close a file, before it has its turn."""
    if isinstance(source, Mapping):
        return {blob: snapshot(value) for blob, value in source.items()}
    if isinstance(source, str | os.PathLike | bytes | DeviceArray):
        return source
    if isinstance(source, bytearray | memoryview):
        return bytes(source)
    if hasattr(source, "read"):
        return contents(source)
    loaded = _load(source)
    return loaded.copy() if isinstance(loaded, np.ndarray) else loaded


def _load(source: Single | Picture) -> Loaded:
    if isinstance(source, np.ndarray | Picture | DeviceArray):
        return source
    if isinstance(source, str | os.PathLike):
        path = Path(source)
        return read_arrays(path) if path.suffix.lower() in (".npy", ".npz") else read_picture(path)
    if isinstance(source, Image.Image):
        return from_image(source)
    if isinstance(source, ArrayLike):
        try:
            return np.asarray(source)
        except (TypeError, ValueError, RuntimeError) as error:
            raise InputError(f"NumPy cannot read this {type(source).__name__}: {error}") from error
    if isinstance(source, bytes | bytearray | memoryview) or hasattr(source, "read"):
        return read_picture(source)
    raise InputError(
        f"an input is a path, bytes, an open file, a Pillow image or an array, not {type(source).__name__}"
    )


def read_arrays(path: Path) -> Array | dict[str, Array]:
    try:
        with path.open("rb") as file:
            stored = np.load(file, allow_pickle=False)
            return stored if isinstance(stored, np.ndarray) else dict(stored)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror or error}") from error
    except (ValueError, EOFError, MemoryError, tokenize.TokenError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(
            f"{path} is damaged, or is not plain arrays as numpy.save or numpy.savez write them"
        ) from error


def _fed(blob: str, value: Loaded, runner: ModelRunner) -> Any:
    if isinstance(value, dict):
        if blob not in value and len(value) != 1:
            raise InputError(f"the .npz for {blob} holds no array of that name, only {', '.join(value)}")
        return value.get(blob, next(iter(value.values())))
    if not isinstance(value, Picture):
        return value
    if blob not in runner.net.inputs:
        raise InputError(f"a picture goes to one of the inputs {', '.join(runner.net.inputs)}, not to {blob!r}")
    size = runner.settings.given.size or declared_size(runner.net.declared_shapes[blob]) or value.size
    fit = Fit.STRETCH if size == value.size else runner.settings.settle("fit", Fit.STRETCH)
    return Framing.of(value, size, fit)
