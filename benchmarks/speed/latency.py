"""From a tweet's write into `watch`'s standard input until another connection sees it stored."""

import sqlite3
import statistics
import subprocess
import tempfile
import threading
import time
from pathlib import Path

from benchmarks.common import table
from benchmarks.speed.peers import BRAND_FLAGS, MOODWIRE

SECONDS, WARM_UP, TICK_S = 20, 100, 0.005


def measure(file, per_second):
    lines = file.read_bytes().splitlines(keepends=True)[: WARM_UP + round(SECONDS * per_second)]
    with tempfile.TemporaryDirectory() as data_dir:
        command = [*MOODWIRE, "watch", "-", "--port=0", f"--data-dir={data_dir}", *BRAND_FLAGS]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as process:
            process.stderr.readline()  # the page's address: the tables are made
            db = sqlite3.connect(Path(data_dir, "moodwire.db"))

            def stored():
                time.sleep(TICK_S)
                return db.execute("SELECT coalesce(max(arrival), 0) FROM tweets").fetchone()[0]

            process.stdin.write(b"".join(lines[:WARM_UP]))
            process.stdin.flush()
            while stored() < WARM_UP:
                pass
            lines, start_s, waits_s = lines[WARM_UP:], time.perf_counter(), []
            threading.Thread(target=send, args=[lines, per_second, process.stdin]).start()
            # From when each was due, so that a pipe which holds the sender back hides nothing.
            while len(waits_s) < len(lines):
                done, now_s = stored() - WARM_UP, time.perf_counter() - start_s
                waits_s += [now_s - n / per_second for n in range(len(waits_s), done)]
    centiles = statistics.quantiles(waits_s, n=100)
    row = [f"{per_second:,.0f}", *(f"{s:.3f}" for s in (centiles[49], centiles[98], max(waits_s)))]
    table(["`watch`, tweets a second", "Seconds until stored, median", "p99", "Longest"], [row])


def send(lines, per_second, pipe):
    start_s, sent = time.perf_counter(), 0
    while sent < len(lines):
        time.sleep(TICK_S)
        due = int((time.perf_counter() - start_s) * per_second)
        pipe.write(b"".join(lines[sent:due]))
        pipe.flush()
        sent = due
