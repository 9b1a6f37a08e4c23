"""`watch` and the cluster behind the same few verbs, each driven as its users would drive it."""

import json
import urllib.error
import uuid
from contextlib import contextmanager
from unittest.mock import ANY
from urllib.parse import urlencode

import pytest

from moodwire.records import LABELS
from tests.cluster.driver import Cluster
from tests.cluster.harness.fleet import Worker
from tests.support import Background, eventually, fetch, jsonl, moodwire, parsed


def params(*runners):
    """The cluster's tests get their servers only as they run, so they are marked here."""
    marks = {"cluster": pytest.mark.servers}
    local = pytest.mark.xdist_group("watch")  # These share a `watch`, or its results.
    return [pytest.param(name, marks=marks.get(name, local)) for name in runners]


def by_id(results):
    found = {result["id"]: result for result in results}
    assert len(found) == len(results), "an id is there twice"
    return found


def read(*arguments, **settings):
    """Run a command that may set rows aside."""
    done = moodwire(*arguments, status=ANY, **settings)
    assert done.returncode in (0, 1), done.stderr
    return done


class _Runner:
    def __init__(self, folder, **settings):
        self.folder, self.settings = folder, {"model": "vader", "port": 0} | settings
        self.running, self._started = [], 0

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self.running:
            process.kill()
            print(process.said)

    def _next_path(self):
        self._started += 1
        return self.folder / f"process-{self._started}"

    def stop(self):
        while self.running:
            assert self._end(self.running[-1]) == 0, self.running[-1].said
            self.running.pop().kill()

    def _end(self, process):
        return process.stop()

    def restart(self, *flags, **settings):
        self.stop()
        self.start(*flags, **settings)


class Watch(_Runner):
    def __init__(self, folder, **settings):
        super().__init__(folder, data_dir=folder / "data", **settings)

    def take(self, path):
        """Store a whole file, in a run of its own."""
        read("watch", path, "--once", **self.settings)

    def results(self):
        return parsed(moodwire("export", **self.settings).stdout)

    def mention_rows(self):
        return parsed(moodwire("export", "--mentions", **self.settings).stdout)

    def brands(self, *flags, **more):
        return moodwire("brands", "--data-dir", self.settings["data_dir"], *flags, **more).stdout

    def start(self, *flags, source="-", **settings):
        watching = Background(
            self._next_path(), "watch", source, *flags, **self.settings | settings
        )
        self.running.append(watching)
        self.address = watching.address

    def _end(self, watching):
        """By the end of its input, since a signal may come before it is ready for one."""
        if "-" not in watching.process.args:
            return watching.stop()
        watching.process.stdin.close()
        return watching.process.wait(60)

    def feed(self, rows):
        """Into the `watch` that runs. Returns when the last row, a new tweet, is stored."""
        (watching,) = self.running
        watching.process.stdin.write(jsonl(rows).encode())
        watching.process.stdin.flush()
        eventually(lambda: self.result(rows[-1]["id"]))

    def api(self, path, body=None, **query):
        return json.loads(fetch(f"{self.address}/api/{path}?{urlencode(query)}", body))

    def result(self, id):
        try:
            return self.api("tweet", id=id)["result"]
        except urllib.error.HTTPError as error:
            if error.code != 404:
                raise
        return None

    def listed(self, **view):
        (watching,) = self.running
        return watching.listed(**view)

    def mentioning(self, brand):
        return {result["id"] for result in self.listed() if brand in result["brands"]}

    def shifts(self):
        return self.api("overview", period="all")["overview"]["shifts"]

    def totals(self):
        """What the charts count: each brand's negative, neutral and positive mentions."""
        overview = self.api("overview", period="all")["overview"]
        rows = (overview["whole"], *overview["brands"])
        totals = {row["brand"]: [row[label] for label in LABELS] for row in rows}
        return {brand: counts for brand, counts in totals.items() if any(counts)}

    @contextmanager
    def playing_demo(self, *flags, **settings):
        self.restart(*flags, source="demo", **settings)
        yield


class Workers(_Runner):
    """A cluster under a prefix of its own, whose workers have shortened waits."""

    def __init__(self, request, folder, **settings):
        servers = map(request.getfixturevalue, ("brokers", "search_url"))
        self.cluster = Cluster(*servers, f"test-{uuid.uuid4().hex[:8]}")
        super().__init__(folder, **self.cluster.settings | settings)
        (folder / "short waits").touch()

    def __exit__(self, *_):
        super().__exit__()
        self.cluster.close()

    def take(self, path):
        read("produce", path, data_dir=self.folder, **self.cluster.settings)
        self.catch_up()

    def catch_up(self):
        def done():
            for worker in self.running:
                assert worker.process.poll() is None, worker.said
            return self.cluster.caught_up()

        eventually(done)

    def results(self):
        return self.cluster.documents()

    def mention_rows(self):
        return self.cluster.documents("mentions-*")

    def brands(self, *flags, **more):
        return self.cluster.run("brands", "--cluster", *flags, **more).stdout

    def start(self, *flags, **settings):
        """Beside any that run."""
        worker = Worker(self._next_path(), self.folder, *flags, **self.settings | settings)
        self.running.append(worker)
        self.cluster.settle(*self.running)

    def feed(self, rows):
        self.cluster.send(*(json.dumps(row).encode() for row in rows))
        eventually(lambda: self.result(rows[-1]["id"]))
        self.catch_up()

    def _search(self, kind, **term):
        indices = f"{self.cluster.search_url}/{self.cluster.prefix}-{kind}-*"
        try:
            fetch(f"{indices}/_refresh", method="POST")
            reply = fetch(f"{indices}/_search", {"size": 1000, "query": {"term": term}})
        except urllib.error.HTTPError as error:
            if error.code != 503:  # while a new index starts
                raise
            return []
        return [hit["_source"] for hit in json.loads(reply)["hits"]["hits"]]

    def result(self, id):
        return by_id(self._search("tweets", id=id)).get(id)

    def mentioning(self, brand):
        return set(by_id(self._search("mentions", brand=brand)))

    def shifts(self):
        return self.cluster.documents("shifts")

    @contextmanager
    def playing_demo(self, *flags, **settings):
        self.restart(*flags, **settings)
        producing = Background(
            self._next_path(), "produce", "demo", data_dir=self.folder, **self.cluster.settings
        )
        try:
            yield
        finally:
            producing.kill()
