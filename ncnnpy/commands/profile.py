"""`ncnnpy profile`: where the time of one run goes."""

from __future__ import annotations

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from ncnnpy.commands.common import options, terminal, workload
from ncnnpy.diagnostics.profile import Profile, Timed, first_segment, profile_run, trace_events
from ncnnpy.files import atomic_write

Line = tuple[str, float, str]

_LAYERS_SHOWN = 3
_STAGES = {
    "read": "the file, decoded into pixels",
    "prepare": "the size, the fit and the head",
    "wait": "for the device, without timestamps",
    "decode": "from the outputs to the answer",
}


@click.command()
@workload.flags
@click.argument("picture", required=False, type=click.Path(path_type=Path))
@options.fit
@options.mean
@options.norm
@click.option("--trace", type=click.Path(path_type=Path), metavar="FILE", help="Write a trace for Perfetto.")
@options.as_json
def profile(picture: Path | None, trace: Path | None, as_json: bool, **flags: Any) -> None:
    """Time each dispatch, and compare with the device's limits.

    MODEL is a .param file, its .bin, their folder, or the name of a pulled model. With a PICTURE, it times the whole
    way from the file to the answer, stage by stage.
    """
    work = workload.PictureWorkload(picture, **flags) if picture else workload.Workload(**flags)
    found = profile_run(work.engine, work.run)
    host_layers = first_segment(work.engine).plan.host_layers
    if trace:
        with atomic_write(trace) as file:
            file.write(json.dumps(trace_events(found)).encode())
    if as_json:
        terminal.print_json({**work.setup(), "host_layers": host_layers, **_as_json(found)})
        return
    titles = ("level", "kernel", "us", "TFLOP/s", "GB/s", "shape and tile", "layers")
    terminal.print_table([titles, *map(_row, found.dispatches)])
    terminal.say("")
    terminal.print_table(work.heading())
    terminal.say("")
    terminal.print_table(_summary(found, _stages(found) if picture else _phases(found, host_layers)))


def _as_json(found: Profile) -> dict[str, Any]:
    return {
        "dispatches": [asdict(timed) for timed in found.dispatches],
        "host_seconds": found.phases._asdict(),
        "stage_seconds": found.stages,
        "total_seconds": found.total_seconds,
        "floor_seconds": found.floor._asdict(),
        "measured_rates": asdict(found.rates),
    }


def _row(timed: Timed) -> tuple[str, ...]:
    more = len(timed.layers) - _LAYERS_SHOWN
    return (
        f"{timed.level:5}",
        timed.kernel,
        f"{timed.seconds * 1e6:9.1f}",
        f"{timed.tflops:7.3f}" if timed.flops else "",
        f"{timed.gigabytes_per_second:7.1f}",
        timed.note,
        " ".join(timed.layers[:_LAYERS_SHOWN]) + (f" and {more} more" if more > 0 else ""),
    )


def _phases(found: Profile, host_layers: tuple[str, ...]) -> list[Line]:
    hosted = f", with the host layers ({', '.join(host_layers)}) and what follows them" if host_layers else ""
    return [
        ("copy in", found.phases.copy_in, ""),
        ("submit", found.phases.submit, ""),
        ("wait", found.phases.wait, _STAGES["wait"]),
        ("copy out", found.phases.copy_out, ""),
        ("total", found.total_seconds, f"from host arrays to host arrays{hosted}"),
    ]


def _stages(found: Profile) -> list[Line]:
    lines = [(stage, seconds, _STAGES.get(stage, "")) for stage, seconds in found.stages.items()]
    return [*lines, ("total", found.total_seconds, "from the file to the answer")]


def _summary(found: Profile, host: list[Line]) -> list[tuple[str, str, str]]:
    floor, rates = found.floor, found.rates
    levels = len({timed.level for timed in found.dispatches})
    rows = [
        ("dispatches", sum(x.seconds for x in found.dispatches), f"all {len(found.dispatches)}, each timed alone"),
        *host,
        ("floor", floor.total, "at the rates that ncnnpy's kernels reach here on large made-up problems"),
        ("  arithmetic", floor.arithmetic, f"at {rates.flops_per_second / 1e12:.4g} TFLOP/s"),
        ("  memory", floor.memory, f"at {rates.memory_bytes_per_second / 1e9:,.1f} GB/s"),
        ("  transfer", floor.transfer, f"at {rates.bus_bytes_per_second / 1e9:,.1f} GB/s"),
        ("  chain", floor.chain, f"{levels} levels at {rates.dispatch_seconds * 1e6:.2f} us"),
    ]
    return [(name, f"{seconds * 1e3:9.3f} ms", remark) for name, seconds, remark in rows]
