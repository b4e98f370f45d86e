"""The files of one repository on Hugging Face."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

import huggingface_hub
import numpy as np
import safetensors

from ncnnpy.arrays import Array
from ncnnpy.errors import ModelError

_DTYPES = {"F32": "<f4", "F16": "<f2", "I64": "<i8"}


class Repository:
    def __init__(self, name: str) -> None:
        self._name = name
        self.folder: Path | None = None
        """Where the hub's client keeps the files, once one has come."""

    def read(self, file: str) -> bytes:
        """The hub's client shows the progress."""
        try:
            path = Path(huggingface_hub.hf_hub_download(self._name, file))
        except Exception as error:  # The client, its HTTP library and its transfer library share no base class.
            raise ModelError(f"cannot download {file} of {self._name} from Hugging Face: {error}") from error
        self.folder = path.parent
        return path.read_bytes()

    def json(self, file: str) -> Any:
        return json.loads(self.read(file))

    def weights(self) -> dict[str, Array]:
        stored = safetensors.deserialize(self.read("model.safetensors"))  # type: ignore[no-untyped-call]
        return {name: _values(x["data"], x["dtype"]).reshape(x["shape"]) for name, x in stored}


def _values(data: bytes, dtype: str) -> Array:
    if dtype == "BF16":  # NumPy has no such type. It is the upper half of a float32.
        return (np.frombuffer(data, "<u2").astype(np.uint32) << 16).view(np.float32)
    return np.frombuffer(data, _DTYPES[dtype])
