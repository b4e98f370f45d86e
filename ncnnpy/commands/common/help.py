"""The `--help` of a command with many options."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import click


class GroupedCommand(click.Command):
    """Lists its options under headings, and ends with examples.

    `headings` is keyed by the flag that each stands above. `examples` maps what each does to its command line.
    """

    def __init__(self, *args: Any, headings: Mapping[str, str], examples: Mapping[str, str], **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._headings, self._examples = headings, examples

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        groups: dict[str, list[tuple[str, str]]] = {}
        heading = "Options"
        for param in self.get_params(ctx):
            heading = self._headings.get(max(param.opts, key=len), heading)
            if isinstance(param, click.Option) and (record := param.get_help_record(ctx)):
                groups.setdefault(heading, []).append(record)
        for heading, records in groups.items():
            with formatter.section(heading):
                formatter.write_dl(records)

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Examples"):
            for purpose, line in self._examples.items():
                # \b keeps click from wrapping a line that is meant to be pasted.
                formatter.write_text(f"\b\n# {purpose}\n{line}")
