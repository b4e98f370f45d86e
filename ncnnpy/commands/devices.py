"""`ncnnpy devices`: what a model can run on."""

from __future__ import annotations

import dataclasses

import click

from ncnnpy.commands.common import drivers, options, terminal
from ncnnpy.runtime import backends
from ncnnpy.runtime.choice import has_loader, why_no_gpu

HEADINGS = ("DEVICE", "NAME", "KIND", "MEMORY", "PRECISIONS", "MATRIX UNITS", "DRIVER")


@click.command()
@options.as_json
def devices(as_json: bool) -> None:
    """List the devices that models can run on."""
    found = backends.devices()
    if as_json:
        for device in found:
            terminal.print_json(dataclasses.asdict(device))
    else:
        terminal.print_table([HEADINGS, *map(_row, found)])
        for device in found:
            for note in device.notes:
                terminal.note(f"{device.id}: {note}")
    if reason := why_no_gpu():
        terminal.note(f"--device auto takes the CPU: {reason}")
        for line in drivers.advice(has_loader()):
            terminal.note(f"  {line}")


def _row(device: backends.DeviceInfo) -> tuple[str, ...]:
    memory = f"{device.memory_bytes / 2**30:.1f} GiB" if device.memory_bytes else "-"
    matrix_units = "yes" if device.matrix_units else "no"
    return device.id, device.name, device.kind, memory, ", ".join(device.precisions), matrix_units, device.driver
