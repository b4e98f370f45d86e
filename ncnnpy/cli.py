"""The `ncnnpy` command. Each subcommand is a file in `ncnnpy.commands`; how they fail and warn is settled here."""

from __future__ import annotations

import importlib
import os
import sys
import warnings
from typing import Any

import click

from ncnnpy import __version__
from ncnnpy.commands.common import process, terminal
from ncnnpy.errors import Error
from ncnnpy.files import writing

COMMANDS = ("bench", "devices", "identify", "inspect", "profile", "pull", "run", "tune", "verify")


class _Group(click.Group):
    """Turns errors and warnings into one line each on stderr, with no traceback or source line."""

    def __call__(self, *arguments: Any, **named: Any) -> Any:
        if sys.platform == "win32" and not arguments:
            # Left to itself, Click expands `~` there, but also a quoted pattern, before a job can search with it.
            named.setdefault("args", list(map(os.path.expanduser, sys.argv[1:])))
        with process.guarded():
            try:
                with writing("to stdout"):  # The help and the version are printed outside `invoke`.
                    return super().__call__(*arguments, **named)
            except Error as error:
                terminal.complain(error)
                sys.exit(1)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        """Only the subcommand that runs is imported. A misspelt name needs them all, to suggest one."""
        for name in [cmd_name] if cmd_name in COMMANDS else COMMANDS:
            self.add_command(getattr(importlib.import_module(f"ncnnpy.commands.{name}"), name))
        return self.commands.get(cmd_name)

    def invoke(self, ctx: click.Context) -> Any:
        with warnings.catch_warnings():
            warnings.showwarning = _show_warning
            try:
                return super().invoke(ctx)
            except Error as error:
                terminal.complain(error)
                ctx.exit(1)
            except OSError as error:
                terminal.complain(Error(f"{error.filename}: {error.strerror}") if error.filename else error)
                ctx.exit(1)
            except MemoryError:
                terminal.complain(Error("the host is out of memory"))
                ctx.exit(1)


def _show_warning(message: Warning | str, *origin: Any, **named_origin: Any) -> None:
    terminal.note(f"warning: {message}")


@click.group(
    "ncnnpy",
    cls=_Group,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
)
@click.version_option(__version__, message="ncnnpy %(version)s")
def main() -> None:
    """Run ncnn models on any Vulkan GPU."""
