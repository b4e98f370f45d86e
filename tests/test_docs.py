"""Every Python snippet in the README and the docs runs, and the pages and files that they name exist.

The snippets of a page run in order and share their variables, as if pasted into one interpreter. They run in an
empty folder with a copy of `models/` and `examples/`, so a path is written as from the root of a clone. A snippet
that needs PyTorch is fenced as `python3`, and is not run.
"""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from ncnnpy.commands.run import run
from ncnnpy.settings.settings import Settings

ROOT = Path(__file__).parents[1]
SNIPPET = re.compile(r"^( *)```(?:python|py)\n(.*?)^\1```", re.MULTILINE | re.DOTALL)
PAGES = [page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))] if SNIPPET.search(page.read_text())]
MANUAL = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", ROOT / "models/README.md", *sorted(ROOT.glob("docs/*.md"))]


def snippets(page):
    """Each is padded to its place, so that a traceback points at the line of the page."""
    text = page.read_text()
    for match in SNIPPET.finditer(text):
        yield "\n" * text.count("\n", 0, match.start(2)) + re.sub(f"(?m)^{match[1]}", "", match[2])


def test_snippets_are_found():
    assert {"README.md", "custom-layers.md"} <= {page.name for page in PAGES}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_snippets_run(page, tmp_path, monkeypatch):
    for folder in ("models", "examples"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    monkeypatch.chdir(tmp_path)
    variables = {"__name__": "__main__"}
    for snippet in snippets(page):
        exec(compile(snippet, page, "exec"), variables)


def test_snippets_and_examples_pass_mypy_and_a_misspelt_setting_does_not(tmp_path):
    for page in PAGES:
        (tmp_path / f"page_{page.stem.replace('-', '_')}.py").write_text(
            "\n".join(x.lstrip("\n") for x in snippets(page))
        )
    (tmp_path / "slip.py").write_text("import ncnnpy\nncnnpy.Predictor('model', cnof=0.5)\n")
    files = [*tmp_path.iterdir(), *ROOT.glob("examples/*.py")]
    command = [sys.executable, "-m", "mypy", "--no-error-summary", "--allow-untyped-defs", *files]
    errors = subprocess.run(command, cwd=ROOT, capture_output=True, text=True).stdout
    assert re.fullmatch(r'\S*slip.py:2: error: Unexpected keyword argument "cnof".*\n(.*: note: .*\n)*', errors), errors


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text())
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", MANUAL, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_and_file_names_lead_somewhere(page):
    text = page.read_text()
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", re.sub(r"(?s)```.*?```|`.*?`", "", text)):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"
    for path in re.findall(r"`(\w+/[\w/]+(?:\.py|\.comp|\.glsl|/))`", text):
        assert (ROOT / path).exists() or (ROOT / "ncnnpy" / path).exists(), path


def test_the_map_has_every_folder():
    drawing = (ROOT / "docs/architecture.md").read_text().split("```")[1]
    folders = {file.parent.name for file in ROOT.glob("ncnnpy/*/**/__init__.py")}
    assert set(re.findall(r"(?m)^ *(\w+)/ ", drawing)) == folders


def test_each_flag_of_run_and_each_key_of_a_card_has_a_row():
    def first_column(page):
        cells = " ".join(re.findall(r"(?m)^\| (`.*?) \|", (ROOT / "docs" / page).read_text()))
        return set(re.findall(r"`([\w-]+)", cells))

    flags = {flag for option in run.params for flag in option.opts if flag.startswith("-")}
    assert "--size" in flags
    assert flags - first_column("command.md") == set()
    assert set(vars(Settings())) - first_column("model-cards.md") == set()
