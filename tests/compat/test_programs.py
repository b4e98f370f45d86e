"""Whole programs: under the launcher, and in the manual."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
SNIPPETS = re.findall(r"```python\n(.*?)```", (ROOT / "docs/compat.md").read_text(), re.DOTALL)

PROGRAM = """
import importlib.metadata, multiprocessing, sys
import ncnn, neighbour
from ncnn.utils.objects import Rect

def report():
    print(ncnn.Net.__module__, flush=True)

if __name__ == "__main__":
    report()
    child = multiprocessing.get_context("spawn").Process(target=report)
    child.start()
    child.join()
    sys.path.clear()  # now the wheel's metadata cannot be found
    print(*sys.argv[1:], importlib.metadata.version("ncnn") == ncnn.__version__)
    sys.exit(3)
"""


def launch(*arguments):
    return subprocess.run([sys.executable, "-m", "ncnnpy.compat", *arguments], capture_output=True, text=True)


def test_an_unedited_program_gets_compat(tmp_path):
    (tmp_path / "neighbour.py").touch()
    (tmp_path / "program.py").write_text(PROGRAM)
    done = launch(tmp_path / "program.py", "--help", "b")
    assert done.stdout.splitlines() == ["ncnnpy.compat.net", "ncnnpy.compat.net", "--help b True"], done.stderr
    assert done.returncode == 3


def test_a_missing_script_is_named():
    done = launch("absent.py")
    assert (done.returncode, done.stderr) == (1, "ncnnpy: there is no script 'absent.py'\n")


@pytest.mark.parametrize("index", range(len(SNIPPETS)))
def test_the_manuals_snippets_pass_their_own_assertions(index, monkeypatch):
    assert "assert" in SNIPPETS[index]
    monkeypatch.chdir(ROOT)
    monkeypatch.setenv("NCNNPY_DEVICE", "cpu")
    exec(SNIPPETS[index], {})
