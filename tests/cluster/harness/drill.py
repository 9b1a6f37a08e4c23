"""A run: before each fault some of the stream is fed, and the fault comes while it flows."""

import base64
import random
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

from tests.cluster.harness.feed import BAD, Feed
from tests.cluster.harness.fleet import Fleet
from tests.cluster.stand_in import StandIn
from tests.outside import Receiver

_PASSWORD, _HOOK_KEY = "s3cret-of-the-index", "s3cret-of-the-hook"
_SEARCH, _KAFKA = (f"503 waiting for {name}" for name in ("the search server", "Kafka"))


class Drill(ExitStack):
    """`kafka` and `search` are the servers, for the faults that restart them."""

    def __init__(self, cluster, folder, partitions, seed=0, kafka=None, search=None, **settings):
        super().__init__()
        self.cluster, self._kafka, self._search = cluster, kafka, search
        self._random, self.recoveries_s = random.Random(seed), defaultdict(list)
        login = base64.b64encode(f"elastic:{_PASSWORD}".encode()).decode()
        self.secrets = [_PASSWORD, login, _HOOK_KEY]
        cluster.run("setup", "--partitions", partitions)
        self.front = self.enter_context(StandIn(cluster.search_url))
        self.front.authorization = f"Basic {login}"
        self.hook = self.enter_context(Receiver())
        self.feed = self.enter_context(closing(Feed(cluster, partitions)))
        settings |= {
            "elasticsearch_url": self.front.url,
            "elasticsearch_password": _PASSWORD,
            "webhook_url": f"{self.hook.url}/{_HOOK_KEY}",
        }
        self.fleet = self.enter_context(Fleet(folder, **cluster.settings | settings))

    def run(self, stream, faults, over_s=2.0, hurried=0.0, tell=lambda line: None):
        """A share of the faults, `hurried`, is followed by the next before the group recovers."""
        self.front.refused_ids |= {t["id"] for t in self._random.sample(stream, len(faults))}
        size, bad = -(-len(stream) // len(faults)), list(BAD)
        with ThreadPoolExecutor(1) as feeder:
            for n, fault in enumerate(faults):
                for value in bad[n % len(bad) :: len(faults)]:
                    self.feed.send_bad(value)
                fed = feeder.submit(self.feed.send, stream[n * size : (n + 1) * size], over_s)
                time.sleep(self._random.uniform(0, 0.75 * over_s))
                fault()
                start_s, name = time.monotonic(), getattr(fault, "func", fault).__name__
                fed.result()
                if self._random.random() >= hurried:
                    self.fleet.until_all_say("ok")
                    ready_s = time.monotonic() - start_s
                    self.catch_up()
                    self.recoveries_s[name].append((ready_s, time.monotonic() - start_s))
                tell(f"{n + 1} of {len(faults)}: {name}, {time.monotonic() - start_s:.0f} s")
        self.catch_up()

    def catch_up(self):
        self.fleet.until(self.cluster.caught_up, 600)
        for worker in self.fleet.running:
            worker.look()

    def await_alert(self):
        """The audit tells if none comes."""
        until_s = time.monotonic() + 90
        self.fleet.until(lambda: self.hook.bodies or time.monotonic() > until_s)

    def _anyone(self):
        return self._random.choice(self.fleet.running)

    def kill(self):
        self.fleet.kill(self._anyone())
        self.fleet.start()

    def join(self):
        self.fleet.start().wait_for("/metrics")

    def leave(self):
        worker = self._anyone()
        worker.wait_for("working on")
        assert self.fleet.stop(worker) == 0, worker.said

    def replace(self):
        self.leave()
        self.join()

    def roll_out(self, model):
        """Replace the oldest worker with one that has this model."""
        self.fleet.settings["model"] = model
        assert self.fleet.stop(self.fleet.running[0]) == 0
        self.join()

    def restart_broker(self, away_s=0):
        self.fleet.until_all_say("ok")
        with self._kafka.killed():
            self.fleet.until_all_say(_KAFKA)
            self._wait(away_s)

    def restart_search(self, away_s=0):
        self.fleet.until_all_say("ok")
        with self._search.killed():
            self.fleet.until_all_say(_SEARCH)
            self._rebalance_meanwhile(away_s)
        self.join()

    def refuse_writes(self, status=429, away_s=0):
        with self.front.failing(status):
            self.fleet.until(lambda: _SEARCH in [w.probe("/readyz") for w in self.fleet.running])
            self._rebalance_meanwhile(away_s)
        self.join()

    def refuse_items(self):
        """A third of the documents of each write get 429, until all that was fed is stored."""
        self.front.busy_items = random.Random(self._random.random())
        self.catch_up()
        self.front.busy_items = None

    def _rebalance_meanwhile(self, away_s):
        """It must end while the workers still cannot store."""
        rounds = {worker: worker.said.count("working on") for worker in self.fleet.running}
        self.leave()
        fleet = self.fleet
        fleet.until(
            lambda: all(w.said.count("working on") > rounds.get(w, 0) for w in fleet.running)
        )
        self._wait(away_s)

    def _wait(self, seconds):
        until_s = time.monotonic() + seconds
        self.fleet.until(lambda: time.monotonic() >= until_s, seconds + 60)
