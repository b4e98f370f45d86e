"""`ncnnpy pull`: a pretrained model by name."""

from __future__ import annotations

import click

from ncnnpy.catalog import CATALOG
from ncnnpy.commands.common import terminal


@click.command()
@click.argument("name", type=click.Choice(list(CATALOG), case_sensitive=False))
def pull(name: str) -> None:
    """Fetch a pretrained model from Hugging Face.

    It is converted to ncnn's format and kept in your cache folder, where the other commands find it by name.
    """
    from ncnnpy.zoo.pull import pull as fetch

    source = CATALOG[name]
    terminal.note(f"fetching {source.repository} ({source.license}) from Hugging Face")
    terminal.say(str(fetch(name)))
    terminal.note(f"now try: ncnnpy run {name} photo.jpg")
