"""A device that computes wrongly is found out, once, and what is wrong is done without."""

import pytest

import ncnnpy
from ncnnpy.errors import PrecisionError
from ncnnpy.gpu.run.program import GpuProgram
from ncnnpy.runtime import backends, selftest
from tests.wheel import Network, line

COPY = Network([line("Noop", "in", "out")], {"in": [1.0]})


@pytest.fixture
def new_machine(monkeypatch, tmp_path):
    """No verdict is known, and "auto" treats the software device as a GPU."""
    adapter = backends.choose("vulkan")
    name = selftest.verdict_file
    monkeypatch.setattr(selftest, "verdict_file", lambda backend: tmp_path / "cache" / name(backend).name)
    monkeypatch.setattr(selftest, "_verdicts", {})
    monkeypatch.setattr(backends, "choose", lambda _: adapter)
    monkeypatch.setattr(backends, "fastest_precision", lambda _: "fp16")
    return tmp_path / "cache"


@pytest.fixture
def lie(monkeypatch, new_machine):
    """Spoils the results of programs with a dispatch that `when` picks. Returns a list of the programs that run."""
    run, programs = GpuProgram.run, []

    def start(when, factor=1.05):
        def spoiled(program, inputs):
            programs.append(program)
            wrong = any(map(when, program.linked.schedule.dispatches))
            return [x * factor if wrong else x for x in run(program, inputs)]

        monkeypatch.setattr(GpuProgram, "run", spoiled)
        return programs

    return start


def stores_fp16(dispatch):
    return dispatch.result.storage.element.size == 2


@pytest.mark.filterwarnings("error")
def test_the_verdict_is_remembered_unless_its_file_is_damaged(lie, new_machine):
    programs = lie(lambda _: False)

    def tests_in_a_new_process():
        selftest._verdicts.clear()
        programs.clear()
        COPY.load("vulkan", "fp32")
        return bool(programs)

    assert [tests_in_a_new_process(), tests_in_a_new_process()] == [True, False]
    next(new_machine.iterdir()).write_bytes(b"pas")
    assert [tests_in_a_new_process(), tests_in_a_new_process()] == [True, False]


def test_a_cache_that_cannot_be_written(new_machine):
    new_machine.touch()
    assert COPY.load("vulkan", "fp32").run(COPY.feed)["out"] == 1


def test_wrong_matrix_units_are_switched_off(lie):
    lie(lambda dispatch: dispatch.uses_matrices)
    with pytest.warns(RuntimeWarning, match="matrix units, which are switched off"):
        target = COPY.load("vulkan", "fp16")._engine.planner.backend.target
    assert (target.fp16, target.fragments) == (True, None)


def test_wrong_fp16_is_refused_by_name_and_avoided_by_auto(lie):
    lie(stores_fp16, float("nan"))
    with pytest.raises(ncnnpy.DeviceError, match="wrong answers in a self-test of fp16-storage"):
        COPY.load("vulkan", "fp16-storage")
    with pytest.warns(RuntimeWarning, match="matrix units"), pytest.warns(RuntimeWarning, match="run in fp32"):
        assert COPY.load("vulkan", "auto").precision == "fp32"


def test_fp16_whose_overflow_goes_unnoticed(new_machine, monkeypatch):
    run = GpuProgram.run

    def silent(program, inputs):
        try:
            return run(program, inputs)
        except PrecisionError:
            return []

    monkeypatch.setattr(GpuProgram, "run", silent)
    with pytest.raises(ncnnpy.DeviceError, match="self-test"):
        COPY.load("vulkan", "fp16-storage")


def test_a_device_that_is_wrong_in_fp32(lie):
    lie(lambda _: True)
    with pytest.raises(ncnnpy.DeviceError, match="self-test of fp32"):
        COPY.load("vulkan", "fp32")
    with pytest.warns(RuntimeWarning, match="run on the CPU"):
        assert COPY.load("auto", "fp32").device.id == "cpu"
