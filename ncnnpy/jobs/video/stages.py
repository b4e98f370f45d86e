"""A stage of a pipeline: a generator that runs ahead of its reader, in a thread of its own."""

from __future__ import annotations

import contextlib
import queue
import threading
from collections.abc import Generator
from typing import TypeVar

T = TypeVar("T")


def in_thread(items: Generator[T, None, None], depth: int, name: str) -> Generator[T, None, None]:
    """The same items, and the same error if there is one. Up to `depth` wait. Closing this closes `items`."""
    ready: queue.SimpleQueue[tuple[T] | BaseException | None] = queue.SimpleQueue()
    room: queue.SimpleQueue[bool] = queue.SimpleQueue()
    is_wanted = True

    def produce() -> None:
        try:
            with contextlib.closing(items):
                for count, item in enumerate(items, 1):
                    ready.put((item,))
                    if count >= depth:
                        room.get()
                    if not is_wanted:
                        break
        except BaseException as error:  # noqa: BLE001 (the reader raises it)
            ready.put(error)
        else:
            ready.put(None)

    thread = threading.Thread(target=produce, name=name, daemon=True)
    thread.start()
    try:
        while isinstance(message := ready.get(), tuple):
            room.put(True)
            yield message[0]
        if message is not None:
            raise message
    finally:
        is_wanted = False
        room.put(True)
        thread.join()
