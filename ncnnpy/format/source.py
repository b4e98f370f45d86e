"""A model file's bytes with a name for messages, and a diagnosis of files that are something else."""

from __future__ import annotations

import os
import stat
from dataclasses import dataclass, field
from pathlib import Path

from ncnnpy.errors import ModelError
from ncnnpy.file_kinds import Role, other_kind

MAX_BYTES = {".param": 32 << 20, ".bin": 16 << 30}


@dataclass(frozen=True)
class ModelFile:
    name: str
    data: bytes = field(repr=False)
    role: Role = ".param"

    @classmethod
    def read(cls, origin: str | os.PathLike[str] | bytes, role: Role) -> ModelFile:
        """From a path, or from the contents themselves."""
        if isinstance(origin, (bytes, bytearray, memoryview)):
            _check_size(name := f"the {role} given as bytes", role, memoryview(origin).nbytes)
            return cls(name, bytes(origin), role)
        if not _is_path(origin):
            raise ModelError(f"the {role} must be a path or bytes, not {origin!r:.40}")
        name, path = os.fspath(origin), Path(origin)
        try:
            status = path.stat()
            if not stat.S_ISREG(status.st_mode) and not stat.S_ISDIR(status.st_mode):
                raise ModelError(f"{name}: cannot read the {role}: it is a pipe or a device, which may never end")
            _check_size(name, role, status.st_size, path)
            return cls(name, path.read_bytes(), role)
        except OSError as error:
            raise ModelError(f"{name}: cannot read the {role}: {error.strerror}") from error
        except MemoryError:
            raise ModelError(f"{name}: cannot read the {role}: it does not fit in memory") from None

    def error(self, problem: str) -> ModelError:
        """The error for a file that cannot be read. If it is plainly another kind of file, that is the cause."""
        what = other_kind(self.data, self.role)
        return ModelError(f"{self.name} is {what}" if what else f"{self.name}: {problem}")


def _is_path(origin: object) -> bool:
    """Several lines are most likely the text of a .param."""
    if not isinstance(origin, (str, os.PathLike)) or "\0" in (name := os.fspath(origin)):
        return False
    return "\n" not in name or os.path.exists(name)  # noqa: PTH110, as Path.exists raises for a long name


def _check_size(name: str, role: Role, size: int, path: Path | None = None) -> None:
    if size <= MAX_BYTES[role]:
        return
    if path and (what := other_kind(path, role)):
        raise ModelError(f"{name} is {what}")
    hint = "; were the .param and the .bin swapped?" if role == ".param" else ""
    raise ModelError(f"{name} has {size:,} bytes, and a {role} may have {MAX_BYTES[role] >> 20:,} MiB{hint}")
