"""One chip's compiler, in a process of its own. Its reports are kept on disk, so each pipeline is compiled once."""

from __future__ import annotations

import hashlib
import json
import pickle
import subprocess
import sys
import time
from typing import Any

from ncnnpy.vk.pipelines import PipelineSpec, for_driver
from tools.drivers.chips import Chip
from tools.drivers.debian import ROOT
from tools.drivers.stub_process import Report


class Compiler:
    def __init__(self, chip: Chip, precision: str, fresh: bool = False) -> None:
        """If `fresh`, it uses no report of an earlier run."""
        command, environment = chip.python()
        script = f"from tools.drivers.stub_process import serve; serve({precision!r})"
        self._log, pipe = ROOT / f"{chip.name}.log", subprocess.PIPE
        with self._log.open("wb") as log:  # A stub complains of every request that it does not know.
            self._process = subprocess.Popen(
                [*command, "-c", script], env=environment, stdin=pipe, stdout=pipe, stderr=log
            )
        self._name, self._fresh = chip.name, fresh
        self.description, identity, self._profile, self.target = self._answer()
        self._folder = ROOT / "reports" / f"{chip.name}-{identity}"
        self._folder.mkdir(parents=True, exist_ok=True)
        self._reports: dict[PipelineSpec, Report] = {}

    def report(self, recipe: PipelineSpec) -> Report:
        if recipe not in self._reports:
            started = time.process_time()
            handed = for_driver(recipe, self._profile)
            cutting, report = time.process_time() - started, self._compile(handed)
            self._reports[recipe] = report._replace(seconds=cutting + report.seconds)
        return self._reports[recipe]

    def close(self) -> None:
        self._process.communicate()

    def _compile(self, recipe: PipelineSpec) -> Report:
        file = self._folder / hashlib.sha256(recipe.spirv + repr(recipe).encode()).hexdigest()
        if self._fresh or not file.exists():
            assert self._process.stdin
            pickle.dump(recipe, self._process.stdin)
            self._process.stdin.flush()
            file.write_text(json.dumps(self._answer()))
        return Report(*json.loads(file.read_text()))

    def _answer(self) -> Any:
        assert self._process.stdout
        try:
            return pickle.load(self._process.stdout)
        except EOFError:
            sys.exit(f"The driver for {self._name} ended with status {self._process.wait()}. See {self._log}.")
