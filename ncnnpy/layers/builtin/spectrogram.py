"""The short-time Fourier transform and its inverse, each as one convolution in fp32.

Cut into hops, a signal is a picture of one row whose channels are the samples of a hop. A frame spans a few
neighbouring hops, so both taking frames and adding overlapping ones back up are a short kernel along that row.
"""

from __future__ import annotations

import math

import numpy as np

from ncnnpy.arrays import Array
from ncnnpy.errors import ShapeError
from ncnnpy.graph.expr import Fn
from ncnnpy.graph.tensor import Tensor, concat
from ncnnpy.layers.base import Layer, builtin
from ncnnpy.layers.params import Flag, Int

MAX_FRAME = 8192
"""The weights grow with the square of a frame's length, and no file has to hold them."""

_WINDOWS = {0: (1.0, 0.0), 1: (0.5, 0.5), 2: (0.54, 0.46)}
"""a and b of a - b cos(2 pi i / winlen): flat, Hann and Hamming."""

_ZEROS, _EDGE, _REFLECT = range(3)
_COMPLEX, _MAGNITUDE, _POWER = range(3)
_REAL, _IMAGINARY = 1, 2


class _Fourier(Layer):
    n_fft = Int(0, least=1)
    hoplen = Int(2, least=0)
    """0 is a quarter of n_fft."""
    winlen = Int(3, n_fft, least=1)
    window_type = Int(4, choices=_WINDOWS)
    center = Flag(5, True)
    normalized = Int(7, choices=range(3))

    @property
    def hop(self) -> int:
        return self.hoplen or self.n_fft // 4

    @property
    def taps(self) -> int:
        """How many hops a frame touches."""
        return -(-self.n_fft // self.hop)

    def check(self) -> None:
        if self.n_fft > MAX_FRAME or not 1 <= self.hop <= MAX_FRAME:
            raise self.error(f"n_fft and hoplen must be from 1 to {MAX_FRAME}, not {self.n_fft} and {self.hop}")
        if self.winlen > self.n_fft:
            raise self.error(f"a window of {self.winlen} is longer than n_fft, {self.n_fft}")
        if not self._norm():
            raise self.error("it is normalised by a window that is all zeros")

    def _window(self) -> Array:
        """Centred in the frame, and filled up with zeros to whole hops."""
        a, b = _WINDOWS[self.window_type]
        before = (self.n_fft - self.winlen) // 2
        window = a - b * np.cos(2 * np.pi * np.arange(self.winlen) / self.winlen)
        return np.pad(window, (before, self.taps * self.hop - self.winlen - before))

    def _norm(self) -> float:
        """What a spectrum is divided by."""
        return math.sqrt([1, self.n_fft, np.sum(self._window() ** 2)][self.normalized])

    def _waves(self, frequencies: int, gain: float) -> Array:
        """cos and -sin of each frequency under the window, as (frequencies, 2, taps, hop)."""
        angles = 2 * np.pi * np.arange(self.n_fft) / self.n_fft
        circle = np.array([np.cos(angles), -np.sin(angles)], np.float32)
        window = (self._window() * gain).astype(np.float32)
        phases = np.outer(np.arange(frequencies, dtype=np.int32), np.arange(len(window), dtype=np.int32)) % self.n_fft
        return np.asarray(circle[:, phases] * window).swapaxes(0, 1).reshape(frequencies, 2, self.taps, self.hop)


@builtin
class Spectrogram(_Fourier):
    """The spectra of a signal's overlapping frames: (frequencies, frames) magnitudes or powers, or complex pairs."""

    power = Int(1, choices=(_COMPLEX, _MAGNITUDE, _POWER))
    pad_type = Int(6, _REFLECT, choices=(_ZEROS, _EDGE, _REFLECT))
    onesided = Flag(8, True)

    def lower(self, x: Tensor) -> Tensor:
        if x.size != x.shape[-1]:
            raise ShapeError("it takes one row of samples")
        signal = x.reshape(-1).wide()
        if self.center and self.n_fft > 1:
            signal = self._padded(signal, self.n_fft // 2)
        if signal.size < self.n_fft:
            raise ShapeError(f"the signal is shorter than a frame of {self.n_fft}")
        frames = (signal.size - self.n_fft) // self.hop + 1
        length = (frames + self.taps - 1) * self.hop
        hops = signal.pad([(0, max(length - signal.size, 0))])[:length].reshape(1, -1, self.hop).transpose(2, 0, 1)

        frequencies = self.n_fft // 2 + 1 if self.onesided else self.n_fft
        kernel = self.derived(
            "kernel",
            (2 * frequencies, self.hop, 1, self.taps),
            lambda: self._waves(frequencies, 1 / self._norm()).transpose(1, 0, 3, 2),
        )
        parts = hops.conv(kernel.wide()).reshape(2, frequencies, frames)
        if self.power == _COMPLEX:
            return parts.transpose(1, 2, 0)
        real, imaginary = parts[:1].reshape(-1, frames), parts[1:].reshape(-1, frames)
        power = real * real + imaginary * imaginary
        return power if self.power == _POWER else power.apply(Fn.SQRT)

    def _padded(self, signal: Tensor, width: int) -> Tensor:
        if self.pad_type == _ZEROS:
            return signal.pad([(width, width)])
        if self.pad_type == _EDGE:
            return concat([signal[:1].broadcast_to(width), signal, signal[-1:].broadcast_to(width)], 0)
        if signal.size <= width:
            raise ShapeError(f"the signal is too short to reflect {width} samples at each end")
        return concat([signal[width:0:-1], signal, signal[-width - 1 : -1][::-1]], 0)


@builtin
class InverseSpectrogram(_Fourier):
    """The signal whose frames have the given (frequencies, frames, 2) spectra: its complex pairs, or one part."""

    returns = Int(1, choices=(_COMPLEX, _REAL, _IMAGINARY))

    def lower(self, x: Tensor) -> Tensor:
        frequencies, frames, pair = x.expect(3)
        if pair != 2 or frequencies not in (self.n_fft // 2 + 1, self.n_fft):
            raise ShapeError(f"it takes ({self.n_fft // 2 + 1} or {self.n_fft} frequencies, frames, 2)")
        parts = 2 if self.returns == _COMPLEX else 1
        kernel = self.derived(
            f"kernel for {frequencies}",
            (self.hop * parts, 2 * frequencies, 1, self.taps),
            lambda: self._kernel(frequencies),
        )
        spectra = x.wide().transpose(0, 2, 1).reshape(-1, 1, frames)
        hops = spectra.conv(kernel.wide(), pads=[(0, 0), (self.taps - 1, self.taps - 1)])
        evened = hops * Tensor.of(self._gains(frames).T.repeat(parts, 0)[:, None]).wide()
        trim = self.n_fft // 2 if self.center else 0
        signal = evened.transpose(1, 2, 0).reshape(-1, parts)[trim : (frames - 1) * self.hop + self.n_fft - trim]
        return signal if self.returns == _COMPLEX else signal.reshape(-1)

    def _kernel(self, frequencies: int) -> Array:
        """What each part of each frequency adds to each part of each sample, as (hop, parts, frequencies, 2, taps)."""
        real = self._waves(frequencies, self._norm() / self.n_fft)
        imaginary = np.stack([-real[:, 1], real[:, 0]], 1)
        # A frequency that is left out is the conjugate of its mirror image: real parts double, imaginary ones cancel.
        mirrored = slice(1, self.n_fft - frequencies + 1)
        real[mirrored] *= 2
        imaginary[mirrored] = 0
        parts = {_COMPLEX: [real, imaginary], _REAL: [real], _IMAGINARY: [imaginary]}[self.returns]
        return np.stack(parts)[:, :, :, ::-1].transpose(4, 0, 1, 2, 3)

    def _gains(self, frames: int) -> Array:
        """For each sample of each hop, 1 over the sum of the squared windows that cover it, if any does."""
        squares = self._window().reshape(self.taps, self.hop) ** 2
        cover = np.stack([np.convolve(column, np.ones(frames)) for column in squares.T], 1)
        return np.asarray(1 / np.where(cover, cover, 1))
