"""Finding the pictures in folders and patterns. Whatever else is met there is named, so that nothing goes unseen."""

from __future__ import annotations

import glob
import itertools
import os
from collections.abc import Collection, Iterator, Sequence
from functools import cache
from pathlib import Path

from ncnnpy.errors import InputError
from ncnnpy.jobs.inputs import ARRAY_SUFFIXES, EXTRA_SUFFIXES, Item, is_folder, is_pattern, real_path, typed_items

# Pillow recognises these, but they hold no picture that it can read by itself.
_NOT_PICTURES = {"BUFR", "EPS", "GRIB", "HDF5", "MPEG", "WMF"}
MOST_NAMED = 20


class Search:
    """`output` is not searched if it lies inside an input folder: a rerun must not take results for inputs."""

    def __init__(self, recursive: bool = False, output: Path | None = None) -> None:
        self._recursive, self._output = recursive, output and real_path(output)
        self._roots: set[Path] = set()
        self._homes: set[Path] = set()
        self._passed: dict[str, dict[Path, None]] = {}
        self.failures: list[str] = []
        """A message for each folder that could not be read."""

    def items(self, inputs: Sequence[str]) -> list[Item]:
        """The typed items, with folders and patterns replaced by their pictures."""
        several_folders = sum(map(is_folder, inputs)) > 1
        items: list[Item] = []
        for item in typed_items(inputs):
            path = Path(item.name)
            if item.blobs or not (is_folder(path) or is_pattern(item.name)):
                items.append(item)
                self.add_home(*item.files)
                continue
            if is_folder(path):
                root, files = path, self._pictures_in(path)
                above = len(root.parts) - (several_folders and root.name not in ("", ".."))
                hint = "" if self._recursive else ": for its subfolders, add --recursive"
                lack = f"the folder {path} holds no pictures{hint}"
            else:
                root = Path(*itertools.takewhile(lambda part: not is_pattern(part), path.parts))
                files, above, lack = self._matches(path, root), len(root.parts), f"no picture matches {item.name}"
            self._roots.add(real_path(root))
            if not (found := [Item(str(file), len(file.parts) - above) for file in files]):
                raise InputError(self.failures.pop() if self.failures else lack)
            items += found
        return items

    def add_home(self, *typed: Path) -> None:
        self._homes.update(file.parent for file in typed)

    def covers(self, folder: Path) -> bool:
        """Whether `folder` is an input folder or lies inside one. A typed file's folder is one too."""
        real, homes = real_path(folder), set(map(real_path, self._homes))
        # But `photo.jpg -o out` is the usual way to name a place for outputs.
        homes_away = homes - {real_path(Path())}
        return real in homes or any(x in self._roots or x in homes_away for x in (real, *real.parents))

    def pass_over(self, path: Path, reason: str) -> None:
        self._passed.setdefault(reason, {})[path] = None

    def take_notes(self) -> list[str]:
        """What has been passed over since the last call."""
        passed, self._passed = self._passed, {}
        return [f"passed over {listed(paths)}: {reason}" for reason, paths in passed.items()]

    def _pictures_in(self, top: Path) -> Iterator[Path]:
        for folder, names in self._walk(top, self._recursive):
            yield from (file for name in names if self._takes(file := folder / name, _picture_suffixes()))

    def _matches(self, pattern: Path, root: Path) -> Iterator[Path]:
        """The pictures that match, or the arrays if the pattern asks for those."""
        wanted = ARRAY_SUFFIXES if pattern.name.lower().endswith(ARRAY_SUFFIXES) else _picture_suffixes()
        is_searched = cache(lambda folder: not self._is_output(real_path(folder), real_path(root)))
        for file in map(Path, sorted(set(self._glob(pattern.parts)))):
            if is_folder(file):
                continue
            if not is_searched(file.parent):
                self.pass_over(file.parent, "the output folder")
            elif self._takes(file, wanted, hidden_too=True):
                yield file

    def _glob(self, parts: Sequence[str]) -> Iterator[str]:
        """The library's own `**` follows links round and round, so that part is walked here."""
        if "**" not in parts:
            yield from glob.iglob(str(Path(*parts)))  # noqa: PTH207 (Path.glob takes no whole paths)
            return
        at = parts.index("**")
        for top in filter(is_folder, self._glob(parts[:at])):
            for folder, _ in self._walk(Path(top), recursive=True):
                yield from self._glob([glob.escape(str(folder)), *(parts[at + 1 :] or ["*"])])

    def _walk(self, top: Path, recursive: bool) -> Iterator[tuple[Path, list[str]]]:
        """Each folder with the names in it that are not folders. Links are followed, but no folder comes twice."""
        real_top, seen = real_path(top), set()

        def enters(folder: Path) -> bool:
            real, is_hidden = real_path(folder), folder.name.startswith(".")
            if self._is_output(real, real_top):
                reason = "the output folder"
            elif not recursive or is_hidden:
                reason = "hidden" if is_hidden else "a subfolder needs --recursive"
            elif real in seen or (
                folder.is_symlink() and (real_top in (real, *real.parents) or real in real_top.parents)
            ):
                reason = "a link that leads back into the search"
            else:
                seen.add(real)
                self._roots.add(real)
                return True
            self.pass_over(folder, reason)
            return False

        def fail(error: OSError) -> None:
            self.failures.append(f"cannot read the folder {error.filename}: {error.strerror}")

        for parent, folders, names in os.walk(top, onerror=fail, followlinks=True):
            folders[:] = [name for name in sorted(folders) if enters(Path(parent, name))]
            yield Path(parent), sorted(names)

    def _is_output(self, real: Path, real_top: Path) -> bool:
        output = self._output
        return output is not None and real.is_relative_to(output) and not real_top.is_relative_to(output)

    def _takes(self, file: Path, suffixes: Collection[str], hidden_too: bool = False) -> bool:
        """A broken link is taken, and fails when it is read."""
        is_hidden = file.name.startswith(".") and not hidden_too
        if file.suffix.lower() not in suffixes:
            if not is_hidden:  # Such as a job's own record.
                self.pass_over(file, "not a picture's extension")
        elif is_hidden:
            self.pass_over(file, "hidden")
        elif os.path.isfile(file) or not os.path.exists(file):  # noqa: PTH110, PTH113 (these never raise)
            return True
        else:
            self.pass_over(file, "not a regular file")  # Reading a pipe or a device might never end.
        return False


def listed(paths: Collection[Path]) -> str:
    """If there are too many to name, each extension gets its turn first."""
    one_of_each = {path.suffix.lower(): path for path in reversed(list(paths))}
    shown = sorted(list(dict.fromkeys([*one_of_each.values(), *paths]))[:MOST_NAMED])
    return ", ".join(map(str, shown)) + (f" and {len(paths) - len(shown)} more" if len(paths) > len(shown) else "")


@cache
def _picture_suffixes() -> frozenset[str]:
    from PIL import Image

    known = Image.registered_extensions().items()
    return frozenset([*EXTRA_SUFFIXES, *(x for x, form in known if form in Image.OPEN and form not in _NOT_PICTURES)])
