"""The package as a whole: its doctests, and the wheel."""

import doctest
import importlib
import json
import pkgutil
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import moodwire
from tests.support import eventually, fetch, write_jsonl

ROOT = Path(__file__).parents[1]
FOLDERS = ["connectors", "dashboards", "model", "streams"]


def test_the_docstrings_examples_hold():
    names = [module.name for module in pkgutil.walk_packages(moodwire.__path__, "moodwire.")]
    results = [doctest.testmod(importlib.import_module(n)) for n in names if "__main__" not in n]
    assert sum(result.attempted for result in results) >= 4
    assert sum(result.failed for result in results) == 0


def test_the_installed_wheel_labels_and_serves_the_page_outside_the_checkout(
    tmp_path, monkeypatch, background
):
    source = tmp_path / "source"
    for name in [*FOLDERS, "moodwire"]:
        ignored = shutil.ignore_patterns("__pycache__", *FOLDERS)
        shutil.copytree(ROOT / name, source / name, ignore=ignored)
    wanted = {str(p.relative_to(source)) for p in source.rglob("*") if p.is_file()}
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "-o", tmp_path, source]
    subprocess.run(build, check=True, capture_output=True)
    wheel, site = next(tmp_path.glob("*.whl")), tmp_path / "site"
    with zipfile.ZipFile(wheel) as archive:
        packed = {name.removeprefix("moodwire/") for name in archive.namelist()}
    assert {name.removeprefix("moodwire/") for name in wanted} <= packed
    install = [
        sys.executable,
        "-m",
        "pip",
        "install",
        "--no-deps",
        "--no-compile",
        "-t",
        site,
        wheel,
    ]
    subprocess.run(install, check=True, capture_output=True)

    page = site / "moodwire/dashboards/page/static/index.html"
    page.write_text(page.read_text() + "from the wheel")
    monkeypatch.setenv("PYTHONPATH", str(site))
    watch = background("watch", write_jsonl(tmp_path / "in", [{"text": "I love it"}]), port=0)
    assert fetch(watch.address).endswith("from the wheel")
    (result,) = eventually(lambda: json.loads(fetch(f"{watch.address}/api/feed")))
    assert (result["label"], result["model"]) == ("positive", "mhlstm")


def test_help_imports_no_heavy_library():
    code = "import sys, moodwire.cli.app; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    assert not {"torch", "faust", "kafka", "elasticsearch", "pydantic"} & set(loaded.stdout.split())
