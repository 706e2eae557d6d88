"""The README's ways to install, each from a fresh clone into a new environment, used from another folder."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.acceptance

ROOT = Path(__file__).parents[1]


def run(*command, folder):
    environment = {name: value for name, value in os.environ.items() if not name.startswith("THYROKIT")}
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture
def clone(tmp_path):
    run("git", "clone", "--quiet", ROOT, "clone", folder=tmp_path)
    return tmp_path / "clone"


def test_make_demo(clone):
    assert "10 panels: 1 urgent" in run("make", "demo", f"PYTHON={sys.executable}", folder=clone)


@pytest.mark.parametrize("way", ["wheel", "git"])
def test_an_installed_copy_needs_nothing_from_the_checkout(clone, tmp_path, way):
    run(sys.executable, "-m", "venv", "environment", folder=tmp_path)
    pip, thyrokit = (tmp_path / "environment/bin" / name for name in ("pip", "thyrokit"))
    if way == "wheel":
        run(pip, "wheel", "--no-deps", clone, folder=tmp_path)
    run(pip, "install", next(tmp_path.glob("*.whl"), f"git+{clone.as_uri()}"), folder=tmp_path)
    shutil.move(clone / "examples", tmp_path)
    shutil.rmtree(clone)
    assert "Opinion: primary hypothyroid" in run(
        thyrokit, "interpret", "examples/panels.csv", folder=tmp_path
    )
    assert "NTE|" in run(thyrokit, "interpret", "examples/results.hl7", "--format", "hl7", folder=tmp_path)
    assert "Risk of cancer" in run(thyrokit, "nodule", "--report", "examples/report.txt", folder=tmp_path)
