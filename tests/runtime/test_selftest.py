"""A device that computes wrongly is found out, once, and what is wrong is done without."""

import gc
import json
import weakref
from dataclasses import replace

import pytest
from click.testing import CliRunner

import ncnnpy
from ncnnpy.commands.devices import devices
from ncnnpy.errors import PrecisionError
from ncnnpy.gpu.ir.tile import Tile
from ncnnpy.gpu.kernels.gemm.families import FAMILIES
from ncnnpy.gpu.run.context import open_context
from ncnnpy.gpu.run.program import GpuProgram
from ncnnpy.runtime import backends, unused, verdicts
from ncnnpy.runtime.examiner import Examiner
from ncnnpy.runtime.exercises import EXERCISES
from ncnnpy.shaders import spirv
from ncnnpy.vk.features import MatrixShape
from ncnnpy.vk.pipelines import Pipelines
from tests.gpu import networks
from tests.gpu.test_limits import checked
from tests.wheel import Network, line, seeded, uniform
from tools.build_shaders import SHADERS

COPY = Network([line("Noop", "in", "out")], {"in": [1.0]})
SUMS = Network([line("CumulativeSum", "x", "out", axis=0)], {"x": uniform(seeded(), (5, 3))})
LONG_ROW = Network([line("Softmax", "x", "out", axis=0, fixbug0=1)], {"x": uniform(seeded(), (4200, 4))})


@pytest.fixture
def new_machine(monkeypatch, tmp_path):
    """No verdict is known, and "auto" treats the software device as a GPU."""
    adapter = backends.choose("vulkan")
    monkeypatch.setattr(verdicts, "cache_folder", lambda _: tmp_path / "cache")
    monkeypatch.setattr(backends, "choose", lambda _: adapter)
    monkeypatch.setattr(backends, "fastest_precision", lambda _: "fp16")
    return tmp_path / "cache"


@pytest.fixture
def lie(monkeypatch, new_machine):
    """Spoils the results of programs with a dispatch that `when` picks. Returns a list of the programs that run."""
    run, programs = GpuProgram.run, []

    def start(when, factor=1.05):
        def spoiled(program, *inputs):
            programs.append(program)
            wrong = any(map(when, program.linked.schedule.dispatches))
            return [x * factor if wrong else x for x in run(program, *inputs)]

        monkeypatch.setattr(GpuProgram, "run", spoiled)
        return programs

    return start


def stores_fp16(dispatch):
    return dispatch.result.storage.element.size == 2


def kernels_of(network, precision):
    return {x.kernel for x in checked(network.load("vulkan", precision), network).schedule.dispatches} - {"map"}


def smallest_tile(family, target):
    tiles = (Tile(family.name, *numbers) for numbers in sorted(family.tiles))
    return next(x for x in tiles if family.round_cells(x, family.workgroup(x, target), target.limits.shared_bytes))


@pytest.mark.parametrize("name", sorted({*EXERCISES, *FAMILIES} - {"relay"}))
def test_each_exercise_runs_its_kernel_and_can_fail(name, lie):
    examiner = Examiner(backends.choose("vulkan"), "fp32" if name in ("separable-staged", "winograd-4x4") else "fp16")
    if name == "separable-staged":  # A software device is never given it.
        examiner.target = replace(examiner.target, limits=replace(examiner.target.limits, software=False))
    tile = smallest_tile(FAMILIES[name], examiner.target) if name in FAMILIES else None
    assert examiner.failing({name: tile}) == set()
    lie(lambda dispatch: dispatch.kernel == name)
    assert examiner.failing({name: tile}) == {name}


def test_a_wrong_relay_gives_way_to_barriers_and_no_kernel_is_blamed(new_machine, monkeypatch):
    adapter, run = backends.choose("vulkan"), GpuProgram.run
    adapter = replace(adapter, limits=replace(adapter.limits, relays=True, cores=30))
    monkeypatch.setattr(backends, "choose", lambda _: adapter)
    assert Examiner(adapter, "fp16").failing({"relay": None}) == set()

    def spoiled(program, *inputs):
        return [x * 1.05 if program.linked.last_counter else x for x in run(program, *inputs)]

    monkeypatch.setattr(GpuProgram, "run", spoiled)
    network = networks.branches()
    with pytest.warns(RuntimeWarning, match="the kernel relay,") as caught:
        assert checked(network.load("vulkan", "fp16"), network).last_counter == 0
    assert len(caught) == 1


def test_every_shader_has_an_exercise():
    covered = {"probe", "map", "attention_matrix", *EXERCISES, *(family.shader for family in FAMILIES.values())}
    assert {file.stem for file in SHADERS.glob("*.comp")} <= covered


@pytest.mark.filterwarnings("error")
def test_a_kernel_is_tested_when_it_is_first_used_and_never_again(lie):
    programs = lie(lambda _: False)

    def tested_in_a_new_process(network):
        verdicts.read_verdicts.cache_clear()
        programs.clear()
        network.load("vulkan", "fp32").run(network.feed)
        return {x.kernel for program in programs[:-1] for x in program.linked.schedule.dispatches} - {"map"}

    tested = [tested_in_a_new_process(network) for network in (COPY, COPY, SUMS, SUMS)]
    assert tested == [{"tiled", "depthwise"}, set(), {"scan"}, set()]


def test_a_cache_that_cannot_be_written(new_machine):
    new_machine.touch()
    assert COPY.load("vulkan", "fp32").run(COPY.feed)["out"] == 1


@pytest.mark.parametrize(
    ("network", "wrong", "simpler"),
    [
        (networks.filters(), ["matrix"], {"matrix-staged"}),
        (networks.filters(), ["matrix", "matrix-staged"], {"tiled"}),
        (networks.heads(), ["attention"], {"tiled", "reduce"}),
        (LONG_ROW, ["reduce-shared"], {"reduce"}),
    ],
)
def test_a_wrong_kernel_gives_way_to_a_simpler_one(network, wrong, simpler, lie):
    lie(lambda dispatch: dispatch.kernel in wrong)
    for _launch in range(2):
        verdicts.read_verdicts.cache_clear()
        with pytest.warns(RuntimeWarning, match="so a simpler one runs") as caught:
            assert kernels_of(network, "fp16") == simpler
        assert [str(x.message).partition("the kernel ")[2].partition(",")[0] for x in caught] == wrong


@pytest.mark.parametrize("tested", [False, True], ids=["in its test", "later"])
def test_a_kernel_that_does_not_compile(tested, new_machine, monkeypatch):
    if tested:
        assert kernels_of(networks.filters(), "fp16") == {"matrix"}
    compile_one = Pipelines._compile

    def refusing(pipelines, recipe):
        if recipe.spirv == spirv("gemm_matrix", "rolled"):
            raise ncnnpy.DeviceError("the Vulkan driver failed")
        return compile_one(pipelines, recipe)

    monkeypatch.setattr(Pipelines, "_compile", refusing)
    monkeypatch.setattr(open_context(backends.choose("vulkan")).pipelines, "_made", {})
    network = networks.filters()
    net = network.load("vulkan", "fp16")
    with pytest.warns(RuntimeWarning, match="the kernel matrix,"):
        assert {x.kernel for x in checked(net, network).schedule.dispatches} == {"map", "matrix-staged"}
    backend = weakref.ref(net._engine.planner.backend)
    del net
    gc.collect()
    assert backend() is None


def test_a_wrong_kernel_that_has_no_simpler_one_stops_only_its_models(lie):
    lie(lambda dispatch: dispatch.kernel == "scan")
    with pytest.raises(ncnnpy.DeviceError, match="the kernel scan in fp32, and the model needs"):
        SUMS.load("vulkan", "fp32").run(SUMS.feed)
    assert COPY.load("vulkan", "fp32").run(COPY.feed)["out"] == 1


def test_devices_says_what_is_off_and_why(new_machine, monkeypatch):
    def listed():
        device = json.loads(CliRunner().invoke(devices, ["--json"]).stdout.splitlines()[0])
        return device["matrix_units"], [note.partition(". ")[0] for note in device["notes"]]

    assert listed() == (True, [])
    verdicts.verdicts_of(backends.choose("vulkan"), "fp16").add("matrix", False)
    failed = "the kernel matrix in fp16 is off: it failed a self-test"
    assert listed() == (True, [failed])
    monkeypatch.setenv("NCNNPY_WITHOUT", "matrix-staged")
    asked = "the kernel matrix-staged is off: NCNNPY_WITHOUT lists it"
    assert listed() == (False, ["no matrix units are used: the kernels for them are off", asked, failed])
    assert f"vulkan:0: {asked}" in CliRunner().invoke(devices).output


@pytest.mark.parametrize(
    ("limits", "reason"),
    [
        ({"matrix_shape": None}, "its driver offers no"),
        ({"matrix_shape": MatrixShape(16, 16, 16), "subgroup": 16, "registers": 64}, "no tile of its matrices fits"),
        ({"features": ()}, "it has no fp16 arithmetic"),
    ],
)
def test_what_a_device_lacks(limits, reason, new_machine):
    adapter = backends.choose("vulkan")
    (note,) = unused.notes_on(replace(adapter, limits=replace(adapter.limits, **limits)), backends.PRECISIONS)
    assert reason in note


def test_wrong_fp16_is_refused_by_name_and_avoided_by_auto(lie):
    lie(stores_fp16, float("nan"))
    with pytest.raises(ncnnpy.DeviceError, match="failed a self-test of fp16-storage"):
        COPY.load("vulkan", "fp16-storage")
    with pytest.warns(RuntimeWarning, match="run in fp32"):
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
