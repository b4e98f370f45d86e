"""The command as a process of its own: streams that are full or closed, and Ctrl-C."""

import os
import resource
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.jobs.running import PATIENCE, UPSCALER, names, pictures, run, wait_until

RUN = ["run", "--device", "cpu", UPSCALER]


@pytest.fixture(autouse=True)
def photo(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pictures("a.png", size=(40, 40))


def command(arguments, before):
    line = [sys.executable, "-m", "ncnnpy", *arguments]
    with Path("a.png").open("rb") as stdin:
        return subprocess.run(line, stdin=stdin, capture_output=True, text=True, preexec_fn=before, check=False)


def fill(number):
    return lambda: os.dup2(os.open("/dev/full", os.O_WRONLY), number)


def break_pipe():
    reader, writer = os.pipe()
    os.dup2(writer, 1)
    os.close(reader)


@pytest.mark.parametrize(
    ("arguments", "before", "words"),
    [
        ([*RUN, "a.png", "--json"], fill(1), "stdout: No space"),
        ([*RUN, "a.png", "-o", "-"], fill(1), "stdout: No space"),
        (["--help"], fill(1), "stdout: No space"),
        (["inspect", UPSCALER], lambda: os.close(1), "stdout: it is closed"),
        ([*RUN, "a.png", "-o", "-"], break_pipe, "stdout: it is closed"),
        ([*RUN, "-"], lambda: os.close(0), "stdin is empty"),
        ([*RUN, "-"], lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (999, 999)), "temporary folder"),
    ],
)
def test_a_stream_that_fails_gets_a_message(arguments, before, words):
    done = command(arguments, before)
    last = done.stderr.splitlines()[-1]
    assert (done.returncode, last.startswith("error: "), words in last) == (1, True, True), done.stderr


@pytest.mark.parametrize("before", [fill(2), lambda: os.closerange(0, 3)])
def test_a_job_needs_no_streams(before):
    pictures("b.png")
    assert command([*RUN, ".", "-o", "out"], before).returncode == 0
    assert names("out") == ["a.png", "b.png"]


@pytest.mark.parametrize(
    "tail", ["{}.png", "a.png -o {}.png", "a.png -o {}/", "a.png -o new/{}/a.png", "a.png -o {}.jsonl"]
)
def test_a_name_that_is_too_long_gets_a_message(tail):
    assert "too long" in run(UPSCALER, *tail.format("x" * 300).split(), status=1).stderr
    assert [path.name for path in Path().iterdir()] == ["a.png"]


STUCK = """
import signal, threading
from ncnnpy.cli import main
from ncnnpy.tasks import result

signal.signal(signal.SIGINT, signal.default_int_handler)
result.write_picture = lambda *arguments: threading.Event().wait()
main()
"""


def test_ctrl_c_waits_for_no_picture_and_leaves_no_draft():
    with subprocess.Popen([sys.executable, "-c", STUCK, *RUN, "a.png", "-o", "out"], stderr=subprocess.PIPE) as job:
        try:
            wait_until(lambda: job.poll() or names("out"))
            job.send_signal(signal.SIGINT)
            assert b"Traceback" not in job.communicate(timeout=PATIENCE)[1]
        finally:
            job.kill()
    assert (job.returncode, names("out")) == (-signal.SIGINT, [])
