"""The files of the tiles that stand in for the cost model's choice on one device, in one precision."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from pathlib import Path

from ncnnpy.errors import DeviceError
from ncnnpy.gpu.ir.target import Target
from ncnnpy.gpu.ir.tile import Problem, Tile
from ncnnpy.gpu.kernels.gemm.tile_choice.ranking import candidates
from ncnnpy.shaders import shaders_digest


def read_tuned(path: Path, target: Target) -> dict[Problem, Tile]:
    """Nothing if the file is missing, damaged or was timed with other shaders. A tile must be one of the candidates."""
    try:
        stored = json.loads(path.read_bytes())
        if stored["shaders"] != shaders_digest():
            return {}
        wanted = {Problem(*problem): Tile(*tile) for problem, tile in stored["tiles"]}
        return {problem: tile for problem in wanted for tile in candidates(problem, target) if tile == wanted[problem]}
    except (OSError, ValueError, TypeError, LookupError, ArithmeticError, RecursionError):
        return {}


def write_tuned(path: Path, tiles: Mapping[Problem, Tile]) -> None:
    partial = path.with_suffix(f".{os.getpid()}.part")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        partial.write_text(json.dumps({"shaders": shaders_digest(), "tiles": list(tiles.items())}))
        partial.replace(path)
    except OSError as error:
        raise DeviceError(f"cannot save the tiles in {path}: {error.strerror}") from error
