"""Made format-3/reread.db.xz from inputs/revised and inputs/reread. It needs commit 9307003:

git worktree add --detach ../released 9307003
PYTHONPATH=$(realpath ../released) python tests/stored/make_reread.py
"""

import json
import lzma
import os
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
REVISED, REREAD = HERE / "inputs" / "revised", HERE / "inputs" / "reread"
MAIN = "from moodwire.cli.main import main; main()"
LAST_WEEK = "import time; now = time.time; time.time = lambda: now() - 7 * 86_400; "


def run(*arguments, stdin="", before="", **settings):
    settings = {f"MOODWIRE_{name.upper()}": value for name, value in settings.items()}
    env = os.environ | {"MOODWIRE_MODEL": "vader", "MOODWIRE_PORT": "0"} | settings
    command = [sys.executable, "-P", "-c", before + MAIN, *arguments]
    return subprocess.check_output(command, input=stdin, env=env, text=True)


with tempfile.TemporaryDirectory() as folder:
    os.chdir(folder)
    run("watch", REVISED / "pruned.csv", "--once", before=LAST_WEEK)
    run("watch", "-", retention_days="1")
    for path in sorted({*REVISED.iterdir(), *REREAD.iterdir()} - {REVISED / "pruned.csv"}):
        run("watch", path, "--once")
    results = map(json.loads, run("export").splitlines())
    gone = ({"id": r["id"], "action": "delete"} for r in results if r["text"].startswith("Gone"))
    run("watch", "-", stdin="".join(json.dumps(deletion) + "\n" for deletion in gone))
    (HERE / "format-3").mkdir(exist_ok=True)
    saved = lzma.compress(Path(".moodwire/moodwire.db").read_bytes())
    (HERE / "format-3" / "reread.db.xz").write_bytes(saved)
