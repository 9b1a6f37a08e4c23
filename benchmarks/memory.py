"""Whether `watch` levels off on ever-new keys, and how `label` grows with its input. Linux only."""

import gzip
import itertools
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import msgspec

from benchmarks.common import arguments, table

SETS = ("customer_support", "nltk_election", "stocknet", "crisislex")
START_S, PER_S = 1_700_000_000, 100  # so dense that only the cap on keys empties a window
READINGS = 10


def laps(data):
    """The real tweets over and over, in each lap under new ids and by new authors."""
    times = itertools.count(START_S, 1 / PER_S)
    for lap, name in ((lap, name) for lap in itertools.count() for name in SETS):
        with gzip.open(data / "unlabelled" / f"{name}.jsonl.gz") as lines:
            for tweet in map(msgspec.json.decode, lines):
                keys = ("id", "author", "reply_to_id", "conversation_id")
                renamed = {key: f"{tweet[key]}-{lap}" for key in keys if tweet.get(key)}
                yield renamed | {"text": tweet["text"], "created_at": next(times)}


def ever_new(data):
    """Each tweet has an author, a first hashtag and a conversation that no other has."""
    for n, tweet in enumerate(laps(data)):
        keys = {"id": f"t{n}", "author": f"user{n}", "conversation_id": f"c{n}"}
        yield tweet | keys | {"text": f"#tag{n} {tweet['text']}"}


def send(tweets, count, stream):
    stream.writelines(msgspec.json.encode(t) + b"\n" for t in itertools.islice(tweets, count))
    stream.flush()


def start(*command, **streams):
    return subprocess.Popen([sys.executable, "-m", "moodwire", *map(str, command)], **streams)


def resident_mb(pid):
    """Of a process and all that it started. 0 once it has ended."""
    try:
        found = re.search(r"VmRSS:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
        lists = [path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/children")]
    except OSError:
        return 0
    return int(found[1]) / 1024 + sum(map(resident_mb, " ".join(lists).split())) if found else 0


def check(process):
    if process.wait() > 1:
        sys.exit(f"moodwire ended with status {process.returncode}")


def watch(options, folder):
    """The pipe holds the sender back, so `watch` is never more than a few batches behind."""
    flags = "--port", 0, "--model", options.model, "--data-dir", folder
    process, tweets = start("watch", "-", *flags, stdin=subprocess.PIPE), ever_new(options.data)
    step, rows = options.stream // READINGS, []
    with process.stdin:
        for reading in range(1, READINGS + 1):
            send(tweets, step, process.stdin)
            rows.append([f"{reading * step:,}", resident_mb(process.pid)])
    check(process)
    table(["`watch`, tweets with ever-new keys", "resident MB"], rows)


def label(options, folder, count):
    """Peak MB and seconds."""
    file = folder / "tweets.jsonl"
    with file.open("wb") as stream:
        send(laps(options.data), count, stream)
    peak_mb, started_s = 0, time.monotonic()
    process = start("label", file, "--model", options.model, stdout=subprocess.DEVNULL)
    while process.poll() is None:
        peak_mb = max(peak_mb, resident_mb(process.pid))
        time.sleep(0.05)
    check(process)
    return peak_mb, time.monotonic() - started_s


def main():
    options = arguments(__doc__, model="default", stream=10**6, small=200_000, large=2 * 10**6)
    with tempfile.TemporaryDirectory() as folder:
        if options.stream:
            watch(options, Path(folder))
        if options.large:
            small, large = (label(options, Path(folder), n) for n in (options.small, options.large))
            ratios = [f"{after / before:.2f}" for before, after in zip(small, large, strict=True)]
            table(
                ["`label`, tweets", "peak MB", "seconds"],
                [
                    [f"{options.small:,}", *small],
                    [f"{options.large:,}", *large],
                    ["ratio", *ratios],
                ],
            )


if __name__ == "__main__":
    main()
