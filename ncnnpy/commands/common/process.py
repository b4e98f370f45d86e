"""The command's own process: standard streams that may be closed or full, and Ctrl-C."""

from __future__ import annotations

import contextlib
import os
import signal
import sys
from collections.abc import Iterator

from ncnnpy.files import remove_temporary

_CLEAR_BAR = b"\r\x1b[K\x1b[?25h"


@contextlib.contextmanager
def guarded() -> Iterator[None]:
    # A closed stdin is empty, what goes to a closed stderr is lost, and a closed stdout fails when it is written to.
    for name, access, mode in (("stdin", os.O_RDONLY, "r"), ("stdout", os.O_RDONLY, "w"), ("stderr", os.O_WRONLY, "w")):
        if getattr(sys, name) is None:
            setattr(sys, name, os.fdopen(os.open(os.devnull, access), mode))
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, _end_now)
    try:
        yield
    finally:
        for stream in (sys.stdout, sys.stderr):
            try:
                stream.flush()
            except OSError:  # It has been reported, and Python would try again as it exits.
                os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def _end_now(number: int, frame: object) -> None:
    """A job may be killed at any moment, so nothing waits for the threads that are deep in a picture."""
    signal.signal(number, signal.SIG_DFL)
    remove_temporary()
    if os.isatty(2):
        os.write(2, _CLEAR_BAR)
    # Dying of the signal tells a shell to stop its loop too.
    signal.raise_signal(number)
    os._exit(128 + number)  # The first process of a container is spared by it.
