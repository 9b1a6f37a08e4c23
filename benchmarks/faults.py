"""The fault harness's long run: real tweets, kills, outages and a growth, and then the audit.

It starts a broker and a search server of its own, since it kills them. It exits with 1 if the
audit fails, and then keeps the workers' logs. The long outages last --outage seconds.
"""

import random
import shutil
import statistics
import sys
import tempfile
import time
from contextlib import suppress
from functools import partial
from pathlib import Path

from benchmarks.common import arguments, table
from benchmarks.real_tweets import real_tweets
from tests import servers
from tests.cluster.driver import Cluster
from tests.cluster.harness.audit import audit
from tests.cluster.harness.drill import Drill
from tests.cluster.harness.story import DOOMED, INCIDENTS, story

PARTITIONS, GROWN_PARTITIONS, WORKERS = 4, 6, 3
STUCK_AFTER_S = 90  # a long outage shows that waiting is not being stuck
ERASE_WITHIN_S = 240  # in place of a day, so that topics are trimmed and compacted amid the faults
HURRIED = 0.5
FIRST_BRANDS = {"Zenith": "", "Zorblat": "zorblat", "Vindlewick": "vindlewick"}
BRAND_CHANGES = [
    {"Quexavin": "quexavin"},
    {"Zorblat": "zorblat -zqplinth"},
    {"Vindlewick": None, "Quexavin": "quexavin -zorblat"},
]


def plan(drill, kills, outage_s, seed):
    """Kills strike one, two or all three workers. The brands change in the first third."""

    def change_brands(queries):
        drill.change_brands(**queries)
        time.sleep(2)  # so that the kill may find the past tweets half matched
        drill.kill(WORKERS - 1)
        drill.await_rematching()

    rng, left = random.Random(seed), kills - 2 - (WORKERS - 1) * len(BRAND_CHANGES)
    faults = [
        partial(drill.restart_broker, away_s=5),
        partial(drill.restart_broker, away_s=outage_s),
        partial(drill.restart_search, away_s=outage_s),
        partial(drill.refuse_writes, away_s=5),
        drill.refuse_items,
        drill.replace,
        partial(drill.grow, GROWN_PARTITIONS),
    ]
    while left > 0:
        faults.append(partial(drill.kill, count := min(left, rng.randint(1, WORKERS))))
        left -= count
    rng.shuffle(faults)
    for n, queries in enumerate(BRAND_CHANGES, 1):
        faults.insert(n * len(faults) // 10 + n - 1, partial(change_brands, queries))
    return [drill.kill, *faults]  # so that one comes while the group is new


def files_with_deleted_text(drill, folder, deadline_s):
    """On the broker's disk, once they are gone or their time is up."""

    def holds(path):
        with suppress(FileNotFoundError):
            return DOOMED.encode() in path.read_bytes()

    while True:
        late = time.monotonic() > deadline_s
        found = [path.parent.name for path in folder.glob("*/*.log*") if holds(path)]
        if late or not found:
            return found
        drill.wait(5)


def report(drill, figures, minutes):
    workers = drill.fleet.everyone
    figures |= {
        "kills": drill.kills,
        "workers started": len(workers),
        "a worker's peak MB": max(worker.peak_mb for worker in workers),
        "minutes": minutes,
    }
    table(["Measure", "Result"], figures.items())
    rows = [
        [
            name,
            len(times),
            *(f"{statistics.median(s):.0f}, {max(s):.0f}" for s in zip(*times, strict=True)),
        ]
        for name, times in drill.recoveries_s.items()
        if name not in ("change_brands", "refuse_items")  # these wait for the recovery themselves
    ]
    table(["After", "Timed", "Ready: median and most seconds", "Caught up"], rows)


def main():
    defaults = {"tweets": 1_000_000, "kills": 100, "outage": 100, "seed": 1, "model": "default"}
    options, start_s = arguments(__doc__, **defaults), time.monotonic()
    tweets, folder = real_tweets(options.data, options.tweets), Path(tempfile.mkdtemp())
    tell = partial(print, file=sys.stderr)
    tell(f"The logs are in {folder}")
    settings = {"model": options.model, "stuck_after_s": STUCK_AFTER_S}
    with servers.start_kafka(folder / "k") as kafka, servers.start_search(folder / "s") as search:
        cluster = Cluster(kafka.address, search.address, "faults")
        cluster.settings["erase_within_hours"] = ERASE_WITHIN_S / 3600
        with Drill(cluster, folder, PARTITIONS, options.seed, kafka, search, **settings) as drill:
            drill.change_brands(**FIRST_BRANDS)
            for _ in range(WORKERS):
                drill.fleet.start()
            drill.fleet.until_all_say("ok")
            faults = plan(drill, options.kills, options.outage, options.seed)
            drill.run(story(tweets, options.seed), faults, over_s=4, hurried=HURRIED, tell=tell)
            erased_by_s = time.monotonic() + ERASE_WITHIN_S
            drill.await_alerts(INCIDENTS)
            tell("Auditing")
            broken, figures = audit(drill, INCIDENTS)
            if left := files_with_deleted_text(drill, folder / "k" / "data", erased_by_s):
                broken["deleted, and still on Kafka's disk"] = left
            if drill.fleet.crashed:
                broken["a worker ended by itself"] = [w.said[-500:] for w in drill.fleet.crashed]
    report(drill, figures, (time.monotonic() - start_s) / 60)
    for promise, cases in broken.items():
        print(f"FAILED, {promise}: {len(cases):,}, such as {cases[:3]}")
    if broken:
        sys.exit(1)
    print("The audit passed.")
    shutil.rmtree(folder)


if __name__ == "__main__":
    main()
