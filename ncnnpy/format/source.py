"""A model file's bytes with a name for messages, and a diagnosis of files that are something else."""

from __future__ import annotations

import os
import stat
from dataclasses import dataclass, field
from pathlib import Path

from ncnnpy.errors import ModelError

MAX_BYTES = {".param": 32 << 20, ".bin": 16 << 30}

_IMPOSTORS = {
    b"version https://git-lfs": "a Git LFS pointer; fetch the real file with `git lfs pull`",
    b"<!doctype html": "an HTML page; download the raw file, not the page that shows it",
    b"<html": "an HTML page; download the raw file, not the page that shows it",
    b"pk\x03\x04": "a zip archive or a PyTorch checkpoint; unpack it, or convert it with pnnx",
    b"\x80\x02": "a PyTorch checkpoint; convert it with pnnx",
    b"7767517": "the text of a .param; were the .param and the .bin swapped?",
}


@dataclass(frozen=True)
class ModelFile:
    name: str
    data: bytes = field(repr=False)

    @classmethod
    def read(cls, origin: str | os.PathLike[str] | bytes, kind: str) -> ModelFile:
        """From a path, or from the contents themselves."""
        if isinstance(origin, (bytes, bytearray, memoryview)):
            _check_size(name := f"the {kind} given as bytes", kind, memoryview(origin).nbytes)
            return cls(name, bytes(origin))
        if not isinstance(origin, (str, os.PathLike)) or {"\0", "\n"} & set(os.fspath(origin)):
            raise ModelError(f"the {kind} must be a path or bytes, not {origin!r:.40}")
        name, path = os.fspath(origin), Path(origin)
        try:
            status = path.stat()
            if not stat.S_ISREG(status.st_mode) and not stat.S_ISDIR(status.st_mode):
                raise ModelError(f"{name}: cannot read the {kind}: it is a pipe or a device, which may never end")
            _check_size(name, kind, status.st_size)
            return cls(name, path.read_bytes())
        except OSError as error:
            raise ModelError(f"{name}: cannot read the {kind}: {error.strerror}") from error
        except MemoryError:
            raise ModelError(f"{name}: cannot read the {kind}: it does not fit in memory") from None

    def error(self, problem: str) -> ModelError:
        """The error for a file that cannot be read. If it is plainly another kind of file, that is the cause."""
        start = self.data[:256].lstrip().lower()
        what = next((what for mark, what in _IMPOSTORS.items() if start.startswith(mark)), None)
        if not self.data:
            what = "empty (0 bytes)"
        return ModelError(f"{self.name} is {what}" if what else f"{self.name}: {problem}")


def _check_size(name: str, kind: str, size: int) -> None:
    if size > MAX_BYTES[kind]:
        hint = "; were the .param and the .bin swapped?" if kind == ".param" else ""
        raise ModelError(f"{name} has {size:,} bytes, and a {kind} may have {MAX_BYTES[kind] >> 20:,} MiB{hint}")
