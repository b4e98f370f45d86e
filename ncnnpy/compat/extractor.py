"""One run of a net: blobs are put in and taken out one at a time."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ncnnpy.arrays import Array
from ncnnpy.compat.loaded import LoadedModel
from ncnnpy.compat.mat import Mat, held_by, hold, unwrap, wrap
from ncnnpy.compat.pending import Pending, array_of
from ncnnpy.compat.status import OK, failure
from ncnnpy.errors import Error

_CHEAP_COPY_BYTES = 64 << 10


class Extractor:
    _asked: frozenset[str] = frozenset()

    def __init__(self, loaded: Callable[[], LoadedModel] | None = None) -> None:
        """`loaded` raises if the net is not loaded, which `input` and `extract` then report."""
        if loaded is None:
            raise TypeError("No constructor: an Extractor comes from Net.create_extractor")
        self._loaded = loaded
        self._feed: dict[str, Array | Pending] = {}
        self._results: dict[str, Array] = {}
        self._used: LoadedModel | None = None

    def __enter__(self) -> Extractor:
        return self

    def __exit__(self, *_: object) -> None:
        self.clear()

    def __del__(self) -> None:
        if self._asked:
            self._forget()

    def clear(self) -> None:
        self._forget()
        self._feed = {}

    def input(self, blob_name: str | int, mat: Mat) -> int:
        """The Mat is not copied: it is read when a blob is extracted."""
        try:
            blob = self._loaded().name(blob_name, "input")
        except Error as error:
            return failure(error)
        self._forget()
        self._feed[blob] = held_by(mat)
        return OK

    def extract(self, blob_name: str | int, feat: Mat | int | None = None, type: int = 0) -> Any:  # noqa: A002
        """The return code and the blob; or, if `feat` is a Mat to put it in, the code alone."""
        try:
            code, mat = OK, wrap(self._take(blob_name))
        except Error as error:
            code, mat = failure(error), Mat()
        if not isinstance(feat, Mat):
            return code, mat
        hold(feat, unwrap(mat))
        return code

    def _take(self, blob_name: str | int) -> Array:
        loaded = self._used = self._loaded()
        blob = loaded.name(blob_name, "output")
        if blob in self._feed:
            return array_of(self._feed[blob]).copy()
        if blob in self._asked:
            loaded.asked_twice.add(blob)
        if blob not in self._results:
            self._results |= loaded.run(self._feed, blob, self._asked.union(self._results))
        self._asked |= {blob}
        # The program may write to what it gets, so a result that is kept has to be copied. Large ones are given away.
        if self._results[blob].nbytes <= _CHEAP_COPY_BYTES or blob in loaded.asked_twice:
            return self._results[blob].copy()
        return self._results.pop(blob)

    def _forget(self) -> None:
        if self._asked and self._used:
            self._used.learn(self._feed, self._asked)
        self._asked, self._results = frozenset(), {}

    def _ignore(self, *_: object, **__: object) -> None:
        """Has no effect: a plan manages its own memory and threads."""

    set_light_mode = set_num_threads = set_blob_allocator = set_workspace_allocator = _ignore
    set_blob_vkallocator = set_workspace_vkallocator = set_staging_vkallocator = _ignore
