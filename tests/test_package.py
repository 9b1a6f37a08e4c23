"""The package as a whole: its doctests, and its dependencies."""

import doctest
import importlib
import pkgutil
import re
import subprocess
import sys
import tomllib
from collections import Counter
from pathlib import Path

import pytest

import moodwire

ROOT = Path(__file__).parents[1]


@pytest.mark.slow
def test_the_docstrings_examples_hold():
    names = [module.name for module in pkgutil.walk_packages(moodwire.__path__, "moodwire.")]
    results = [doctest.testmod(importlib.import_module(n)) for n in names if "__main__" not in n]
    assert sum(result.attempted for result in results) >= 4
    assert sum(result.failed for result in results) == 0


def test_every_dependency_has_an_upper_bound_unless_its_versions_are_dates():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"]
    wanted = project["dependencies"] + extras["languages"] + extras["opensearch"] + extras["train"]
    assert [line for line in wanted if not re.search(r"==|>=.*,<|>=20\d\d", line)] == []


def test_no_two_classes_share_a_name():
    folders = ("moodwire", "streams", "model", "connectors", "dashboards")
    paths = {path.resolve() for folder in folders for path in (ROOT / folder).rglob("*.py")}
    names = Counter(name for p in paths for name in re.findall(r"(?m)^class (\w+)", p.read_text()))
    assert len(names) > 100
    assert [name for name, count in names.items() if count > 1] == []


def test_help_imports_no_heavy_library():
    code = "import sys, moodwire.cli.app; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    assert not {"torch", "faust", "kafka", "elasticsearch", "pydantic"} & set(loaded.stdout.split())
