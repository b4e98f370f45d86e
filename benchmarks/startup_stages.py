"""Run the command and log when its stages start and end, for `startup.py --timeline`.

python benchmarks/startup_stages.py LOG ARGUMENT ...
"""

from __future__ import annotations

import _thread
import functools
import importlib.machinery
import runpy
import sys
import time
from collections.abc import Callable
from types import ModuleType

IMPORTS = {"numpy", "click", "vulkan", "PIL.Image", "ncnnpy.net", "ncnnpy.gpu.backend", "ncnnpy.tasks.task_runner"}
CALLS = {
    "ncnnpy.vk.adapters": {"_instance": "start the driver", "_describe": "describe a device"},
    "ncnnpy.vk.device": {"Device.__init__": "open the device"},
    "ncnnpy.layers.model": {"read_model": "read the model"},
    "ncnnpy.runtime.backends": {"open_backend": "get a back end, waiting for the device"},
    "ncnnpy.gpu.backend": {"GpuBackend.__init__": "probe the matrix units"},
    "ncnnpy.runtime.segment": {"Segment.__init__": "make a plan"},
    "ncnnpy.vk.pipelines": {"Pipelines.get": "make pipelines"},
    "ncnnpy.pictures.reading": {"read_picture": "read the picture"},
    "ncnnpy.gpu.run.program": {"GpuProgram.run": "run on the device"},
    "ncnnpy.cli": {"_Group.invoke": "the subcommand"},
}
"""By module, the functions to time. Those that a tree lacks are left out."""

LOG = open(sys.argv.pop(1), "w", buffering=1)  # noqa: PTH123, SIM115 (the command ends the process)
MAIN = _thread.get_ident()


def timed(function: Callable[..., object], stage: str) -> Callable[..., object]:
    @functools.wraps(function)
    def logged(*arguments: object, **named: object) -> object:
        start, thread = time.time(), "main" if _thread.get_ident() == MAIN else "another"
        try:
            return function(*arguments, **named)
        finally:
            LOG.write(f'[{start}, {time.time()}, "{thread}", "{stage}"]\n')

    return logged


def exec_module(loader: importlib.machinery.SourceFileLoader, module: ModuleType) -> None:
    name = module.__name__
    (timed(plain_exec, f"import {name}") if name in IMPORTS else plain_exec)(loader, module)
    for path, stage in CALLS.get(name, {}).items():
        holder, _, function = path.rpartition(".")
        if hasattr(owner := getattr(module, holder, module), function):
            setattr(owner, function, timed(getattr(owner, function), stage))


plain_exec = importlib.machinery.SourceFileLoader.exec_module
importlib.machinery.SourceFileLoader.exec_module = exec_module
runpy.run_module("ncnnpy", run_name="__main__")
