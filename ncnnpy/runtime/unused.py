"""What is not used on a device, and why. It reads the limits and the self-test's verdicts, and opens no device."""

from __future__ import annotations

from collections.abc import Sequence

from ncnnpy.gpu.ir.fragments import may_suit
from ncnnpy.gpu.kernels.optional import VARIABLE, staged_matrix_shape, switched_off
from ncnnpy.runtime.verdicts import BASICS, verdicts_of
from ncnnpy.vk.adapters import Adapter


def why_no_matrices(adapter: Adapter) -> str | None:
    """None if the precision fp16 uses matrix units."""
    limits = adapter.limits
    if not limits.matrix_shape:
        return "its driver offers no fp16 cooperative matrices of a shape that the kernels take"
    suited = {"matrix": may_suit(limits), "matrix-staged": staged_matrix_shape(limits)}
    if not (kernels := {name for name, suits in suited.items() if suits}):
        return "no tile of its matrices fits in its registers and shared memory"
    failed = verdicts_of(adapter, "fp16").failed
    return "the kernels for them are off" if BASICS in failed or kernels <= switched_off() | failed else None


def notes_on(adapter: Adapter, precisions: Sequence[str]) -> tuple[str, ...]:
    notes = []
    if reason := why_no_matrices(adapter):
        notes.append(f"no matrix units are used: {reason}")
    if "fp16" in precisions and "shaderFloat16" not in adapter.limits.features:
        notes.append("fp16 is the same as fp16-storage: it has no fp16 arithmetic")
    notes += [f"the kernel {name} is off: {VARIABLE} lists it" for name in sorted(switched_off())]
    for precision in precisions:
        verdicts = verdicts_of(adapter, precision)
        for name in sorted(verdicts.failed):
            subject = precision if name == BASICS else f"the kernel {name} in {precision}"
            notes.append(f"{subject} is off: it failed a self-test. {verdicts.advice}")
    return tuple(notes)
