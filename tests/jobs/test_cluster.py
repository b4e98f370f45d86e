import contextlib
import json
import socket
import subprocess
from pathlib import Path

import dask
import distributed
import pytest

from tests.jobs import running
from tests.jobs.running import UPSCALER, editions, names, process, run, wait_until

LOCAL = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


@pytest.mark.parametrize("count", [80])
def test_a_job_outlives_a_worker(count):
    damaged, logs = running.folder_with_one_damaged(count), [Path("one.log"), Path("two.log")]
    Path("elsewhere").mkdir()
    with contextlib.ExitStack() as stack:
        scheduler = ["distributed.cli.dask_scheduler", "--port", "0", "--scheduler-file", "scheduler.json", *LOCAL]
        stack.enter_context(process(*scheduler, stderr=subprocess.DEVNULL))
        wait_until(lambda: Path("scheduler.json").exists() and Path("scheduler.json").read_text().endswith("}"))
        address = json.loads(Path("scheduler.json").read_text())["address"]
        worker = ["distributed.cli.dask_worker", address, "--no-nanny", "--nthreads", "2", "--local-directory", "."]
        doomed, _ = (
            stack.enter_context(process(*worker, *LOCAL, cwd="elsewhere", stderr=stack.enter_context(log.open("w"))))
            for log in logs
        )
        with distributed.Client(address) as client:
            client.wait_for_workers(2, running.PATIENCE)

        command = ["ncnnpy", "run", UPSCALER, "in", "-o", "out", "--device", "cpu", "--scheduler", address]
        job = stack.enter_context(process(*command, stderr=subprocess.PIPE, text=True))
        wait_until(lambda: job.poll() or (len(editions("out")) >= count // 4 and " loaded " in logs[0].read_text()))
        doomed.kill()
        finished = editions("out")
        errors = job.communicate(timeout=running.PATIENCE)[1]
    assert (job.returncode, errors.count("error: ")) == (1, 1), errors
    assert damaged.name in errors
    assert finished.items() <= editions("out").items()
    assert [log.read_text().count(" loaded ") for log in logs] == [1, 1]
    run(UPSCALER, "in", "-o", "calm", status=1)
    assert len(names("out")) == count - 1
    running.assert_same_pictures("out", "calm")


def test_a_scheduler_that_is_not_there_is_named():
    running.pictures("a.png")
    with socket.socket() as silent, dask.config.set({"distributed.comm.timeouts.connect": "200ms"}):
        silent.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{silent.getsockname()[1]}"
        result = run(UPSCALER, "a.png", "-o", "out", "--scheduler", address, status=1)
    assert f"cannot reach the scheduler {address}" in result.stderr
    assert not Path("out").exists()
