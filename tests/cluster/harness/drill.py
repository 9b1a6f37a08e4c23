"""A run: before each fault some of the stream is fed, and the fault comes while it flows."""

import base64
import random
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

from moodwire.streams.alerting.state import BrandState, decode_state, key_of
from tests.cluster.harness.feed import BAD, Feed
from tests.cluster.harness.fleet import Fleet
from tests.cluster.stand_in import StandIn
from tests.outside import Receiver
from tests.support import Background, eventually

_PASSWORD, _HOOK_KEY = "s3cret-of-the-index", "s3cret-of-the-hook"
_SEARCH, _KAFKA = (f"503 waiting for {name}" for name in ("the search server", "Kafka"))


class Drill(ExitStack):
    """`kafka` and `search` are the servers, for the faults that restart them."""

    def __init__(self, cluster, folder, partitions, seed=0, kafka=None, search=None, **settings):
        super().__init__()
        self.cluster, self._kafka, self._search = cluster, kafka, search
        self._folder, self._partitions = folder, partitions
        self._random, self.recoveries_s = random.Random(seed), defaultdict(list)
        self.brands, self.struck_s, self.kills = {"Acme": ""}, [], 0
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
        """After a share of the faults, `hurried`, the next comes before the backlog is stored."""
        tweets = [record for record in stream if "text" in record]
        self.front.refused_ids |= {t["id"] for t in self._random.sample(tweets, len(faults))}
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
                self.fleet.until_all_say("ok")
                if self._random.random() >= hurried:
                    ready_s = time.monotonic() - start_s
                    self.catch_up()
                    self.recoveries_s[name].append((ready_s, time.monotonic() - start_s))
                tell(f"{n + 1} of {len(faults)}: {name}, {time.monotonic() - start_s:.0f} s")
        self.catch_up()

    def catch_up(self):
        self.fleet.until(self.cluster.caught_up, 600)
        self.feed.partitions = self._partitions  # Any sooner, a tweet could overtake its author's.
        for worker in self.fleet.running:
            worker.look()

    def await_alerts(self, brands):
        """The audit tells if one does not come."""

        def told():
            return {body["shift"]["brand"] for body in self.hook.bodies} >= set(brands)

        until_s = time.monotonic() + 90
        self.fleet.until(lambda: told() or time.monotonic() > until_s)

    def change_brands(self, **queries):
        """None removes a brand."""
        flags = [f"--remove={b}" if q is None else f"--add={b}={q}" for b, q in queries.items()]
        self.cluster.run("brands", "--cluster", *flags)
        self.brands = {b: q for b, q in (self.brands | queries).items() if q is not None}

    def await_rematching(self):
        """Until the brands' saved states have the catalogue's queries, and no job is left."""

        def is_done():
            saved = self.cluster.compacted("brand-changelog")
            states = {record.key.decode(): decode_state(record.value) for record in saved}
            brands = {key: s for key, s in states.items() if isinstance(s, BrandState)}
            queries = {key: s.basis.query for key, s in brands.items() if s.basis}
            watched = {key: query for key, query in queries.items() if query is not None}
            wanted = {key_of(BrandState, brand): query for brand, query in self.brands.items()}
            time.sleep(1)
            return watched == wanted and not any(state.rematch for state in brands.values())

        self.fleet.until(is_done, 1800)

    def _anyone(self):
        return self._random.choice(self.fleet.running)

    def kill(self, count=1):
        """Within a second or so, and then their replacements start."""
        for worker in self._random.sample(self.fleet.running, count):
            time.sleep(self._random.random() / 2)
            self.fleet.kill(worker)
            self.struck_s.append(time.monotonic())
            self.kills += 1
        for _ in range(count):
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

    def grow(self, partitions):
        """Kill one worker and stop the rest. Then kill `setup` midway, and run it again."""
        self.fleet.until_all_say("ok")
        workers, flags = list(self.fleet.running), ("setup", "--partitions", partitions)
        self.fleet.kill(workers[0])
        self.struck_s.append(time.monotonic())
        self.kills += 1
        assert not any(map(self.fleet.stop, workers[1:]))
        eventually(lambda: not self.cluster.group()["members"])
        setup = Background(self._folder / "setup.log", *flags, **self.cluster.settings)
        setup.wait_for("placing the windows")
        time.sleep(self._random.random() / 2)
        setup.kill()
        self.cluster.run(*flags)
        self._partitions = partitions
        for _ in workers:
            self.fleet.start()

    def restart_broker(self, away_s=0):
        self.fleet.until_all_say("ok")
        with self._kafka.killed():
            self.struck_s.append(time.monotonic())
            self.fleet.until_all_say(_KAFKA)
            self.wait(away_s)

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
        self.wait(away_s)

    def wait(self, seconds):
        until_s = time.monotonic() + seconds
        self.fleet.until(lambda: time.monotonic() >= until_s, seconds + 60)
