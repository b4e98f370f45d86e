"""A recording of any length, window by window. Each window starts where the last whole phrase ended."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from ncnnpy.arrays import Array
from ncnnpy.tasks.speech.activity import RATE, active_times
from ncnnpy.tasks.speech.tokens import TIMES_A_SECOND
from ncnnpy.tasks.speech.transcript import Phrase, Transcript
from ncnnpy.tasks.speech.whisper import WINDOW, Hearing, Whisper

NO_SPEECH, LEAST_CONFIDENCE = 0.6, -1.0
"""Whisper's makers take a window for silent if it is over the first and under the second."""
MARGIN = 1
"""In seconds: the silence that is kept before a sound, and how far off a phrase's times may be."""


class Listener:
    def __init__(self, whisper: Whisper, language: str | None, on_segment: Callable[[Phrase], None]) -> None:
        self._whisper, self._tokens, self._on_segment = whisper, whisper.tokens, on_segment
        self._language = None if language is None else whisper.tokens.language(language)
        self._offset = 0
        """Of the window, in samples."""
        self._text = ""
        self._segments: list[Phrase] = []
        self._doubts: list[str] = []

    def doubt(self, sentence: str) -> None:
        if sentence not in self._doubts:
            self._doubts.append(sentence)

    def transcript(self, runs: Iterator[Array]) -> Transcript:
        """Little more than a window of the samples is in memory at once."""
        ahead = np.zeros(0, np.float32)
        while (ahead := _filled(ahead, runs)).size:
            done = self._hear(ahead[:WINDOW], is_last=len(ahead) <= WINDOW)
            ahead, self._offset = ahead[done:], self._offset + done
        language = None if self._language is None else self._tokens.code(self._language)
        return Transcript(self._text.strip(), language, tuple(self._segments), self._doubts)

    def _hear(self, samples: Array, is_last: bool) -> int:
        """How many of the samples are done with."""
        active = active_times(samples)
        if not active.size:
            return len(samples) if is_last else WINDOW - MARGIN * RATE
        if active[0] > 2 * MARGIN:
            return int((active[0] - MARGIN) * RATE)
        quiet_from = int((active[-1] + 2 * MARGIN) * RATE)
        is_whole, samples = is_last or quiet_from < len(samples), samples[:quiet_from]
        hearing = Hearing(self._whisper, samples)
        language = self._language or hearing.language
        said = self._said(hearing, language, is_whole, is_brief=len(active) < 5)
        phrases, unfinished = self._phrases(said, len(samples) / RATE)
        done = len(samples)
        if not is_whole and unfinished.start >= MARGIN:  # The next window hears the rest.
            done = round(unfinished.start * RATE)
        else:
            phrases.append(unfinished)
        for start, end, text in phrases:
            if any(map(str.isalnum, text)) and ((start - MARGIN < active) & (active < end + MARGIN)).any():
                self._language = language
                self._add(start, end, text)
        return done

    def _said(self, hearing: Hearing, language: int, is_whole: bool, is_brief: bool) -> Sequence[int]:
        """Tokens with times. The model hears better without times, and they are needed first only to cut a window."""
        decoded = hearing.decode(language, timed=not is_whole)
        place = f"{self._offset / RATE:.0f} s"
        if hearing.no_speech > NO_SPEECH:
            if is_brief:
                return []
            if decoded.confidence < LEAST_CONFIDENCE:
                self.doubt(f"The sound after {place} is left out, since it does not seem to be speech.")
                return []
            self.doubt(f"The sound after {place} may not be speech.")
        elif decoded.confidence < LEAST_CONFIDENCE:
            self.doubt(f"The model is unsure of the words after {place}.")
        if not decoded.has_ended:
            self.doubt(f"The text after {place} did not come to an end, and may repeat itself.")
        return hearing.timed(language, decoded.tokens) if is_whole else decoded.tokens

    def _phrases(self, said: Sequence[int], seconds: float) -> tuple[list[Phrase], Phrase]:
        """Those between two times, and what comes after them."""
        tokens, phrases, start = self._tokens, [], 0.0
        words: list[int] = []
        for token in said:
            if token < tokens.end:
                words.append(token)
                continue
            time = min((token - tokens.first_time) / TIMES_A_SECOND, seconds)
            if words:
                phrases.append(Phrase(start, max(start, time), tokens.vocabulary.text(words)))
            start, words = max(start, time), []
        return phrases, Phrase(start, seconds, tokens.vocabulary.text(words))

    def _add(self, start: float, end: float, text: str) -> None:
        offset = self._offset / RATE
        self._text += text
        self._segments.append(Phrase(round(offset + start, 2), round(offset + end, 2), " ".join(text.split())))
        self._on_segment(self._segments[-1])


def _filled(samples: Array, runs: Iterator[Array]) -> Array:
    """With more than a window, unless the recording ends before that."""
    parts, count = [samples], len(samples)
    while count <= WINDOW and (run := next(runs, None)) is not None:
        parts.append(run)
        count += len(run)
    return np.concatenate(parts) if len(parts) > 1 else samples
