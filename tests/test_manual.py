"""The manual's code and the examples run as they are, and the generated files are current."""

import os
import re
import shlex
import shutil
import subprocess
import sys

import numpy as np
import pytest

import opfuse as of
from opfuse.cli.main import main
from tests.generated_files import GENERATED, ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def run(script, folder):
    """In a scratch folder, where the checkout's models can be found by the manual's paths."""
    for name in ("examples", "tests"):
        (folder / name).symlink_to(ROOT / name)
    path = os.pathsep.join(str(ROOT / root) for root in ("src", "lowering"))
    environment = os.environ | {"PYTHONPATH": path}
    done = subprocess.run(
        [sys.executable, script], cwd=folder, env=environment, capture_output=True
    )
    assert done.returncode == 0, done.stderr.decode()


def code_of(page, language="python"):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S)


COMMANDS = {
    line for page in PAGES for line in re.findall("^opfuse .*", "".join(code_of(page, "sh")), re.M)
}


@pytest.mark.parametrize(
    "page", [page for page in PAGES if code_of(page)], ids=lambda page: page.name
)
def test_a_pages_code_runs(page, tmp_path):
    script = tmp_path / "page.py"
    script.write_text("\n".join(code_of(page)), encoding="utf-8")
    run(script, tmp_path)


@pytest.mark.parametrize("command", sorted(COMMANDS))
def test_a_command_runs(command, tmp_path, monkeypatch):
    fixture = ROOT / "tests" / "fixtures" / "dense"
    monkeypatch.chdir(tmp_path)
    shutil.copy(fixture / "model.fb", "model.fb")
    shutil.copy(fixture / "inputs.npz", "in.npz")
    of.write_array("features.bin", np.load("in.npz")["in"])
    assert main(shlex.split(command, comments=True)[1:]) == 0


@pytest.mark.parametrize("example", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.name)
def test_an_example_runs(example, tmp_path):
    run(example, tmp_path)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#\s]+\.\w+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize("path", GENERATED)
def test_a_generated_file_is_current(path):
    is_current = (ROOT / path).read_text(encoding="utf-8") == "\n".join(GENERATED[path]())
    assert is_current, "run `make docs`"
