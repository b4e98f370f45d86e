"""Choosing the next token from the scores of all."""

from __future__ import annotations

import math
from dataclasses import dataclass
from numbers import Integral, Real

import numpy as np

from ncnnpy.arrays import Array
from ncnnpy.errors import InputError


@dataclass
class Sampler:
    """The steps are in the usual order: the penalty, the temperature, top-k, and then top-p."""

    temperature: float
    seed: int
    top_k: int = 0
    top_p: float = 1.0
    repetition_penalty: float = 1.0

    def __post_init__(self) -> None:
        check("temperature", self.temperature, Real, 0)
        check("seed", self.seed, Integral, 0)
        check("top_k", self.top_k, Integral, 0)
        check("top_p", self.top_p, Real, 0, 1)
        check("repetition_penalty", self.repetition_penalty, Real, 0.01, 100)
        self._random = np.random.default_rng(self.seed)
        self._chosen: set[int] = set()

    def choose(self, logits: Array) -> int:
        if self.repetition_penalty != 1:
            logits, seen = logits.copy(), list(self._chosen)
            logits[seen] *= np.where(logits[seen] < 0, self.repetition_penalty, 1 / self.repetition_penalty)
        token = self._draw(logits) if self.temperature else int(logits.argmax())
        self._chosen.add(token)
        return token

    def _draw(self, logits: Array) -> int:
        count = min(self.top_k or len(logits), len(logits))
        best = np.argpartition(logits, -count)[-count:]
        best = best[np.argsort(-logits[best])]
        totals = np.exp((logits[best].astype(np.float64) - logits[best[0]]) / self.temperature).cumsum()
        kept = totals[np.searchsorted(totals, self.top_p * totals[-1])]
        return int(best[np.searchsorted(totals, self._random.random() * kept)])


def check(name: str, value: float, kind: type, least: float, most: float = math.inf) -> None:
    if not (isinstance(value, kind) and least <= value <= most and value != math.inf):
        span = f"of {least} or more" if most == math.inf else f"from {least} to {most}"
        raise InputError(f"{name} must be a {'whole ' * (kind is Integral)}number {span}, not {value!r}")
