"""Compile networks for other makers' GPUs, with Mesa's real compilers on stub devices, and fail on a spill.

    python -m tools.check_drivers [NAME ...] [--graphs FOLDER] [--chips rdna3,m1] [--pipelines]

Nothing is run, so this shows neither a result nor a speed. docs/devices.md explains the columns.
"""

from __future__ import annotations

import argparse
import sys
from collections.abc import Iterable, Sequence
from contextlib import closing
from pathlib import Path

from ncnnpy.gpu.compile.schedule import schedule
from ncnnpy.gpu.ir.dispatch import Dispatch
from ncnnpy.gpu.kernels.gemm.tile_choice.stepping import step_down
from ncnnpy.gpu.run.linking import recipes
from ncnnpy.runtime.backends import PRECISIONS
from tools.drivers.chips import CHIPS
from tools.drivers.compiler import Compiler
from tools.drivers.graphs import Network, find_networks
from tools.drivers.stub_process import Report

MODELS = Path(__file__).resolve().parent.parent / "models"
_ROW = "  {:<60} {:>9} {:>9} {:>7} {:>8} {:>7} {:>8}"
_HEADINGS = ("", "PIPELINES", "REGISTERS", "SPILLS", "SCRATCH", "MATRIX", "SECONDS")


def check(network: Network, compiler: Compiler, options: argparse.Namespace) -> bool:
    """Print a row for the network, and one for each pipeline that fails. Tiles step down as they do on a device."""
    graph, steps = network.optimised(compiler.target), 0
    while True:
        pairs = recipes(schedule(graph, compiler.target), compiler.target)
        pairs = [(dispatch, recipe) for dispatch, recipe in pairs if options.only in _title(dispatch)]
        spilling = [dispatch for dispatch, recipe in pairs if compiler.report(recipe).statistics.overflows]
        if options.first_choice or not (smaller := step_down(spilling, compiler.target)):
            break
        compiler.target, steps = smaller, steps + 1
    reports = [(dispatch, compiler.report(recipe)) for recipe, dispatch in {r: d for d, r in pairs}.items()]
    note = f" (planned {1 + steps} times)" * bool(steps)
    print(row(network.param.stem + note, [report for _, report in reports]), flush=True)
    for dispatch, report in reports:
        if fails(report) or options.pipelines:
            print(row(f"  {_title(dispatch)}", [report]), report.error or "spills" * fails(report))
        if options.raw:
            print(f"      {report.reported}")
    return not any(fails(report) for _, report in reports)


def fails(report: Report) -> bool:
    return bool(report.error) or report.statistics.overflows


def row(title: str, reports: Sequence[Report]) -> str:
    """The worst statistics of any pipeline, and the sums of the rest."""
    worst = [_most(report.statistics[i] for report in reports) for i in range(3)]
    matrices, seconds = sum(x.matrix_instructions for x in reports), sum(x.seconds for x in reports)
    return _ROW.format(title, len(reports), *worst, matrices, f"{seconds:.2f}")


def _most(values: Iterable[int | None]) -> int | str:
    return max((value for value in values if value is not None), default="-")


def _title(dispatch: Dispatch) -> str:
    return f"{dispatch.shader} {dispatch.note}"


def parse(arguments: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    usual = ",".join(name for name, chip in CHIPS.items() if not chip.emulated)
    parser.add_argument("names", nargs="*", metavar="NAME", help="only these .param files, named without the suffix")
    parser.add_argument("--graphs", type=Path, default=MODELS, metavar="FOLDER", help="default: models/")
    parser.add_argument("--chips", default=usual, help=f"any of {', '.join(CHIPS)}; default: all that need no emulator")
    parser.add_argument("--precision", default="auto", choices=("auto", *PRECISIONS))
    parser.add_argument("--only", default="", metavar="TEXT", help="only pipelines with this in their shader or tile")
    parser.add_argument("--pipelines", action="store_true", help="print a row for every pipeline")
    parser.add_argument("--first-choice", action="store_true", help="keep a tile that spills, and do not step down")
    parser.add_argument("--raw", action="store_true", help="print all that the driver reports")
    parser.add_argument("--fresh", action="store_true", help="compile again what an earlier run has compiled")
    options = parser.parse_args(arguments)
    if unknown := set(options.chips.split(",")) - set(CHIPS):
        parser.error(f"there is no chip {unknown.pop()}, only {', '.join(CHIPS)}")
    return options


def main(arguments: Sequence[str]) -> None:
    options = parse(arguments)
    networks = find_networks(options.graphs, options.names)
    failed = []
    for name in options.chips.split(","):
        with closing(Compiler(CHIPS[name], options.precision, options.fresh)) as compiler:
            print(f"{name}: {compiler.description}\n{_ROW.format(*_HEADINGS)}", flush=True)
            failed += [f"{x.param.stem} on {name}" for x in networks if not check(x, compiler, options)]
    if failed:
        sys.exit(f"A pipeline spills or does not compile in {', '.join(failed)}.")


if __name__ == "__main__":
    main(sys.argv[1:])
