"""The fault harness's long run: real tweets, kills and outages, and then the audit.

It starts a broker and a search server of its own, since it kills them. It exits with 1 if the
audit fails, and then keeps the workers' logs.
"""

import random
import shutil
import statistics
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from benchmarks.common import arguments, table
from benchmarks.real_tweets import real_tweets
from tests import servers
from tests.cluster.driver import Cluster
from tests.cluster.harness.audit import audit
from tests.cluster.harness.drill import Drill
from tests.cluster.harness.feed import with_incident

PARTITIONS, WORKERS = 6, 3
STUCK_AFTER_S = 90  # two outages last longer, to show that waiting is not being stuck
HURRIED = 0.3


def plan(drill, kills, seed):
    outages = [
        partial(drill.restart_broker, away_s=5),
        partial(drill.restart_broker, away_s=100),
        partial(drill.restart_search, away_s=5),
        partial(drill.restart_search, away_s=120),
        partial(drill.refuse_writes, away_s=30),
    ]
    faults = [*[drill.kill] * (kills - 1), *outages, drill.refuse_items, *[drill.replace] * 3]
    random.Random(seed).shuffle(faults)
    return [drill.kill, *faults]  # so that one comes while the group is new


def report(drill, figures, minutes):
    workers = drill.fleet.everyone
    figures |= {
        "workers started": len(workers),
        "workers that ended by themselves": len(drill.fleet.crashed),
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
    ]
    table(["After", "Timed", "Ready: median and most seconds", "Caught up"], rows)


def main():
    options = arguments(__doc__, tweets=500_000, kills=50, seed=1, model="default")
    tweets, folder = real_tweets(options.data, options.tweets), Path(tempfile.mkdtemp())
    tell, start_s = partial(print, file=sys.stderr), time.monotonic()
    tell(f"The logs are in {folder}")
    settings = {"model": options.model, "stuck_after_s": STUCK_AFTER_S}
    with servers.start_kafka(folder / "k") as kafka, servers.start_search(folder / "s") as search:
        cluster = Cluster(kafka.address, search.address, "faults")
        with Drill(cluster, folder, PARTITIONS, options.seed, kafka, search, **settings) as drill:
            for _ in range(WORKERS):
                drill.fleet.start()
            drill.fleet.until_all_say("ok")
            faults = plan(drill, options.kills, options.seed)
            drill.run(with_incident(tweets), faults, over_s=4, hurried=HURRIED, tell=tell)
            drill.await_alert()
            broken, figures = audit(drill, alerts=1)
    report(drill, figures, (time.monotonic() - start_s) / 60)
    for promise, cases in broken.items():
        print(f"FAILED, {promise}: {len(cases):,}, such as {cases[:3]}")
    if broken:
        sys.exit(1)
    print("The audit passed.")
    shutil.rmtree(folder)


if __name__ == "__main__":
    main()
