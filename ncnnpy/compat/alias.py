"""Making `import ncnn` give `ncnnpy.compat`."""

from __future__ import annotations

import importlib.metadata
import importlib.util
import os
import sys
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path

from ncnnpy import compat

_FOR_CHILDREN = str(Path(__file__).with_name("path"))
"""Holds an `ncnn.py`. Processes that `multiprocessing` spawns inherit `sys.path`, but no modules."""


class _Distribution(importlib.metadata.Distribution):
    def read_text(self, filename: str) -> str | None:
        return f"Name: ncnn\nVersion: {compat.__version__}\n" if filename == "METADATA" else None

    def locate_file(self, path: str | os.PathLike[str]) -> Path:
        return Path(_FOR_CHILDREN, path)


class _Finder(importlib.metadata.DistributionFinder):
    """Some programs look for the package before they import it, and install it if it seems to be missing."""

    def find_spec(self, *_: object) -> None:
        return None

    def find_distributions(
        self, context: importlib.metadata.DistributionFinder.Context | None = None
    ) -> list[importlib.metadata.Distribution]:
        return [_Distribution()] if context and context.name == "ncnn" else []


def install() -> None:
    """If the wheel is installed, its pure Python parts (`ncnn.model_zoo`, `ncnn.utils`) stay importable."""
    wheel = PathFinder.find_spec("ncnn", [entry for entry in sys.path if entry != _FOR_CHILDREN])
    spec = ModuleSpec("ncnn", None, origin=compat.__file__)
    spec.submodule_search_locations = list((wheel and wheel.submodule_search_locations) or ())
    module = importlib.util.module_from_spec(spec)
    vars(module).update({name: getattr(compat, name) for name in compat.__all__}, ncnn=module, __file__=spec.origin)
    sys.modules["ncnn"] = sys.modules["ncnn.ncnn"] = module
    sys.meta_path.append(_Finder())
    if _FOR_CHILDREN not in sys.path:
        sys.path.insert(1, _FOR_CHILDREN)
