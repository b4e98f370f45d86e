"""The command's process: what it imports, when it opens the device, and how it ends."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from ncnnpy.__main__ import device_to_open

DIGITS = Path(__file__).parents[1] / "models/digits"
RUN = ["run", str(DIGITS), str(DIGITS / "input.png")]

# Logs the imports, and the moments at which a thread is started and a device is made.
TRACED = """
import runpy, sys, threading

def log(event):
    events.write(event + "\\n")

class Finder:
    def find_spec(name, *_):
        log(name)

def profile(frame, event, _):
    if event == "call" and frame.f_code.co_name == "__init__" and type(frame.f_locals.get("self")).__name__ == "Device":
        log("device")

events, start = open(sys.argv.pop(1), "w", 1), threading.Thread.start
sys.meta_path.insert(0, Finder)
threading.Thread.start = lambda thread: (log("thread"), start(thread))[1]
sys.setprofile(profile), threading.setprofile(profile)
runpy.run_module("ncnnpy", run_name="__main__")
"""

NEVER = """
    rich yaml tifffile png huggingface_hub safetensors av distributed ncnnpy.zoo ncnnpy.compat ncnnpy.diagnostics
    ncnnpy.commands.bench ncnnpy.jobs.video ncnnpy.jobs.cluster ncnnpy.gpu.kernels.user ncnnpy.vk.reflection
    ncnnpy.layers.builtin.spectrogram ncnnpy.layers.builtin.recurrent tokenizers ncnnpy.tasks.language
    ncnnpy.tasks.speech ncnnpy.tasks.recurrent
""".split()  # noqa: SIM905


def events(folder, *arguments):
    subprocess.run([sys.executable, "-c", TRACED, folder / "log", *arguments], check=True, capture_output=True)
    return (folder / "log").read_text().split()


def test_a_run_on_the_cpu_imports_only_what_it_needs(tmp_path):
    imported = set(events(tmp_path, *RUN, "--device", "cpu"))
    assert "ncnnpy.cpu" in imported
    assert not imported & {"ncnnpy.tasks.image", "ncnnpy.pictures.drawing", "ncnnpy.jobs.resume.record"}
    assert not imported & {*NEVER, "vulkan", "ncnnpy.gpu.backend", "ncnnpy.gpu.kernels"}


def test_the_device_is_opened_once_by_a_thread_that_starts_before_the_slow_imports(tmp_path):
    names = events(tmp_path, *RUN, "--device", "vulkan")
    assert not {"click", "numpy", "PIL"} & set(names[: names.index("thread")])
    assert names.count("device") == 1
    assert not set(names) & set(NEVER)


def test_one_picture_is_read_without_waiting_for_the_device(tmp_path):
    names = events(tmp_path, *RUN, "--device", "vulkan")
    assert names.index("PIL.PngImagePlugin") < names.index("ncnnpy.gpu.backend")


def test_a_run_that_falls_back_to_the_cpu_gets_all_the_cores():
    count = "print(threadpoolctl.threadpool_info()[0]['num_threads'])"
    command = f"import ncnnpy.__main__ as m, threadpoolctl; m.os._exit = lambda _: {count}; m.main()"
    plain = {name: value for name, value in os.environ.items() if not name.endswith("_NUM_THREADS")}

    def threads(code, *arguments, **more):
        return subprocess.check_output([sys.executable, "-c", code, *arguments], env=plain | more).split()[-1]

    assert threads(command, *RUN) == threads(f"import numpy, threadpoolctl; {count}")
    assert threads(command, *RUN, "--device", "vulkan") == threads(command, *RUN, OMP_NUM_THREADS="1") == b"1"


def test_arrays_need_no_pillow():
    code = f"import sys, ncnnpy; ncnnpy.load({str(DIGITS)!r}, device='cpu'); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], check=True, capture_output=True, text=True).stdout.split()
    assert "numpy" in loaded
    assert not {"PIL", "click", *NEVER} & set(loaded)


@pytest.mark.parametrize(
    ("line", "device"),
    [
        ("run m a.png", "auto"),
        ("run m a.png --device vulkan:1", "vulkan:1"),
        ("bench --device=CPU m", "cpu"),
        ("run m in --device vulkan:1,vulkan:0", "vulkan:1"),
        ("run m in --device all", "auto"),
        ("run m in --scheduler tcp://host:8786", None),
        ("run --help", None),
        ("pull resnet18", None),
        ("", None),
    ],
)
def test_the_forecast_of_the_device(line, device):
    assert device_to_open(line.split()) == device


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        ([*RUN, "--device", "cpu"], 0, "seven"),
        ([*RUN, "--device", "vulkan:99"], 1, "there is no vulkan:99"),
        ([*RUN, "--device", "vulkan", "--size", "large"], 2, "--size"),
        (["rum"], 2, "No such command"),
    ],
)
def test_the_quick_exit_keeps_the_status_and_the_output(arguments, status, words):
    done = subprocess.run([sys.executable, "-m", "ncnnpy", *arguments], capture_output=True, text=True, check=False)
    assert done.returncode == status
    assert words in done.stdout + done.stderr
    assert "Traceback" not in done.stderr
