"""Importing the `vulkan` package, with a Vulkan loader that may lie where the system does not look.

The package opens the loader by its bare name as it is imported. On macOS that misses Homebrew's and the Vulkan SDK's.
"""

from __future__ import annotations

import os
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

_MACOS_PREFIXES = ("/opt/homebrew", "/usr/local", "/opt/local")  # Homebrew's two, and MacPorts'
_DECLARATIONS = "vulkan._vulkancache"


def import_vulkan() -> Any:
    """It raises OSError if there is no loader."""
    try:
        import vulkan
    except OSError:
        if loader := find_loader():
            return import_with(loader)
        raise
    return vulkan


def find_loader() -> Path | None:
    prefixes = filter(None, [os.environ.get("VULKAN_SDK"), sys.prefix, *_MACOS_PREFIXES])
    files = [Path(prefix, "lib/libvulkan.1.dylib") for prefix in prefixes] if sys.platform == "darwin" else []
    return next((file for file in files if file.exists()), None)


def import_with(loader: Path) -> Any:
    """The package takes no path. So for the length of the import, its cffi object is one that opens `loader`."""
    import importlib.util
    import runpy

    package = importlib.util.find_spec("vulkan")
    assert package
    assert package.origin
    ffi = runpy.run_path(str(Path(package.origin).with_name("_vulkancache.py")))["ffi"]
    sys.modules[_DECLARATIONS] = declarations = ModuleType(_DECLARATIONS)
    vars(declarations)["ffi"] = _Redirected(ffi, loader)
    import vulkan

    vulkan.ffi = ffi
    return vulkan


class _Redirected:
    def __init__(self, ffi: Any, loader: Path) -> None:
        self._ffi, self._loader = ffi, loader

    def dlopen(self, _name: str) -> Any:
        return self._ffi.dlopen(str(self._loader))

    def __getattr__(self, name: str) -> Any:
        return getattr(self._ffi, name)
