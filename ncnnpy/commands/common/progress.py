"""Progress bars on stderr, if that is a terminal."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.progress import Progress


class TileBar:
    """Appears at the first call, and goes at the last tile or at the end of a `with` block."""

    def __init__(self, label: str = "tiles") -> None:
        self._label = label
        self._bar: Progress | None = None

    def __call__(self, done: int, total: int) -> None:
        if not sys.stderr.isatty():
            return
        if self._bar is None:
            from rich.console import Console
            from rich.progress import Progress

            console = Console(stderr=True)
            self._bar = Progress(console=console, transient=True, redirect_stdout=False, redirect_stderr=False)
            self._bar.add_task(self._label)
            self._bar.start()
        self._bar.update(self._bar.task_ids[0], completed=done, total=total)
        if done == total:
            self.__exit__()

    def __enter__(self) -> None:
        pass

    def __exit__(self, *exception: object) -> None:
        if self._bar is not None:
            self._bar.stop()
            self._bar = None


class JobBar:
    """How many inputs or frames are done, their rate, and the time left."""

    def __init__(self, unit: str, total: int | None) -> None:
        self._bar: Progress | None = None
        if total == 1 or not sys.stderr.isatty():
            return
        from rich import progress
        from rich.console import Console

        self._bar = progress.Progress(
            progress.BarColumn(),
            progress.MofNCompleteColumn(),
            "{task.description}, {task.fields[rate]:.1f} a second,",
            progress.TimeRemainingColumn(),
            "left",
            console=Console(stderr=True),
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        self._bar.add_task(unit, total=total, rate=0)

    def advance(self, was_finished: bool = False) -> None:
        """What an earlier run finished leaves the total, so that it does not count towards the rate."""
        if self._bar is None:
            return
        [task] = self._bar.tasks
        if was_finished:
            self._bar.update(task.id, total=task.total and task.total - 1)
        else:
            self._bar.update(task.id, advance=1, rate=task.speed or 0)
        self._bar.start()

    def hide(self) -> None:
        """Make way for other text. The bar comes back when it next advances."""
        if self._bar is not None and self._bar.live.is_started:
            self._bar.stop()
