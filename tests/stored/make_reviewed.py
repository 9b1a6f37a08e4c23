"""Made format-2/reviewed.db.xz with commit b2b4c42, and format-3/reviewed.db.xz with 9307003:

git worktree add --detach ../released COMMIT
PYTHONPATH=$(realpath ../released) python tests/stored/make_reviewed.py format-N

The first also needs plotly and pycld2.
"""

import lzma
import os
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
COMMAND = [sys.executable, "-P", "-c", "from moodwire.cli.main import main; main()"]

with tempfile.TemporaryDirectory() as folder:
    env = os.environ | {"MOODWIRE_MODEL": "vader", "MOODWIRE_PORT": "0"}
    for path in sorted((HERE / "inputs" / "reviewed").iterdir()):  # Some rows are set aside.
        subprocess.run([*COMMAND, "watch", path, "--once"], cwd=folder, env=env, check=False)
    saved = lzma.compress(Path(folder, ".moodwire/moodwire.db").read_bytes())
    (HERE / sys.argv[1] / "reviewed.db.xz").write_bytes(saved)
