"""The process of the `ncnnpy` command, which `python -m ncnnpy` starts too.

For one photo, starting and ending take far longer than the model does. So the GPU's driver starts while Python imports,
and nothing is taken apart at the end.
"""

from __future__ import annotations

import atexit
import gc
import importlib
import os
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise

_WITH_A_MODEL = {"run", "identify", "inspect", "verify", "bench", "profile", "tune"}


def main() -> None:
    status: list[int] = []
    atexit.register(_leave, status)  # Registered first, it runs after every library's own clean-up.
    gc.disable()  # Importing makes many objects, and no garbage.
    if device := device_to_open(sys.argv[1:]):
        _open_in_a_thread(device)
    from ncnnpy.commands.common import process

    with process.guarded():
        from ncnnpy import cli

        if device:
            importlib.import_module(f"ncnnpy.commands.{sys.argv[1]}")
    gc.freeze()
    gc.enable()
    try:
        cli.main(prog_name="ncnnpy")
    except SystemExit as ending:
        if isinstance(ending.code, int):
            status.append(ending.code)
        raise


def device_to_open(arguments: Sequence[str]) -> str | None:
    """The first device that the command will ask for. It is only a forecast: the flags are read and checked later."""
    words = [part for word in arguments for part in (word.split("=", 1) if word.startswith("--") else [word])]
    if not words or words[0] not in _WITH_A_MODEL or {"-h", "--help", "--scheduler"} & set(words):
        return None
    named = [value for flag, value in pairwise(words) if flag == "--device"]
    first = (named or ["auto"])[-1].split(",")[0].strip().lower()
    return "auto" if first == "all" else first


def _open_in_a_thread(device: str) -> None:
    if device == "cpu":
        return
    from ncnnpy.runtime import choice

    # The binding is pure Python, so it would only take turns with the other imports, and delay the driver.
    if not choice.has_loader():
        return
    if sys.argv[1] == "run":
        from ncnnpy.commands.common import blas

        blas.hold_back()
    usual = sys.getswitchinterval()

    def open_device() -> None:
        sys.setswitchinterval(usual / 20)  # The thread waits for the GIL after each of its many calls to the driver.
        try:
            choice.open_ahead(device)
        finally:
            sys.setswitchinterval(usual)

    threading.Thread(target=open_device, name="opening").start()


def _leave(status: list[int]) -> None:
    """The system frees memory and devices faster than Python and the driver would, one object at a time."""
    if status:
        for stream in (sys.stdout, sys.stderr):
            with suppress(OSError, ValueError):
                stream.flush()
        os._exit(status[0])


if __name__ == "__main__":
    main()
