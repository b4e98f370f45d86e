"""What a program may know of a compiled model."""

from __future__ import annotations

from typing import NamedTuple

from ncnnpy.runtime.backends import Program


class Footprint(NamedTuple):
    """What one segment takes on the device."""

    dispatches: int
    device_bytes: int

    @staticmethod
    def of(program: Program) -> Footprint:
        return Footprint(program.dispatches, program.device_bytes)


class Plan:
    """A model compiled for one set of input shapes and outputs.

    The shapes after a host layer depend on the data, so the figures count that part once a run has reached it.
    """

    def __init__(self, host_layers: tuple[str, ...], segments: list[Footprint]) -> None:
        self.host_layers = host_layers
        """The names of the layers that are left to the CPU."""
        self._segments = segments

    @property
    def dispatches(self) -> int:
        """How many kernels one run launches on the device."""
        return sum(segment.dispatches for segment in self._segments)

    @property
    def device_bytes(self) -> int:
        """The device memory that one run needs: for its weights, its inputs and the values on the way."""
        return sum(segment.device_bytes for segment in self._segments)

    def __repr__(self) -> str:
        return (
            f"<Plan: {self.dispatches} dispatches, {self.device_bytes:,} bytes, host layers {list(self.host_layers)}>"
        )
