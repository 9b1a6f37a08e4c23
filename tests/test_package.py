"""The package as a whole: its doctests, and the wheel."""

import doctest
import importlib
import pkgutil
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import moodwire
from tests.support import COMMAND, environment, parsed

ROOT = Path(__file__).parents[1]
FOLDERS = ["connectors", "dashboards", "model", "streams"]


def test_the_docstrings_examples_hold():
    names = [module.name for module in pkgutil.walk_packages(moodwire.__path__, "moodwire.")]
    results = [doctest.testmod(importlib.import_module(n)) for n in names if "__main__" not in n]
    assert sum(result.attempted for result in results) >= 4
    assert sum(result.failed for result in results) == 0


def test_the_wheel_holds_every_file_and_labels_outside_the_checkout(tmp_path):
    source = tmp_path / "source"
    for name in [*FOLDERS, "moodwire"]:
        ignored = shutil.ignore_patterns("__pycache__", *FOLDERS)
        shutil.copytree(ROOT / name, source / name, ignore=ignored)
    wanted = {str(p.relative_to(source)) for p in source.rglob("*") if p.is_file()}
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "-o", tmp_path, source]
    subprocess.run(build, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        packed = {name.removeprefix("moodwire/") for name in wheel.namelist()}
        wheel.extractall(tmp_path / "site")
    assert {name.removeprefix("moodwire/") for name in wanted} <= packed
    done = subprocess.run(
        [*COMMAND, "label", "-"],
        input='{"text": "I love it"}',
        env=environment() | {"PYTHONPATH": str(tmp_path / "site")},
        capture_output=True,
        text=True,
    )
    assert [(r["label"], r["model"]) for r in parsed(done.stdout)] == [("positive", "mhlstm")]


def test_help_imports_no_heavy_library():
    code = "import sys, moodwire.cli.app; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    assert not {"torch", "faust", "kafka", "elasticsearch", "pydantic"} & set(loaded.stdout.split())
