"""Reading text files and writing output files, with errors that name the file."""

from __future__ import annotations

import contextlib
import errno
import hashlib
import io
import os
import shutil
import stat
import tempfile
import threading
from collections.abc import Callable, Iterable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, BinaryIO

import webencodings

from ncnnpy.errors import InputError

MAX_TEXT_BYTES = 32 << 20

_temporary: set[Path] = set()
"""The drafts and scratch folders that this process has now."""
_making = threading.RLock()


def read_text(path: Path, what: str) -> str:
    """The text of a UTF-8 or UTF-16 file. `what` says in an error which kind of file was wanted."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_TEXT_BYTES + 1)
        if len(data) > MAX_TEXT_BYTES:
            raise InputError(f"the {what} {path} is larger than the limit of {MAX_TEXT_BYTES >> 20} MiB")
        text: str = webencodings.decode(data, "utf-8", errors="strict")[0]
    except OSError as error:
        raise InputError(f"cannot read the {what} {path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise InputError(f"the {what} {path} is not UTF-8 text: save it as UTF-8") from error
    except ValueError as error:
        raise InputError(f"{str(path)!r} cannot be the name of a {what}: {error}") from error
    if "\0" in text:
        raise InputError(f"the {what} {path} holds NUL characters: save it as UTF-8 text")
    return text


def digest_of(path: Path) -> str:
    """The SHA-256 of a file's contents."""
    total = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            total.update(block)
    return total.hexdigest()


@contextlib.contextmanager
def atomic_write(path: Path) -> Iterator[BinaryIO]:
    """Open a file that appears at `path` whole or not at all.

    A link is written through, and a replaced file keeps its mode and owner. The file can seek, but has no `fileno`.
    """
    with writing(path):
        old = check_writable(path)
        if old and not stat.S_ISREG(old.st_mode):
            # A pipe or a device can be neither replaced nor sought in.
            with scratch_folder() as folder:
                with _checked_writer(folder / "whole") as file:
                    yield file
                with (folder / "whole").open("rb") as whole, path.open("wb") as pipe:
                    shutil.copyfileobj(whole, pipe)
            return
        target = _behind_link(path)
        draft = Draft(target.with_name(f"{_draft_prefix(target)}.{os.urandom(16).hex()}.part"), path)
        try:
            if old is None:
                path.parent.mkdir(parents=True, exist_ok=True)
            with _checked_writer(draft.file) as file:
                if old:
                    _copy_permissions(old, draft.file)
                yield file
            _when_whole.get()(draft)
        except BaseException:
            draft.discard()
            raise


@dataclass(frozen=True)
class Draft:
    """A hidden file with the contents that `path` is to get."""

    file: Path
    path: Path

    def publish(self) -> None:
        with writing(self.path):
            self.file.replace(_behind_link(self.path))
        self.disown()

    def discard(self) -> None:
        with contextlib.suppress(OSError):
            self.file.unlink()
        self.disown()

    def disown(self) -> None:
        """It is no longer this process's to clear away."""
        _temporary.discard(self.file)


_when_whole: ContextVar[Callable[[Draft], None]] = ContextVar("when_whole", default=Draft.publish)


@contextlib.contextmanager
def withheld() -> Iterator[list[Draft]]:
    """Collect what this thread writes with `atomic_write`, for the caller to publish once it has recorded it."""
    drafts: list[Draft] = []
    token = _when_whole.set(drafts.append)
    try:
        yield drafts
    finally:
        _when_whole.reset(token)


@contextlib.contextmanager
def writing(what: Path | str) -> Iterator[None]:
    """Turns the system's errors into one that names `what`."""
    try:
        yield
    except OSError as error:
        reason = "it is closed" if error.errno in (errno.EBADF, errno.EPIPE) else error.strerror or error
        raise InputError(f"cannot write {what}: {reason}") from error


def check_writable(path: Path) -> os.stat_result | None:
    """Refuse a path that is sure to fail, without making anything. Gives the status of the file that is there."""
    with writing(path):
        try:
            old = path.stat()
        except FileNotFoundError:
            _check_creatable(_behind_link(path))
            return None
        if stat.S_ISDIR(old.st_mode):
            raise IsADirectoryError(errno.EISDIR, "it is a folder")
        if not os.access(path, os.W_OK):
            raise PermissionError(errno.EACCES, "it is read-only")
        return old


def _check_creatable(path: Path) -> None:
    if os.access(path.parent, os.W_OK):
        return
    folder = next(parent for parent in path.parents if os.path.lexists(parent))
    if not folder.exists():
        raise FileNotFoundError(errno.ENOENT, f"{folder} is a link to a folder that is missing")
    if not os.access(folder, os.W_OK):
        raise PermissionError(errno.EACCES, f"the folder {folder} is read-only")
    # Only a folder that exists can say that a name is too long for it.
    for name in path.relative_to(folder).parts:
        with contextlib.suppress(FileNotFoundError):
            (folder / name).lstat()


@contextlib.contextmanager
def scratch_folder() -> Iterator[Path]:
    with writing("a temporary file"), _making:
        folder = Path(tempfile.mkdtemp(prefix="ncnnpy-"))
        _temporary.add(folder)
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)
        _temporary.discard(folder)


def remove_temporary() -> None:
    """For a process that is about to end without unwinding. Its other threads can make no more."""
    _making.acquire()
    while _temporary:
        with contextlib.suppress(OSError, KeyError):
            path = _temporary.pop()
            shutil.rmtree(path) if path.is_dir() else path.unlink()


def sweep(paths: Iterable[Path]) -> None:
    """Remove the drafts of `paths` that killed processes left. Writes to other files are not disturbed."""
    drafts_in = cache(_drafts_in)
    for path in paths:
        with contextlib.suppress(OSError):
            target = _behind_link(path)
            if drafts := drafts_in(target.parent):
                for file in drafts.get(_draft_prefix(target), ()):
                    Draft(file, path).discard()


def _drafts_in(folder: Path) -> dict[str, list[Path]]:
    drafts: dict[str, list[Path]] = {}
    for file in folder.glob(".*.*.part"):
        drafts.setdefault(file.name.rsplit(".", 2)[0], []).append(file)
    return drafts


class _CheckedFile(io.FileIO):
    """A file whose failures cannot go unseen."""

    failure: OSError | None = None

    def fileno(self) -> int:
        """Given a descriptor, Pillow writes to it from C, and takes a short write on a full disk for a whole one."""
        raise io.UnsupportedOperation("fileno")

    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except OSError as error:
            self.failure = error
            raise


@contextlib.contextmanager
def _checked_writer(path: Path) -> Iterator[BinaryIO]:
    with _making:
        _temporary.add(path)
        raw = _CheckedFile(str(path), "x")
    try:
        with io.BufferedWriter(raw, 1 << 16) as file:
            yield file
    finally:
        # An encoder may have swallowed the error, or raised a vaguer one of its own.
        if raw.failure:
            raise raw.failure


def _copy_permissions(old: os.stat_result, file: Path) -> None:
    """As far as this user and this file system allow."""
    if hasattr(os, "chown"):
        for owner in ((-1, old.st_gid), (old.st_uid, -1)):
            with contextlib.suppress(OSError):
                os.chown(file, *owner)
    with contextlib.suppress(OSError):
        file.chmod(stat.S_IMODE(old.st_mode))


def _behind_link(path: Path) -> Path:
    return Path(os.path.realpath(path)) if path.is_symlink() else path


def _draft_prefix(path: Path) -> str:
    """A digest, since the name itself may be as long as a name can be."""
    return f".{hashlib.sha256(os.fsencode(path.name)).hexdigest()[:16]}"
