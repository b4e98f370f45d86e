"""A model for speech: give it a recording, and it gives what was said."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Callable
from pathlib import Path

import numpy as np

from ncnnpy.arrays import Array
from ncnnpy.errors import InputError, ModelError
from ncnnpy.extras import needing
from ncnnpy.format.locate import model_path, whisper_stems
from ncnnpy.tasks.speech.transcript import Phrase, Transcript


class Transcriber:
    """Transcribes speech with Whisper. Any number of threads may use it at once.

    `model` is a folder with ncnn's Whisper files, one of those files, or the name of a pulled model.
    """

    def __init__(self, model: str | os.PathLike[str], *, device: str = "auto", precision: str = "auto") -> None:
        with needing("speech", "transcribing"):
            from ncnnpy.tasks.speech.sound import samples_of
            from ncnnpy.tasks.speech.whisper import Whisper

        if not (stems := whisper_stems(path := model_path(model))):
            raise ModelError(f"{path} is no Whisper model: that has files such as whisper_tiny_fbank.ncnn.param")
        if len(stems) > 1:
            names = ", ".join(f"{stem.name}_decoder.ncnn.param" for stem in stems)
            raise ModelError(f"the folder {path} holds several models: name one of {names}")
        self._whisper, self._samples_of = Whisper(stems[0], device, precision), samples_of
        self.decoder = self._whisper.decoder

    def __call__(
        self,
        source: str | os.PathLike[str] | Array,
        *,
        language: str | None = None,
        on_segment: Callable[[Phrase], None] = lambda _: None,
    ) -> Transcript:
        """`source` is a file of sound or video, or samples from -1 to 1 of one channel at 16,000 a second.

        `language` is a code such as "en"; without it, the first speech tells. `on_segment` gets each as it is heard.
        """
        from ncnnpy.tasks.speech.listener import Listener

        listener = Listener(self._whisper, language, on_segment)
        if not isinstance(source, str | os.PathLike):
            return listener.transcript(iter([_checked(source)]))
        with contextlib.closing(self._samples_of(Path(source), listener.doubt)) as runs:
            return listener.transcript(runs)

    def close(self) -> None:
        """Free the model's memory on the device."""
        self._whisper.close()

    def __enter__(self) -> Transcriber:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _checked(samples: object) -> Array:
    if not (isinstance(samples, np.ndarray) and samples.ndim == 1 and samples.dtype.kind == "f"):
        raise InputError("a recording is a path, or an array of floats with one axis: 16,000 samples a second")
    if not np.isfinite(samples).all():
        raise InputError("the samples hold NaN or infinity")
    return samples.astype(np.float32, copy=False)
