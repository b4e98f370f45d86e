"""`ncnnpy run MODEL talk.wav`: what was said, printed as it is heard or written into a file."""

from __future__ import annotations

import glob
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from ncnnpy.commands.common import blas, options, terminal
from ncnnpy.errors import InputError
from ncnnpy.files import check_writable
from ncnnpy.format.locate import model_path, whisper_stems
from ncnnpy.jobs import pipes
from ncnnpy.jobs.inputs import is_folder, is_pattern
from ncnnpy.jobs.outputs import refuse_replacing
from ncnnpy.tasks.speech.transcriber import Transcriber
from ncnnpy.tasks.speech.transcript import Phrase, suffix_of


def transcribe(
    model: str,
    inputs: Sequence[str],
    device: str,
    precision: str,
    language: str | None = None,
    output: str | None = None,
    as_json: bool = False,
) -> bool:
    """Whether every input succeeded."""
    inputs = [name for text in inputs for name in _files(text)]
    if output is not None:
        _check_output(Path(output), inputs, model)
    started = time.perf_counter()
    transcriber = Transcriber(model, device=device, precision=precision)
    options.mention_fallback(net := transcriber.decoder)
    if net.device.id == "cpu":
        blas.release()

    def show(segment: Phrase) -> None:
        if not as_json:
            terminal.say(segment.text)

    failures = 0
    for name in inputs:
        if len(inputs) > 1 and not as_json:
            terminal.say(f"{name}:")
        try:
            with _as_file(name) as file:
                transcript = transcriber(file, language=language, on_segment=show)
        except InputError as error:
            failures += 1
            terminal.complain(error)
            if as_json:
                terminal.print_json({"input": name, "error": str(error)})
            continue
        if as_json:
            terminal.print_json({"input": name, **transcript.to_json()})
        if not transcript.segments:
            terminal.note(f"no speech was heard in {name}")
        elif language is None:
            terminal.note(f"assuming --language {transcript.language} for {name}")
        for doubt in transcript.doubts:
            terminal.note(f"warning: {name}: {doubt}")
        if output is not None:
            transcript.save(output)
            terminal.note(f"wrote {output}")
    if failures < len(inputs):
        terminal.note(f"{options.where(net)}: done in {terminal.duration(time.perf_counter() - started)}")
    return not failures


def _files(text: str) -> list[str]:
    if is_folder(text):
        raise InputError(f"{text} is a folder: name its sound files, as in {Path(text, '*.wav')}")
    found = sorted(glob.glob(text, recursive=True)) if is_pattern(text) else [text]  # noqa: PTH207 (a whole path)
    if not found:
        raise InputError(f"no file matches {text}")
    return found


@contextmanager
def _as_file(name: str) -> Iterator[str]:
    """Some containers cannot be read in one pass, so stdin goes through a file."""
    if name != pipes.PIPE:
        yield name
        return
    with pipes.from_stdin("sound") as item:
        try:
            yield item.name
        except InputError as error:
            raise InputError(str(error).replace(item.name, "stdin")) from error


def _check_output(output: Path, inputs: Sequence[str], model: str) -> None:
    suffix_of(output)
    if len(inputs) > 1:
        raise InputError(f"{output} holds the transcript of one input: run each by itself, or use --json")
    vocabularies = (stem.with_name("whisper_vocab.txt") for stem in whisper_stems(model_path(model)))
    refuse_replacing([output], [Path(inputs[0]), *vocabularies])
    check_writable(output)
