"""The GLSL sources of the kernels, and the SPIR-V that `make shaders` builds from them."""

from __future__ import annotations

from functools import cache
from importlib import resources


@cache
def spirv(shader: str, variant: str) -> bytes:
    """The variants are listed in tools/build_shaders.py."""
    return (resources.files(__name__) / "spirv" / f"{shader}.{variant}.spv").read_bytes()
