"""A user's compute shader as a primitive, and the blobs that it sees in ncnn's layout."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Integral
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from ncnnpy.errors import ModelError, ShapeError
from ncnnpy.graph import build, ops
from ncnnpy.graph.node import DType, Node, Shape
from ncnnpy.graph.tensor import Tensor

Values: TypeAlias = "Mapping[str, Any] | Sequence[Any] | bytes"
"""The contents of a block: its members by name or in order, or its bytes."""
Triple = tuple[int, int, int]

SPIRV_MAGIC = b"\x03\x02\x23\x07"
VERSION_LINE = re.compile(r"^[ \t]*#[ \t]*version\b.*\n", re.MULTILINE)

_STORAGES = ("auto", "fp32", "fp16", "fp16-packed")
_ARITHMETICS = ("auto", "fp32", "fp16")
_CHANNEL_ALIGNMENT = 8
"""So many values are a multiple of 16 bytes in every precision, which lets `cstep` be known before that is."""


class Blob:
    """A tensor as a shader sees it: each element holds `pack` neighbours along the first axis.

    `dims`, `w`, `h`, `d`, `c` and `cstep` count elements, as those of ncnn's Mat do.
    """

    def __init__(self, shape: Sequence[int], pack: int) -> None:
        if not isinstance(shape, Sequence) or not 1 <= len(shape) <= 4 or not _are_counts(shape):
            raise ShapeError(f"a kernel's blob has 1 to 4 axes of whole, positive lengths, not {shape}")
        self.shape: Shape = tuple(map(int, shape))
        if pack not in (1, 4, 8):
            raise ShapeError(f"a pack has 1, 4 or 8 values, not {pack}")
        if self.shape[0] % pack:
            raise ShapeError(f"the first axis of {self.shape} does not divide into packs of {pack}")
        self.pack = pack
        self.dims = len(self.shape)
        elements = [self.shape[0] // pack, *self.shape[1:]]
        self.c = elements.pop(0) if self.dims > 2 else 1
        self.d, self.h, self.w = [1, 1, *elements][-3:]
        area = self.d * self.h * self.w
        self.cstep = area + -area % (_CHANNEL_ALIGNMENT // pack) if self.dims > 2 else area
        build.check_size(self.c, self.cstep, pack)


class In(Blob):
    """A tensor that the shader reads."""

    def __init__(self, tensor: Tensor, pack: int = 1) -> None:
        if not isinstance(tensor, Tensor):
            raise ModelError(f"{type(self).__name__} takes a Tensor, not {type(tensor).__name__}; see Tensor.of")
        super().__init__(tensor.shape, pack)
        self.tensor = tensor


class InOut(In):
    """A copy of a tensor that the shader changes in place, and that is then a result."""


class Out(Blob):
    """A result, every element of which the shader writes."""

    def __init__(self, shape: Sequence[int], pack: int = 1) -> None:
        super().__init__(shape, pack)


class Kernel:
    """A compute shader, to be called from a layer's `lower`.

    `source` is GLSL text, SPIR-V bytes, or a `Path` to either. `storage` ("fp32", "fp16", "fp16-packed") and
    `arithmetic` ("fp32", "fp16") choose what `sfp` and `afp` are; with "auto" they follow the net's precision.
    """

    def __init__(
        self,
        source: str | bytes | os.PathLike[str],
        *,
        defines: Mapping[str, int | float | str] | None = None,
        storage: str = "auto",
        arithmetic: str = "auto",
    ) -> None:
        for what, choice, choices in (("storage", storage, _STORAGES), ("arithmetic", arithmetic, _ARITHMETICS)):
            if choice not in choices:
                raise ModelError(f"a kernel's {what} must be one of {', '.join(choices)}, not {choice!r}")
        macros = tuple((name, f"{int(x) if isinstance(x, bool) else x}") for name, x in (defines or {}).items())
        path = Path(source).absolute() if isinstance(source, os.PathLike) else None
        self._shader = Shader(_code(path or source), path, macros, storage, arithmetic)
        if macros and isinstance(self._shader.code, bytes):
            raise ModelError(f"{self._shader.name} is SPIR-V already, so `defines` cannot change it")

    def __call__(
        self,
        *bindings: Blob | Values | None,
        push: Values = (),
        constants: Mapping[Any, Any] | None = None,
        threads: Sequence[int] | None = None,
        local_size: Sequence[int] | None = None,
    ) -> Any:
        """A Tensor for the one `Out` or `InOut` among `bindings`, or a tuple of them if there are several.

        `bindings` are in the order of their numbers; None is one that the shader does not use. `constants` has
        specialisation constants by name or id. `threads` defaults to (w, h * d, c) of the first result.
        """
        for number, x in enumerate(bindings):
            if x is not None and (isinstance(x, str) or not isinstance(x, (Blob, Mapping, Sequence))):
                raise ModelError(
                    f"{self._shader.name}: binding {number} must be In, Out, InOut, the values of a block or None, "
                    f"not {type(x).__name__}"
                )
        results = [x for x in bindings if isinstance(x, (Out, InOut))]
        if not results:
            raise ModelError(f"{self._shader.name} is called without an Out or InOut, so it would have no result")
        first = results[0]
        grid = _triple("threads", (first.w, first.h * first.d, first.c) if threads is None else threads)
        group = None if local_size is None else _triple("local_size", local_size)
        op = UserKernel(self._shader, bindings, push, dict(constants or {}), grid, group)
        # A node without operands would be taken for an input of the graph.
        inputs = tuple(x.tensor.node for x in bindings if isinstance(x, In)) or (Tensor.of(0).node,)
        (batch,) = build.broadcast_shape([x.shape[:1] for x in inputs])
        dtype = DType.WIDE if any(x.dtype is DType.WIDE for x in inputs) else DType.FLOAT
        if len(results) == 1:
            return Tensor(Node(op, inputs, build.sized((batch, *first.shape)), dtype))
        ends = np.cumsum([0, *(math.prod(x.shape) for x in results)]).tolist()
        joined = Tensor(Node(op, inputs, build.sized((batch, ends[-1])), dtype))
        return tuple(joined[ends[i] : ends[i + 1]].reshape(*x.shape) for i, x in enumerate(results))


@dataclass(frozen=True)
class Shader:
    code: str | bytes = field(repr=False)
    """GLSL or SPIR-V."""
    path: Path | None
    defines: tuple[tuple[str, str], ...]
    storage: str
    arithmetic: str

    @property
    def name(self) -> str:
        return self.path.name if self.path else "kernel"


@dataclass(frozen=True)
class UserKernel(ops.Op):
    """One launch of `shader` for each sample. The operands are the tensors of the `In` and `InOut` bindings.

    The result is that of the one `Out` or `InOut`. If there are several, a sample's row has them end to end.
    """

    shader: Shader
    bindings: tuple[Blob | Values | None, ...] = field(hash=False)
    push: Values = field(hash=False)
    constants: Mapping[Any, Any] = field(hash=False)
    threads: Triple
    local_size: Triple | None

    runs_on_host = False


def _code(source: object) -> str | bytes:
    name = source.name if isinstance(source, Path) else "the kernel's source"
    if isinstance(source, Path):
        try:
            source = (path := source).read_bytes()
        except OSError as error:
            raise ModelError(f"cannot read the kernel {path}: {error.strerror}") from error
    if isinstance(source, bytes):
        if source.startswith(SPIRV_MAGIC):
            return source
        source = source.decode("utf-8-sig", errors="replace")
    if not isinstance(source, str) or not VERSION_LINE.search(source):
        raise ModelError(f"{name} is neither SPIR-V nor GLSL with a #version line; give a file as a pathlib.Path")
    return source


def _are_counts(values: Sequence[Any]) -> bool:
    return all(isinstance(n, Integral) and int(n) > 0 for n in values)


def _triple(what: str, counts: Sequence[int]) -> Triple:
    if not isinstance(counts, Sequence) or not 1 <= len(counts) <= 3 or not _are_counts(counts):
        raise ShapeError(f"`{what}` must be one to three whole, positive numbers, not {counts}")
    x, y, z = [*map(int, counts), 1, 1][:3]
    return x, y, z
