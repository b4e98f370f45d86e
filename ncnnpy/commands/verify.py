"""`ncnnpy verify`: whether a device gives the right answer, and if not, where it goes wrong."""

from __future__ import annotations

import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from ncnnpy.commands.common import options, terminal
from ncnnpy.commands.common.progress import TileBar
from ncnnpy.diagnostics.verify import Difference, Fp32Proposal, Verifier
from ncnnpy.errors import InputError
from ncnnpy.format.locate import find_param
from ncnnpy.jobs.inputs import typed_items
from ncnnpy.settings.settings import plain

FP32_TOLERANCE, FP16_TOLERANCE = 1e-3, 2e-2


@click.command()
@click.argument("model")
@click.argument("inputs", metavar="INPUT...", nargs=-1, required=True)
@options.size
@options.fit
@options.pixel
@options.mean
@options.norm
@options.blob
@click.option("--against", type=click.Path(path_type=Path), metavar="FILE.npz", help="The right arrays, by blob name.")
@click.option(
    "--tolerance",
    type=click.FloatRange(0, min_open=True),
    metavar="ERROR",
    help=f"The relative error that passes: {FP32_TOLERANCE} in fp32, else {FP16_TOLERANCE}.",
)
@click.option("--device", metavar="auto|cpu|vulkan|vulkan:N", help="By default vulkan, or auto with --against.")
@options.precision
@options.keep_fp32
@options.as_json
def verify(
    model: str, inputs: tuple[str, ...], against: Path | None, tolerance: float | None, as_json: bool, **flags: Any
) -> None:
    """Compare a device with the CPU, blob by blob.

    MODEL and INPUT are as for `run`. It names the first layer that goes wrong, and proposes layers to keep in fp32.
    """
    from ncnnpy.tasks.inputs import read_arrays
    from ncnnpy.tasks.task_runner import TaskRunner

    item, *others = typed_items(inputs)
    if others:
        raise InputError("verify takes one input, or NAME=FILE for each of a model's inputs")
    flags["device"] = flags["device"] or ("auto" if against else "vulkan")
    predictor = TaskRunner(find_param(model), note=terminal.note, **{key: plain(flags[key]) for key in flags})
    net, outputs = predictor.net, predictor.runner.outputs
    options.mention_fallback(net)
    if net.device.id == "cpu" and not against:
        raise InputError("the CPU is the reference: choose a Vulkan --device, or give arrays to compare --against")
    reference = read_arrays(against) if against else None
    if reference is not None and not isinstance(reference, dict):
        reference = {outputs[0]: reference}
    limit = tolerance or (FP32_TOLERANCE if net.precision == "fp32" else FP16_TOLERANCE)

    verifier = Verifier(predictor.runner.engine, predictor.feed(item.source), outputs, reference)
    error, differences = verifier.error(), verifier.differences()
    passed = error <= limit
    first = None if passed else next((x for x in differences if x.error > limit or x.remark), None)
    proposal = None
    if not passed and net.precision != "fp32":
        bar = TileBar("finding the layers that need fp32")
        with bar:
            proposal = verifier.propose(limit, bar)

    if as_json:
        verdict = {"passed": passed, "error": error, "tolerance": limit, "first_wrong": first and first.layer.name}
        advice = {"keep_fp32": proposal and proposal.layers, "error_if_kept": proposal and proposal.error}
        setup = {"device": net.device.id, "precision": net.precision}
        terminal.print_json({**setup, **verdict, **advice, "blobs": list(map(_json, differences))})
    else:
        terminal.print_table([("layer", "type", "blob", "shape", "largest", "error", ""), *map(_row, differences)])
        verb = "passed" if passed else "FAILED"
        terminal.say("")
        terminal.say(f"{verb} on {options.where(net)}: the outputs' error is {error:.2g}, and {limit:g} is allowed")
        for line in () if passed else _diagnosis(first, proposal, against is not None):
            terminal.say(line)
    if not passed:
        raise click.exceptions.Exit(1)


def _row(x: Difference) -> tuple[str, ...]:
    return x.layer.name, x.layer.type, x.blob, str(x.shape), f"{x.peak:.3g}", f"{x.error:.1e}", x.remark


def _json(x: Difference) -> dict[str, Any]:
    names = {"layer": x.layer.name, "type": x.layer.type, "blob": x.blob}
    return {**names, "shape": x.shape, "largest": x.peak, "error": x.error, "remark": x.remark}


def _diagnosis(first: Difference | None, proposal: Fp32Proposal | None, against: bool) -> Sequence[str]:
    if first:
        where = f"the first to go wrong is {first.layer}: {first.remark or f'its error is {first.error:.2g}'}"
    else:
        where = "each blob is right when all are read out, so the fault comes with fusing layers"
    if proposal:
        flag = f"--keep-fp32 {shlex.quote(','.join(proposal.layers))}"
        return where, f"with {proposal.total} of its layers in fp32, the error is {proposal.error:.2g}: {flag}"
    suspects = "--pixel, --mean, --norm and the conversion" if against else "the driver, or report a bug in ncnnpy"
    return where, f"fp16 is not the cause: check {suspects}"
