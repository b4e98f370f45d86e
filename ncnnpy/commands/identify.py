"""`ncnnpy identify`: what a model is, and on what evidence."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from ncnnpy.commands.common import options, terminal
from ncnnpy.settings.settings import as_flags, as_plain


@click.command()
@click.argument("model")
@click.argument("picture", required=False, type=click.Path(path_type=Path))
@click.option("--save-card", is_flag=True, help="Write the chosen settings into the model's card.")
@options.device
@options.precision
@options.as_json
def identify(model: str, picture: Path | None, save_card: bool, as_json: bool, **where: Any) -> None:
    """Say what a model is, and how that is known.

    It shows what the card, the catalogue and the graph say, and how each usual way to feed the model scores on a test
    picture. With a PICTURE of your own, it also shows the answer that each gives for that.
    """
    from ncnnpy.diagnostics.identity import examine
    from ncnnpy.tasks.task_runner import TaskRunner

    tasks = TaskRunner(model, note=lambda _: None, **where)
    options.mention_fallback(tasks.net)
    found = examine(tasks, picture)
    if as_json:
        trial = [{**row._asdict(), "settings": as_plain(row.settings)} for row in found.trial]
        terminal.print_json({**found._asdict(), "settings": as_plain(found.settings), "trial": trial})
    else:
        terminal.print_table([*found.evidence.items(), ("settings", as_flags(found.settings))])
        terminal.say("")
        header = ("score", "as", "with", *(["answer"] if picture else []))
        rows = [
            ("-" if x.score is None else f"{x.score:.2f}", x.family, as_flags(x.settings), *filter(None, [x.answer]))
            for x in found.trial
        ]
        terminal.print_table([header, *rows])
        for doubt in found.doubts:
            terminal.note(f"warning: {doubt}")
    if save_card:
        terminal.note(f"wrote {tasks.save_card()}")
