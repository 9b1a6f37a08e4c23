"""moodwire as pip installs it for a user: with the newest dependencies that it allows."""

import os
import shutil
import subprocess
import sys
import venv
import zipfile
from pathlib import Path

import pytest

from tests import support
from tests.support import eventually, fetch, generated, jsonl, moodwire, parsed, write_jsonl

ROOT = Path(__file__).parents[2]
FOLDERS = ["connectors", "dashboards", "model", "moodwire", "streams"]
TWEETS = [{"id": "1", "text": "I love it"}, {"id": "2", "text": "Awful café, unfixably late 😡"}]
LABELS = [("positive", "mhlstm"), ("negative", "mhlstm")]
CHECKOUTS_VARIABLES = {"PYTHONPATH", "PIP_CONSTRAINT"}

pytestmark = pytest.mark.servers  # All of them, so that one process makes the one environment.
wheel_only = pytest.mark.parametrize("installation", ["wheel"], indirect=True)


def run(*command, cwd):
    # In a git hook, the GIT_ variables name the real repository.
    env = {k: v for k, v in os.environ.items() if k not in CHECKOUTS_VARIABLES and k[:4] != "GIT_"}
    done = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True, timeout=900)
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    return done.stdout


def labels(results):
    return [(result["label"], result["model"]) for result in results]


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """A commit of the working tree's package."""
    path = tmp_path_factory.mktemp("repository")
    run("git", "init", cwd=path)
    git = ["git", "--git-dir", path / ".git", "--work-tree", ROOT]
    run(*git, "add", *FOLDERS, "pyproject.toml", "README.md", "LICENSE", cwd=ROOT)
    author = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    run("git", *author, "commit", "--no-gpg-sign", "--no-verify", "-m", "Package", cwd=path)
    run("git", "checkout", ".", cwd=path)
    return path


@pytest.fixture(scope="module")
def wheel(repository, tmp_path_factory):
    path = tmp_path_factory.mktemp("wheel")
    run(sys.executable, "-m", "build", "--wheel", "--no-isolation", "-o", ".", repository, cwd=path)
    return next(path.glob("*.whl"))


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    """Both installations use it in turn, and it is not kept."""
    path = tmp_path_factory.mktemp("environment")
    venv.create(path, symlinks=True, with_pip=True)
    yield path
    shutil.rmtree(path)


@pytest.fixture(scope="module", params=["wheel", "git"])
def installation(request, environment, wheel, repository):
    # Python 3.11's own pip refuses a git URL without a host when an extra is named.
    url = wheel.as_uri() if request.param == "wheel" else f"git+file://localhost{repository}"
    pip = environment / "bin/pip"
    run(pip, "install", f"moodwire[opensearch] @ {url}", cwd=environment)
    print(run(pip, "freeze", cwd=environment))  # shown if the first test fails
    yield environment / "bin/moodwire"
    run(pip, "uninstall", "--yes", "moodwire", cwd=environment)


@pytest.fixture
def installed(installation, monkeypatch):
    """Each command that the test starts is the installed one, and cannot see the checkout."""
    monkeypatch.setattr(support, "COMMAND", [installation])
    monkeypatch.delenv("PYTHONPATH", raising=False)


def test_the_wheel_holds_every_file_of_the_package(wheel, repository):
    names = run("git", "ls-files", *FOLDERS, cwd=repository).splitlines()
    wanted = {name.removeprefix("moodwire/") for name in names if (ROOT / name).is_file()}
    with zipfile.ZipFile(wheel) as archive:
        assert wanted <= {name.removeprefix("moodwire/") for name in archive.namelist()}


def test_label_uses_the_model(installed):
    assert labels(parsed(moodwire("label", "-", stdin=jsonl(TWEETS)).stdout)) == LABELS


def test_the_demo_runs_and_ends(installed):
    done = moodwire("demo", "--seconds", 1)
    assert "labelled" in done.stderr
    assert "the model failed" not in done.stderr


def test_a_worker_labels_and_stores(installed, cluster):
    cluster.run("setup", "--partitions", 1)
    worker = cluster.worker()
    cluster.run("produce", "-", stdin=jsonl(TWEETS))
    worker.wait_for("working on")
    assert labels(cluster.indexed(2).values()) == LABELS


@wheel_only
def test_watch_serves_the_page(installed, background, tmp_path):
    watch = background("watch", write_jsonl(tmp_path / "in", TWEETS[:1]), port=0)
    assert fetch(watch.address) == (ROOT / "dashboards/page/static/index.html").read_text()
    assert "export" in fetch(f"{watch.address}/static/vendor/preact.mjs")
    assert labels(eventually(watch.listed)) == LABELS[:1]


@wheel_only
def test_training_says_which_extra_it_needs(installed):
    rows = [r | {"label": "positive" if "love" in r["text"] else "negative"} for r in generated(80)]
    done = moodwire("train", write_jsonl(Path("rows.jsonl"), rows), "--from", "default", status=2)
    assert 'pip install ".[train]"' in done.stderr
    assert not Path("my-model").exists()


def test_the_environment_has_no_torch_and_is_under_600_mb(installation, environment):
    files = [path for path in environment.rglob("*") if path.is_file() and not path.is_symlink()]
    assert not [path for path in files if path.parent.name == "torch"]
    assert sum(path.stat().st_size for path in files) < 600e6
