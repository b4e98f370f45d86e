"""Where the time of one run goes: each dispatch, the host's share, and the floor under the device's share."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

import numpy as np

from ncnnpy.arrays import Array
from ncnnpy.diagnostics.roofline import Floor, Rates, Work, floor, measure_rates
from ncnnpy.diagnostics.stopwatch import Stopwatch, alternate, medians
from ncnnpy.gpu.backend import GpuBackend
from ncnnpy.gpu.run.linking import Linked
from ncnnpy.gpu.run.program import GpuProgram
from ncnnpy.laps import timed_laps
from ncnnpy.runtime.engine import Engine
from ncnnpy.runtime.segment import Segment


@dataclass(frozen=True)
class Timed:
    """One dispatch."""

    level: int
    kernel: str
    note: str
    layers: tuple[str, ...]
    seconds: float
    flops: int
    bytes: int

    @property
    def tflops(self) -> float:
        return self.flops / self.seconds / 1e12 if self.seconds else 0.0

    @property
    def gigabytes_per_second(self) -> float:
        return self.bytes / self.seconds / 1e9 if self.seconds else 0.0


class Phases(NamedTuple):
    """The seconds of a normal run, without timestamps, as the host sees them."""

    copy_in: float
    submit: float
    wait: float
    copy_out: float


@dataclass(frozen=True)
class Profile:
    dispatches: tuple[Timed, ...]
    phases: Phases
    stages: dict[str, float]
    """The seconds of every stage of the call, in order. The phases are four of them."""
    total_seconds: float
    """From the caller's arrays to the caller's arrays, host layers and what follows them included."""
    rates: Rates
    floor: Floor


def profile_run(engine: Engine, run: Callable[[], object]) -> Profile:
    """`run` is the whole call. The dispatches are those that it ran last, up to the first host layer."""
    stages = stage_seconds(run)
    program, backend = first_segment(engine).program, engine.planner.backend
    assert isinstance(program, GpuProgram)
    assert isinstance(backend, GpuBackend)
    linked, watch = program.linked, Stopwatch(program.idle[-1])
    dispatches = _by_dispatch(linked, medians(watch.each)[0])
    rates = measure_rates(backend)
    phases = Phases(*(stages.get(name.replace("_", " "), 0.0) for name in Phases._fields))
    return Profile(dispatches, phases, stages, sum(stages.values()), rates, floor(linked.schedule, rates))


def first_segment(engine: Engine) -> Segment:
    """Of the latest run. It is the one that is fed no inner blob."""
    inner = engine.model.producers.keys() - engine.model.inputs.keys()
    recent = reversed(engine.planner.segments.values())
    return next(segment for segment in recent if inner.isdisjoint(form.blob for form in segment.request.forms))


def stage_seconds(run: Callable[[], object]) -> dict[str, float]:
    """The median of each stage that the real call marks."""
    [calls] = alternate(lambda: timed_laps(run))
    return {stage: float(np.median([call.get(stage, 0.0) for call in calls])) for stage in calls[-1]}


def _by_dispatch(linked: Linked, step_seconds: Array) -> tuple[Timed, ...]:
    """A dispatch whose grid is too large for the device has several steps."""
    schedule = linked.schedule
    seconds = dict.fromkeys(schedule.dispatches, 0.0)
    for step, taken in zip(linked.steps, step_seconds.tolist(), strict=True):
        seconds[step.dispatch] += taken
    return tuple(
        Timed(number, d.shader, d.note, d.layers, seconds[d], work.flops, work.memory_bytes + work.bus_bytes)
        for number, level in enumerate(schedule.levels)
        for d in level
        for work in [Work.of([d])]
    )


def trace_events(profile: Profile) -> dict[str, Any]:
    """In the Trace Event Format, which Perfetto opens: a track for the host, and one with the dispatches end to end."""
    host, device = 1, 2
    events: list[dict[str, Any]] = [
        {"ph": "M", "pid": 1, "tid": track, "name": "thread_name", "args": {"name": name}}
        for track, name in ((host, "host"), (device, "device, each dispatch alone"))
    ]

    def add(track: int, start: float, name: str, seconds: float, details: dict[str, Any]) -> float:
        # Whole nanoseconds, since a slice that rounding makes overlap the next would be shown nested in it.
        begin, end = round(start * 1e9), round((start + seconds) * 1e9)
        times = {"ts": begin / 1e3, "dur": (end - begin) / 1e3}
        events.append({"ph": "X", "pid": 1, "tid": track, "name": name, **times, "args": details})
        return start + seconds

    now = 0.0
    for name, seconds in profile.phases._asdict().items():
        now = add(host, now, name.replace("_", " "), seconds, {})
    now = profile.phases.copy_in + profile.phases.submit
    for timed in profile.dispatches:
        now = add(device, now, timed.kernel, timed.seconds, asdict(timed))
    return {"traceEvents": events, "displayTimeUnit": "ns"}
