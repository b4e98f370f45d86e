"""A disk that fails at a chosen write, and jobs in processes that start at once and can be killed."""

import contextlib
import errno
import io
import multiprocessing
import os
import signal
import threading
import time
from pathlib import Path

import pytest
from click.testing import CliRunner

from ncnnpy import files
from ncnnpy.cli import main


class Disk:
    """Counts the making, writing and renaming of files. The step `at` meets the fault, a write after half its bytes."""

    def __init__(self, at=None, fault="once"):
        self.steps, self.begun = 0, threading.Event()
        self._at, self._fault, self._lock = at, fault, threading.Lock()

    @contextlib.contextmanager
    def in_place(self):
        disk, replace = self, Path.replace

        class File(io.FileIO):
            def __init__(self, *arguments):
                disk.step()
                super().__init__(*arguments)
                self._is_full = False

            def write(self, data):
                if self._is_full:
                    self._is_full = False
                    disk.fail()
                # As the system does, it takes what fits, and refuses the next write.
                self._is_full = disk.is_due()
                return super().write(data[: len(data) // 2] if self._is_full else data)

        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(files, "_CheckedFile", type("Checked", (files._CheckedFile, File), {}))
            patch.setattr(io, "FileIO", File)
            patch.setattr(Path, "replace", lambda *paths: self.step() or replace(*paths))
            yield self

    def is_due(self):
        self.begun.set()
        with self._lock:
            self.steps += 1
            return self._at is not None and (
                self.steps >= self._at if self._fault == "full" else self.steps == self._at
            )

    def step(self):
        if self.is_due():
            self.fail()

    def fail(self):
        if self._fault == "kill":
            os.kill(os.getpid(), signal.SIGKILL)
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def attempt(arguments, disk):
    with disk.in_place():
        return CliRunner().invoke(main, ["run", "--device", "cpu", *arguments], catch_exceptions=False)


_forks = multiprocessing.get_context("forkserver")
_forks.set_forkserver_preload([__name__, "ncnnpy.commands.job_runner", "av"])


def killed(arguments, at=None, after=None):
    """Run a job that is killed at the disk's step `at`, or so many seconds `after` its first. Gives whether it was."""
    job = _forks.Process(target=_doomed, args=(Path.cwd(), arguments, at, after))
    job.start()
    job.join()
    assert job.exitcode in (0, -signal.SIGKILL)
    return job.exitcode != 0


def _doomed(folder, arguments, at, after):
    os.chdir(folder)
    disk = Disk(at, "kill")
    if after is not None:
        threading.Thread(target=lambda: (disk.begun.wait(), time.sleep(after), disk.fail()), daemon=True).start()
    assert attempt(arguments, disk).exit_code == 0
