"""The settings as keyword arguments in Python, so that a type checker can find a misspelt one."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import TypeAlias, TypedDict

from ncnnpy.arrays import Array

Numbers: TypeAlias = "float | Sequence[float] | Array | str | None"


class SettingKeywords(TypedDict, total=False):
    """One for each field of `Settings`. Each may also be the text that its flag takes."""

    size: int | Sequence[int] | Array | str | None
    fit: str | None
    pixel: str | None
    mean: Numbers
    norm: Numbers
    task: str | None
    labels: str | os.PathLike[str] | Sequence[str] | None
    blank: str | None
    blob: str | None
    head: str | None
    anchors: Numbers
    keypoints: int | Sequence[int] | str | None
    conf: float | str | None
    iou: float | str | None
    range: Numbers
    tile: int | str | None
    scale: float | str | None
    residual: bool | None
    planes: Numbers
    edge: str | None
    alpha: str | None
    tta: bool | None
    cutout: bool | None
    colormap: str | None
    bits: int | str | None
    keep_fp32: Sequence[str] | None
    then: str | os.PathLike[str] | None
    state: Mapping[str, str] | Sequence[str] | None
