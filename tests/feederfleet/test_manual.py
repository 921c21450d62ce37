"""The commands and snippets of the README and the two walks, run in order as a reader would."""

import re
import runpy
import shlex
import tomllib
from pathlib import Path

import pytest
from typer.testing import CliRunner

from feederfleet.cli.main import app

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "examples" / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# These install feederfleet or run these very tests, so `.ci/run` runs them instead.
SET_UP = re.compile(r"^(make|pip|python3 -m venv|source) .*\n", re.MULTILINE)


def run_commands(script):
    """In this process, since a new one would spend seconds on imports for each."""
    for line in script.replace("\\\n", "").splitlines():
        program, *arguments = shlex.split(line, comments=True)
        assert program == "feederfleet"
        done = CliRunner().invoke(app, arguments, catch_exceptions=False)
        assert done.exit_code == 0, line + done.output


@pytest.mark.parametrize(
    "page",
    [
        "README.md",
        "docs/planner-walk.md",
        "docs/researcher-walk.md",
        "docs/simulation.md",
        "docs/gym.md",
    ],
)
def test_every_snippet_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")  # Other tests have the other cores.
    blocks = re.findall(r"^```(\w*)\n(.*?)^```", (ROOT / page).read_text("utf-8"), re.M | re.S)
    names = {"__name__": "reader"}
    for language, code in blocks:
        if language == "python":
            exec(code, names)
        elif language == "toml":
            tomllib.loads(code)
            Path(code.splitlines()[0].removeprefix("# ")).write_text(code, "utf-8")
        else:
            assert language == "sh"
            run_commands(SET_UP.sub("", code))
    assert list(tmp_path.glob("results/*/report.html"))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_between_pages_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_python_reference_is_that_of_the_docstrings():
    written = runpy.run_path(str(ROOT / "docs" / "python_reference.py"))["page"]()
    assert (ROOT / "docs" / "python.md").read_text("utf-8") == written, "run `make docs`"


def test_every_example_is_in_the_index():
    index = (ROOT / "examples" / "README.md").read_text("utf-8")
    assert [path.name for path in (ROOT / "examples").glob("*.py") if path.name not in index] == []
