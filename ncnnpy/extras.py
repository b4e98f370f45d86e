"""The optional libraries, imported when they are first needed."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from ncnnpy.errors import Error


@contextlib.contextmanager
def needing(extra: str, purpose: str) -> Iterator[None]:
    """Around the import of a module that stands on an extra."""
    try:
        yield
    except ImportError as error:
        raise Error(f'{purpose} needs an extra ({error}): pip install "ncnnpy[{extra}]"') from error
