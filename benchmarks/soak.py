"""A month of `watch` on two sources, with retention, deletions, backups, restarts and kills.

Its clock is moved on six hours at a time. It ends with status 1 if a check fails. Linux only.
"""

import csv
import functools
import itertools
import mmap
import random
import re
import signal
import statistics
import struct
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import msgspec

from benchmarks.common import arguments, table
from benchmarks.memory import laps, resident_mb
from moodwire.connectors.stores.sqlite.database import opened
from moodwire.connectors.stores.sqlite.upkeep import store_bytes
from moodwire.periods import DAY_S
from tests.support import contents, environment, eventually, fetch, rows_in

STEPS_A_DAY = 4
BRANDS = ("Acme", "Zenith", "Nimbus")
# By day. Later ones would hide a leak, and the model's cache takes 260,000 tweets to fill.
STOPS = {1: signal.SIGTERM, 2: signal.SIGKILL, 4: signal.SIGHUP, 5: signal.SIGKILL}
LEVEL = 1.05  # the last five days may have this much of what the five before them had
COLUMNS = ["id", "text", "author", "created_at"]
# moodwire, with a clock that is ahead by the number in a file. The product has no such switch.
SHIFTED = """
import mmap, os, struct, time, types
ahead, real = mmap.mmap(os.open("clock", os.O_RDWR), 8), time.time
time.time = lambda: real() + struct.unpack("d", ahead)[0]
from moodwire import clock
from moodwire.streams.embedded import runner
clock._BELIEVED_AFTER_S, runner.time = 0, types.SimpleNamespace(monotonic=time.time)
from moodwire.cli.main import main
main()
"""


class Feed:
    """A file that grows and is never rotated, and a folder that gets a table at each step."""

    def __init__(self, data, folder):
        self._tweets, self._folder, self._rng = laps(data), folder, random.Random(0)
        self._numbers, self._recent = itertools.count(), []
        self.times, self.deleted = {}, []
        (folder / "drops").mkdir()
        (folder / "live.jsonl").touch()

    def step(self, start_s, end_s, count):
        """One tweet in a hundred of the step before is deleted. Returns each source's last id."""
        doomed = [tweet["id"] for tweet in self._recent[::100]]
        self.deleted += doomed
        times = sorted(self._rng.uniform(start_s, end_s) for _ in range(count))
        self._recent = tweets = list(map(self._tweet, times))
        live, dropped = (
            [t for n, t in enumerate(tweets) if (n % 3 == 2) == is_dropped]
            for is_dropped in (False, True)
        )
        with (self._folder / "live.jsonl").open("ab") as file:
            deletions = [{"id": id, "action": "delete", "created_at": start_s} for id in doomed]
            file.writelines(msgspec.json.encode(row) + b"\n" for row in deletions + live)
        with (partial := self._folder / "partial").open("w", newline="") as file:
            writer = csv.DictWriter(file, COLUMNS, extrasaction="ignore")
            writer.writeheader()
            writer.writerows(dropped)
        partial.rename(self._folder / "drops" / f"{end_s:.0f}.csv")
        return live[-1]["id"], dropped[-1]["id"]

    def _tweet(self, time_s):
        """A real text, with a brand and a word that no other tweet has."""
        tweet, id = next(self._tweets), f"t{next(self._numbers)}"
        self.times[id] = time_s = round(time_s)
        text = f"{tweet['text']} {self._rng.choice(BRANDS)} mark{id}z"
        return tweet | {"id": id, "text": text, "created_at": time_s}


class Service:
    def __init__(self, folder, options):
        self._folder, self.store, self.log = folder, folder / "store", folder / "log"
        (folder / "clock").write_bytes(bytes(8))
        with (folder / "clock").open("rb+") as file:
            self._ahead = mmap.mmap(file.fileno(), 8)
        brands = msgspec.json.encode(dict.fromkeys(BRANDS, "")).decode()
        self._settings = environment(
            model=options.model, retention_days=options.retention, brands=brands, port=0
        )
        self.process = None  # the present `watch`

    def set_clock(self, time_s):
        self._ahead[:] = struct.pack("d", time_s - time.time())

    def start(self, *command):
        with self.log.open("a") as log:
            return subprocess.Popen(
                [sys.executable, "-c", SHIFTED, *map(str, command)],
                cwd=self._folder,
                env=self._settings,
                stderr=log,
            )

    def watch(self, store, *flags):
        return self.start("watch", "live.jsonl", "drops", "--data-dir", store, *flags)

    def back_up(self, name):
        return self.start("backup", "--data-dir", self.store, "--output", name)

    def exported(self, store):
        assert self.start("export", "--data-dir", store, "-o", "out.jsonl").wait() == 0
        return (self._folder / "out.jsonl").read_bytes()

    def has(self, ids):
        with opened(self.store) as db:
            return all(db.execute("SELECT 1 FROM tweets WHERE id = ?", [i]).fetchall() for i in ids)

    def wait_until(self, check):
        eventually(lambda: self.process.poll() is not None or check(), 300)
        assert self.process.poll() is None, self.log.read_text()

    def ask(self, path):
        address = self.log.read_text().rpartition("The page is at ")[2].partition(",")[0]
        return fetch(address + path)


def month(service, feed, options):
    """Yields each day's resident and stored MB. `watch` is still running when it returns."""
    rng, step_s = random.Random(0), DAY_S / STEPS_A_DAY
    now_s = time.time() + DAY_S  # so that the files' own times are never the present
    service.set_clock(now_s)
    service.process = service.watch(service.store)
    service.wait_until(lambda: "The page is at" in service.log.read_text())
    for day in range(1, options.days + 1):
        backup, readings = None, []
        for step in range(STEPS_A_DAY):
            service.set_clock(now_s := now_s + step_s)
            last = feed.step(now_s - step_s, now_s - 1, options.daily // STEPS_A_DAY)
            if step == 0 and day % 3 == 0:
                backup = service.back_up(f"backup-{day}")
            if step == 2 and day in STOPS:
                time.sleep(rng.uniform(0.05, 0.5))  # so that it is at work
                service.process.send_signal(STOPS[day])
                assert service.process.wait() in (0, -signal.SIGKILL)
                service.process = service.watch(service.store)
            service.wait_until(functools.partial(service.has, last))
            readings.append((resident_mb(service.process.pid), store_bytes(service.store) / 1e6))
        assert service.ask("/readyz") == "ok\n"
        service.ask("/api/overview?period=7d")
        assert not (backup and backup.wait()), service.log.read_text()
        yield [statistics.median(column) for column in zip(*readings, strict=True)]


def checks(service, feed, folder, options, days):
    def is_level(column):
        before, last = (max(day[column] for day in five) for five in (days[-10:-5], days[-5:]))
        return last <= LEVEL * before

    yield "memory is level", is_level(0)
    yield "the disk is level", is_level(1)

    assert service.back_up("running").wait() == 0
    running = service.exported("running") == service.exported(service.store)
    yield "a backup made while it runs gives the same export", running
    service.process.terminate()
    yield "it stops with status 0", service.process.wait() == 0
    assert service.back_up("restored").wait() == 0
    stored = rows_in(service.store)
    yield "a backup equals the store in every table", rows_in(folder / "restored") == stored

    oldest_s = max(feed.times.values()) - options.retention * DAY_S
    ids, margin_s = {row[1] for row in stored["tweets"]}, 3600  # the clock runs on meanwhile
    live = feed.times.keys() - set(feed.deleted)
    least, most = ({i for i in live if feed.times[i] >= oldest_s + s} for s in (margin_s, 0))
    yield f"it holds the {len(ids):,} tweets that it should", least <= ids <= most
    on_disk = set(re.findall(rb"mark(t\d+)z", contents(service.store)))
    yield "no deleted or pruned word is on the disk", {id.decode() for id in on_disk} <= ids

    status = service.watch("restored", "--once").wait()
    summary = service.log.read_text().splitlines()[-1]
    yield "watch on the restored copy labels nothing again", not (status or "labelled" in summary)
    faults = re.findall(" (?:WARNING|ERROR) .*|Traceback", service.log.read_text())
    yield "the log has no warning", not faults


def main():
    options = arguments(__doc__, model="default", days=30, daily=15_000, retention=3, folder="")
    signal.signal(signal.SIGHUP, signal.SIG_DFL)  # under nohup, `watch` would ignore it too
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(options.folder or scratch)  # one that is given is kept
        service, feed = Service(folder, options), Feed(options.data, folder)
        try:
            days = list(month(service, feed, options))
            results = list(checks(service, feed, folder, options, days))
        finally:
            service.process.kill()
    table(["Day", "Resident MB", "Store MB"], [[n, *day] for n, day in enumerate(days, 1)])
    table(["Check", "Passed"], results)
    print(f"{len(feed.times):,} tweets, of which {len(feed.deleted):,} were deleted")
    sys.exit(not all(passed for _, passed in results))


if __name__ == "__main__":
    main()
