"""The GLSL sources of the kernels, and the SPIR-V that `make shaders` builds from them."""

from __future__ import annotations

import hashlib
from functools import cache
from importlib import resources


@cache
def spirv(shader: str, variant: str) -> bytes:
    """The variants are listed in tools/build_shaders.py."""
    return (resources.files(__name__) / "spirv" / f"{shader}.{variant}.spv").read_bytes()


def shaders_digest() -> str:
    """The manifest has the hash of every shader's source."""
    return hashlib.sha256((resources.files(__name__) / "spirv" / "manifest.json").read_bytes()).hexdigest()
