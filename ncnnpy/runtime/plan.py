"""What a program may know of a compiled model."""

from __future__ import annotations

from collections.abc import Sequence

from ncnnpy.runtime.backends import Program


class Plan:
    """A model compiled for one set of input shapes and outputs."""

    def __init__(self, host_layers: tuple[str, ...], programs: Sequence[Program]) -> None:
        self.host_layers = host_layers
        """The names of the layers that are left to the CPU."""
        self._programs = programs

    @property
    def dispatches(self) -> int:
        """How many kernels one run launches on the device."""
        return sum(program.dispatches for program in self._programs)

    @property
    def device_bytes(self) -> int:
        """The device memory that one run needs, weights included."""
        return sum(program.device_bytes for program in self._programs)

    def __repr__(self) -> str:
        return (
            f"<Plan: {self.dispatches} dispatches, {self.device_bytes:,} bytes, host layers {list(self.host_layers)}>"
        )
