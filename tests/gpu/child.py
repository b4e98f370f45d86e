"""Running a function of a test module in a new process, for what Vulkan settles once for each process."""

import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]


def output_of(function, **environment):
    """All that `function` and the libraries under it print. It must not fail."""
    code = f"from {function.__module__} import {function.__name__} as main; main()"
    child = subprocess.run(
        [sys.executable, "-c", code],
        cwd=ROOT,
        env=os.environ | environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=300,
    )
    assert child.returncode == 0, child.stdout
    return child.stdout
