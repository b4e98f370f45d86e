"""`ncnnpy tune`: find the fastest tiles for a model on this device."""

from __future__ import annotations

from typing import Any

import click

from ncnnpy.commands.common import options, terminal, workload
from ncnnpy.diagnostics.tune import tune_tiles


@click.command()
@workload.flags
@click.option(
    "--tries", default=6, show_default=True, type=click.IntRange(2), metavar="N", help="Tiles to time for each product."
)
@options.as_json
def tune(tries: int, as_json: bool, **flags: Any) -> None:
    """Fit a model's kernels to this GPU.

    It times the likeliest tiles for each convolution and matrix product, and keeps the fastest for later runs.
    MODEL is a .param file, its .bin, their folder, or the name of a pulled model.
    """
    work = workload.Workload(**flags)
    found = tune_tiles(work.backend, work.link, work.inputs, tries)
    path = str(work.backend.tuned_path)
    if as_json:
        counts = {"products": found.problems, "changed": len(found.winners)}
        times = {"before_seconds": found.before_seconds, "after_seconds": found.after_seconds, "gain": found.gain}
        terminal.print_json({**work.setup(), **counts, **times, "file": path})
        return
    rows = [*work.heading(), ("products", f"{found.problems}, of which {len(found.winners)} get another tile")]
    rows.append(("before", f"{found.before_seconds * 1e3:.3f} ms on the device"))
    if found.winners:
        rows += [("after", f"{found.after_seconds * 1e3:.3f} ms"), ("gain", f"{found.gain:.2f}x"), ("saved in", path)]
    else:
        rows.append(("gain", "none that can be measured, so the usual tiles stay"))
    terminal.print_table(rows)
