"""Builders and runners that many tests share."""

import functools
import json
import os
import random
import re
import resource
import signal
import sqlite3
import subprocess
import sys
import threading
import time
import urllib.request
from contextlib import closing, suppress
from datetime import UTC, datetime, timedelta
from tempfile import TemporaryFile
from urllib.parse import urlencode

from prometheus_client.parser import text_string_to_metric_families

from moodwire.records import Entry, InContext, Post
from tests import forks

START = datetime(2024, 3, 1, tzinfo=UTC)
COMMAND = [sys.executable, "-m", "moodwire"]
_WORDS = "love great awful broken late kettle train coffee today the my is not 😡 ❤️ :( again"


def at(seconds):
    return START + timedelta(seconds=seconds)


def alone(text, **fields):
    return InContext(Post("1", text, **fields))


def entries(*texts):
    return tuple(Entry(f"e{n}", text, None) for n, text in enumerate(texts))


def generated(count, seed=0, late=0.0):
    """Plain records with busy and rare authors and tags, replies, and missing keys."""
    rng = random.Random(seed)
    records = []
    for n in range(count):
        words = rng.choices(_WORDS.split(), k=rng.randint(3, 12))
        if rng.random() < 0.3:
            words.append(f"#Tag{int(rng.paretovariate(0.4)) % 500}")
        delay = rng.randint(1, 300) if rng.random() < late else 0
        record = {"id": str(10**18 + n), "text": " ".join(words)}
        record["created_at"] = at(n - delay).isoformat()
        if rng.random() < 0.95:
            record["author"] = f"user{int(rng.triangular(0, count / 4, 0))}"
        if n and rng.random() < 0.2:
            record["reply_to_id"] = str(10**18 + rng.randrange(max(0, n - 200), n))
        records.append(record)
    return records


def incident(end_s, brand="Acme", seed=0):
    """Four calm hours about a brand, and then ten bad minutes that end at `end_s`."""
    rng, records = random.Random(seed), []
    start_s = end_s - 600
    for n in range(-1440, 200):
        bad = rng.random() < (0.2 if n < 0 else 0.8)
        mood = "I hate this awful" if bad else rng.choice(["I love this great", "Here is the"])
        cause = "leaking lid #KettleLeak" if bad and n >= 0 else "kettle"
        records.append(
            {
                "id": f"{brand}{seed}-{n}",
                "text": f"{mood} {brand} {cause}, item {n + 2000}{seed}",
                "author": f"user{n}",
                "created_at": start_s + n * (10 if n < 0 else 3),
                "lang": "en",
            }
        )
    return records


def jsonl(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def write_jsonl(path, records):
    path.write_text(jsonl(records))
    return path


def parsed(text):
    return [json.loads(line) for line in text.split("\n") if line]


def environment(**settings):
    inherited = {k: v for k, v in os.environ.items() if not k.startswith("MOODWIRE_")}
    return inherited | {f"MOODWIRE_{name.upper()}": str(value) for name, value in settings.items()}


def run(command, env, stdin=""):
    """Runs a command to its end, in a fork if it can, and returns it as `subprocess.run` does."""
    with TemporaryFile("w+") as stdout, TemporaryFile("w+") as stderr:
        process = _start(command, stdout, stderr, env)
        threading.Thread(target=_write_all, args=[process.stdin, stdin], daemon=True).start()
        try:
            status = process.wait(300)
        finally:
            process.kill()
        for stream in (stdout, stderr):
            stream.seek(0)
        return subprocess.CompletedProcess(command, status, stdout.read(), stderr.read())


def _start(command, stdout, stderr, env, cwd=None):
    """The process reads from a pipe, whose other end is its `stdin`."""
    reading, writing = os.pipe()
    with os.fdopen(reading, "rb") as stdin:
        process = forks.start(command, stdin, stdout, stderr, env, cwd)
    process.stdin = os.fdopen(writing, "wb")
    return process


def _write_all(pipe, text):
    with suppress(BrokenPipeError), pipe:
        pipe.write(text.encode())


def moodwire(*arguments, stdin="", status=0, room=None, **settings):
    """Run a command to its end, as a user would. With `room`, no file can pass so many bytes."""
    command, env = [*COMMAND, *map(str, arguments)], environment(**settings)
    if room:  # The output must go to pipes, since the limit would cut a file short.
        limit = functools.partial(resource.setrlimit, resource.RLIMIT_FSIZE, (room, room))
        options = {"capture_output": True, "text": True, "timeout": 300, "preexec_fn": limit}
        done = subprocess.run(command, input=stdin, env=env, **options)
    else:
        done = run(command, env, stdin)
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr
    return done


def in_process(*arguments):
    """A command's exit status, from a run in this process. Its errors are raised."""
    from moodwire.cli.app import app

    handler = signal.getsignal(signal.SIGTERM)
    try:
        return app(list(map(str, arguments)), standalone_mode=False)
    finally:
        signal.signal(signal.SIGTERM, handler)


def contents(folder):
    """All its bytes. Another process reads them, since closing a file would drop SQLite's locks."""
    return subprocess.check_output(["cat", *sorted(folder.iterdir())])


def rows_in(folder):
    """Every table of a store. Of the text index, whose layout varies, it gives the words."""
    with closing(sqlite3.connect(folder / "moodwire.db")) as db:
        db.execute("CREATE VIRTUAL TABLE temp.words USING fts5vocab (main, search, instance)")
        query = "SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT GLOB 'search*'"
        names = ["words", *(name for (name,) in db.execute(query))]
        return {name: db.execute(f"SELECT * FROM {name}").fetchall() for name in names}


def eventually(check, seconds=180):
    """The first truthy result of `check`. The limit only keeps a failure from hanging.

    It asks ever less often, since each question may cost a server more than the awaited work.
    """
    deadline, pause_s = time.monotonic() + seconds, 0.02
    while not (result := check()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(pause_s := min(1.25 * pause_s, 0.4))
    return result


def fetch(url, body=None, method=None):
    data = None if body is None else json.dumps(body).encode()
    request = urllib.request.Request(url, data, {"content-type": "application/json"}, method=method)
    with urllib.request.urlopen(request, timeout=30) as reply:
        return reply.read().decode()


class Background:
    """A command that keeps running, with its messages in a file."""

    def __init__(self, log, *arguments, **settings):
        self._launch(log, [*COMMAND, *map(str, arguments)], environment(**settings))

    def _launch(self, log, command, env, cwd=None):
        self._log = log
        with log.open("w") as output:
            self.process = _start(command, output, output, env, cwd)

    @property
    def said(self):
        return self._log.read_text()

    def wait_for(self, pattern):
        def found():
            match = re.search(pattern, self.said)
            assert match or self.process.poll() is None, self.said
            return match

        return eventually(found)

    @property
    def address(self):
        return self.wait_for(r"(http://127\.0\.0\.1:\d+)/metrics")[1]

    def metric(self, name, **labels):
        families = text_string_to_metric_families(fetch(f"{self.address}/metrics"))
        samples = [s for family in families for s in family.samples if s.name == name]
        return sum(s.value for s in samples if labels.items() <= s.labels.items())

    def listed(self, **view):
        """The results in the page's feed."""
        query = urlencode({"period": "all", "count": 1000} | view)
        posts = json.loads(fetch(f"{self.address}/api/feed?{query}"))["posts"]
        return [post["result"] for post in posts]

    def stop(self):
        self.process.terminate()
        return self.process.wait(60)

    def kill(self):
        self.process.kill()
        self.process.wait()
        self.process.stdin.close()
