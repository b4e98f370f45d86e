"""`ncnnpy pull`: a pretrained model by name, or the list of them."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from ncnnpy.catalog import is_pulled, pullable_names
from ncnnpy.commands.common import terminal
from ncnnpy.errors import InputError

if TYPE_CHECKING:
    from ncnnpy.zoo.entries import Entry


@click.command()
@click.argument("name", required=False)
def pull(name: str | None) -> None:
    """Fetch a pretrained model, or list them.

    It is kept in your cache folder, where the other commands find it by name. Without a NAME, the models are listed
    with their sizes and licences.
    """
    from ncnnpy.zoo.entries import entry
    from ncnnpy.zoo.pull import pull as fetch

    if name is None:
        _list([entry(listed) for listed in pullable_names()])
        return
    try:
        wanted = entry(name)
    except InputError as error:
        raise click.BadParameter(str(error), param_hint="NAME") from error
    terminal.say(str(fetch(name, _announce)))
    terminal.note(f"now try: ncnnpy run {wanted.name} {wanted.example}")


def _list(entries: list[Entry]) -> None:
    marks = {caution: "*" * n for n, caution in enumerate(sorted({x.caution for x in entries} - {""}, reverse=True), 1)}
    rows = [
        (
            x.name,
            _megabytes(sum(part.size for part in x.with_chain())).rjust(7),
            "yes" * is_pulled(x.name),
            f"{x.license} {marks.get(x.caution, '')}",
            x.description,
        )
        for x in entries
    ]
    terminal.print_table([("name", "size".rjust(7), "pulled", "licence", "what it is"), *rows])
    for caution, mark in marks.items():
        terminal.say(f"{mark} {caution}")


def _announce(source: Entry) -> None:
    terminal.note(
        f"fetching {source.name} from {source.repository}: {_megabytes(source.size)}, licence: {source.license}"
    )
    if source.caution:
        terminal.note(f"warning: {source.name}: {source.caution}")


def _megabytes(size: int) -> str:
    return f"{size / 1e6:.1f} MB"
