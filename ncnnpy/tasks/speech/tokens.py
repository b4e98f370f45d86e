"""Whisper's tokens: those of the text, then the end, the start, the languages, six more, and 1,501 times."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from tokenizers.pre_tokenizers import ByteLevel

from ncnnpy.arrays import Array
from ncnnpy.errors import InputError, ModelError, nearest
from ncnnpy.tasks.language.vocabulary import Vocabulary

LANGUAGES = """
    en zh de es ru ko fr ja pt tr pl ca nl ar sv it id hi fi vi he uk el ms cs ro da hu ta no th ur hr bg lt la mi ml cy
    sk te fa lv bn sr az sl kn et mk br eu is hy ne mn bs kk sq sw gl mr pa si km sn yo so af oc ka be tg sd gu am yi lo
    uz fo ht ps tk nn mt sa lb my bo tl mg as tt haw ln ha ba jw su yue
""".split()  # noqa: SIM905
"""In the order of their tokens. Only the newest models have the last."""
TIMES_A_SECOND = 50
_TIMES = 30 * TIMES_A_SECOND + 1
_ANNOTATIONS = (
    *'"#()*+/:;<=>@[\\]^_`{|}~「」『』♩♪♫♬♭♮♯',
    *(mark * count for mark in "<>-()♪" for count in (2, 3)),
    *("-(", "-[", "('", '("', "[[", "]]", "{{", "}}"),
)
"""Subtitles name speakers and noises with these marks, and the model has learnt from subtitles."""


class Tokens:
    def __init__(self, vocabulary: Path, count: int) -> None:
        """`count` is the number of scores that the model gives."""
        self.vocabulary = Vocabulary(vocabulary, is_byte_level=True)
        ids = self.vocabulary.ids()
        self.end = ids.get("<|endoftext|>", len(self.vocabulary.tokens))
        self.start = self.end + 1
        self.first_time = count - _TIMES
        translate, self.transcribe, _, _, self.no_speech, self.no_times = range(self.first_time - 6, self.first_time)
        self.languages = range(self.start + 1, translate)
        if len(self.languages) not in (len(LANGUAGES) - 1, len(LANGUAGES)):
            raise ModelError(f"{vocabulary} does not belong to this model: {self.end:,} tokens do not fit {count:,}")
        spell = ByteLevel(add_prefix_space=False, use_regex=False).pre_tokenize_str
        marks = [spell(x)[0][0] for x in (" -", " '", *_ANNOTATIONS, *(f" {x}" for x in _ANNOTATIONS))]
        marks += [spell(x)[0][0][:-1] for x in ("♪", " ♪")]  # The bytes that all the notes start with.
        self._never = np.array([*(ids[x] for x in marks if x in ids), *range(self.start, self.first_time)])
        self._never_first = [self.end, *(ids[x] for x, _ in spell(" ") if x in ids)]

    def language(self, code: str) -> int:
        known = LANGUAGES[: len(self.languages)]
        if (code := str(code).strip().lower()) not in known:
            raise InputError(f"{code!r} is not the code of a language that Whisper knows: {nearest(code[:2], known)}")
        return self.languages[known.index(code)]

    def code(self, language: int) -> str:
        return LANGUAGES[self.languages.index(language)]

    def allowed(self, logits: Array, said: Sequence[int], timed: bool) -> Array:
        """The scores, without the tokens that may not follow those that were `said`."""
        logits = logits.copy()
        logits[self._never] = -np.inf
        if not said:
            logits[self._never_first] = -np.inf
        if timed:
            self._keep_time(logits, said)
        else:
            logits[self.first_time :] = -np.inf
        return logits

    def _keep_time(self, logits: Array, said: Sequence[int]) -> None:
        """Each phrase stands between two times, and time does not run back."""
        words, times = logits[: self.first_time], logits[self.first_time :]
        past = [token - self.first_time for token in said if token >= self.first_time]
        if not said:
            words[:] = -np.inf
        elif len(past) % 2 == 0:  # A phrase has ended, and the next may start at once.
            words[: self.end] = times[: past[-1]] = -np.inf
        elif said[-1] >= self.first_time:
            times[:] = -np.inf
        else:
            times[: past[-1] + 1] = -np.inf
        # The chance of a time is spread over many tokens.
        if np.logaddexp.reduce(times) > words.max():
            words[:] = -np.inf
