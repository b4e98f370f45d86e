"""Pure functions from graph to graph. None changes a result beyond rounding, so any can be left out."""

from __future__ import annotations

from collections.abc import Callable, Collection
from functools import partial

from ncnnpy.graph.node import Graph
from ncnnpy.graph.passes.constants import Evaluator, fold_constants
from ncnnpy.graph.passes.folding import flatten_patches, fold_gates, fold_padding, fold_scales
from ncnnpy.graph.passes.fusion import fuse_elementwise
from ncnnpy.graph.passes.motion import move_elementwise
from ncnnpy.graph.passes.views import merge_views

Pass = Callable[[Graph], Graph]


def pipeline(evaluate: Evaluator, expand: Pass, without: Collection[str] = ()) -> list[Pass]:
    """The passes in order, less those named in `without`.

    `evaluate` works out constants, and `expand` is the back end's rewriting of primitives that it has no kernel for.
    """
    constants = partial(fold_constants, evaluate=evaluate)
    passes: list[tuple[str, Pass]] = [
        ("fold_constants", constants),
        ("fold_padding", fold_padding),
        ("fold_scales", fold_scales),
        ("fold_gates", fold_gates),
        ("flatten_patches", flatten_patches),
        ("merge_views", merge_views),
        ("fold_constants", constants),
        ("expand", expand),
        ("move_elementwise", move_elementwise),
        ("fuse_elementwise", fuse_elementwise),
    ]
    return [run for name, run in passes if name not in without]


NAMES = (
    "fold_constants",
    "fold_padding",
    "fold_scales",
    "fold_gates",
    "flatten_patches",
    "merge_views",
    "move_elementwise",
    "fuse_elementwise",
)
