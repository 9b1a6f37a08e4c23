"""What brands' names find, and what matching costs, beside an earlier release.

--released is that release's checkout. --read prints the sample of new matches, to be judged.
"""

import gzip
import hashlib
import json
import os
import random
import re
import subprocess
import sys
import tempfile
import tomllib
from collections import Counter
from pathlib import Path

from benchmarks import released
from benchmarks.common import arguments, table
from moodwire.streams.brands.mentions import Brands
from moodwire.text.words import terms

HERE = Path(__file__).parent
HANDLES = {"Southwest": "SouthwestAir", "American": "AmericanAir", "Spotify": "SpotifyCares"}
NAMES = "Apple Google Disney Netflix iPhone iPad Twitter Xbox Walmart MTV"
EVERYDAY_NAMES = "United American Delta Target Ford Uber Shell Subway Gap Visa"
APPLE_QUERY = "apple OR @AppleSupport OR iphone OR ipad OR ios OR itunes OR macbook"


class Release:
    def __init__(self, checkout):
        self.environment = os.environ | {"PYTHONPATH": str(checkout)}

    def label(self, file, *brands, model="vader"):
        flags = [part for brand in brands for part in ("--brand", brand)]
        command = [sys.executable, "-m", "moodwire", "label", file, "--model", model, *flags]
        return [json.loads(line) for line in self._run(command).splitlines()]

    def match(self, brands, texts):
        request = json.dumps([brands, texts]).encode()
        return json.loads(self._run([sys.executable, released.__file__], request))

    def cpu_seconds(self, *arguments):
        before = os.times()
        self._run([sys.executable, "-m", "moodwire", *arguments])
        after = os.times()
        return sum(after[2:4]) - sum(before[2:4])  # the children's

    def _run(self, command, request=b""):
        with tempfile.TemporaryDirectory() as folder:
            options = {"cwd": folder, "env": self.environment, "capture_output": True}
            return subprocess.run(command, input=request, check=True, **options).stdout


def rows_of(path):
    with gzip.open(path) as lines:
        return list(map(json.loads, lines))


def counted(results, brand):
    """The first release had brands, and no mentions."""
    return [
        r
        for r in results
        if brand in r["brands"]
        and not any(m["brand"] == brand and m["excluded"] for m in r.get("mentions", ()))
    ]


def negative_share(results):
    labels = [r["label"] for r in results if r["label"]]
    return 100 * labels.count("negative") / len(labels)


def handles(data, releases, model):
    airline, rows = data / "labelled/airline.jsonl.gz", []
    written = {name: f"{name} by hand={name} OR @{HANDLES[name]}" for name in HANDLES}
    for title, release in releases.items():
        flights = release.label(airline, *HANDLES, *written.values(), model=model)
        support = release.label(data / "unlabelled/customer_support.jsonl.gz", "Spotify")
        for name, handle in HANDLES.items():
            results = support if name == "Spotify" else flights
            to_it = [r for r in results if re.search(rf"@{handle}\b", r["text"], re.IGNORECASE)]
            found = sum(name in r["brands"] for r in to_it)
            shares = [negative_share(counted(results, name)), "", ""]
            if results is flights:
                shares[1:] = map(negative_share, (counted(results, f"{name} by hand"), to_it))
            rows.append([title, name, len(to_it), f"{found / len(to_it):.1%}", *shares])
    heading = ["Tweets to its handle", "Matched", "Negative %", "With a written query", "To handle"]
    table(["Release", "Name", *heading], rows)


def new_matches(data, releases, read):
    """The sample's verdicts are model-labelled, and are kept by a digest of brand and text."""
    sets = (data / f"labelled/{name}.jsonl.gz" for name in ("tweeteval", "sentiment140"))
    texts = sorted({row["text"] for path in sets for row in rows_of(path)})
    verdicts = tomllib.loads((HERE / "new_matches.toml").read_text())
    by_digest = {digest: kind for kind, digests in verdicts.items() for digest in digests.split()}
    for names, size in ((NAMES, 200), (EVERYDAY_NAMES, 100)):
        brands = dict.fromkeys(names.split(), "")
        before, now = (release.match(brands, texts)[0] for release in releases.values())
        new = [
            (name, text)
            for text, old, found in zip(texts, before, now, strict=True)
            for name in found
            if name not in old
        ]
        kinds, matcher = Counter(), Brands(brands).named_in
        for name, text in sorted(random.Random(0).sample(new, min(size, len(new)))):
            digest = hashlib.sha256(f"{name} {text}".encode()).hexdigest()[:6]
            kinds[by_digest.get(digest, "not judged")] += 1
            if read:
                (start, end), *_ = matcher.spans(text, name)
                print(digest, name, f"[{text[start:end]}]", " ".join(text.split()))
        lost = sum(len(set(old) - set(found)) for old, found in zip(before, now, strict=True))
        print(f"{names}: {len(new)} new matches, and {lost} that are no longer made")
        table(["Verdict", "Of the sample"], kinds.most_common())


def replies(data, releases):
    """The set's `topic` is the company whose support the conversation is with."""
    file, rows = data / "unlabelled/customer_support.jsonl.gz", []
    company = {row["id"]: row["topic"] for row in rows_of(file)}
    queries = {"Apple": "apple", APPLE_QUERY: "apple|iphone|ipad|ios|itunes|macbook"}
    for title, release in releases.items():
        for query, words in queries.items():
            results = release.label(file, f"Apple={query}")
            mentions = counted(results, "Apple")
            astray = [
                r
                for r in mentions
                if company[r["id"]] != "applesupport" and not re.search(words, r["text"].lower())
            ]
            left_out = sum("Apple" in r["brands"] for r in results) - len(mentions)
            share = f"{len(astray)} ({len(astray) / len(mentions):.1%})"
            rows.append([title, query, len(mentions), left_out, share])
    heading = ["Counted", "Left out", "Counted, though with another company and not naming Apple"]
    table(["Release", "Query", *heading], rows)


def speed(data, releases):
    rows = rows_of(data / "labelled/tweeteval.jsonl.gz")
    texts = [row["text"] for row in rows]
    # Words about as common as brands are: each is in one tweet of 500 or so.
    common = Counter(term for text in texts for term in terms(text)).most_common(2000)
    words = [word for word, _ in common if word.isalpha()][1000:]
    trios = list(zip(words, words[200:], words[400:], strict=False))
    cases = {
        f"Microseconds a tweet, {count} brands": (
            {a: f'({a} OR "{b} {c}") NOT {c}' for a, b, c in trios[:count]},
            texts,
            1e6 / len(texts),
        )
        for count in (2, 200)
    }
    # Every word of each phrase is in the text, and no phrase is.
    for size in (1, 2, 4):
        query = " OR ".join(['"a a b a"'] * (175 * size))
        title = f"Milliseconds, a query of {len(query):,} characters on a text of {7000 * size:,}"
        cases[title] = ({"Long": query}, ["b " + "a " * (3500 * size - 1)], 1e3)
    measured = []
    for title, (brands, some, scale) in cases.items():
        runs = [[r.match(brands, some)[1] for r in releases.values()] for _ in range(3)]
        before, now = (scale * min(seconds) for seconds in zip(*runs, strict=True))
        measured.append([title, before, now, f"{now / before:.2f}"])
    table(["Least of three runs", *releases, "Ratio"], measured)


def commands(data, releases, model):
    """Start included, on a stream where about half of the tweets have a brand."""
    sets = ["labelled/airline", "unlabelled/customer_support", "unlabelled/stocknet"]
    sets.append("unlabelled/nltk_election")
    rows = [row for name in sets for row in rows_of(data / f"{name}.jsonl.gz")[:10_000]]
    rows = {row["id"]: row for row in rows}.values()
    flags = [f"--brand={name}" for name in ("United", "JetBlue", "Spotify", "Apple")]
    measured = []
    with tempfile.TemporaryDirectory() as folder:
        (file := Path(folder) / "tweets.jsonl").write_text("\n".join(map(json.dumps, rows)))
        for command in (["label"], ["watch", "--once", "--port=0"]):
            line = [*command, file, f"--model={model}", *flags]
            runs = [[r.cpu_seconds(*line) for r in releases.values()] for _ in range(5)]
            before, now = map(min, zip(*runs, strict=True))
            measured.append(
                [f"{command[0]}, {len(rows):,} tweets", before, now, f"{now / before:.2f}"]
            )
    table(["CPU seconds, least of five runs", *releases, "Ratio"], measured)


def main():
    parts = "handles,new,replies,speed,commands"
    given = arguments(__doc__, released=HERE.parent, parts=parts, model="default", read=0)
    data = given.data.resolve()
    releases = {"released": Release(given.released.resolve()), "now": Release(HERE.parent)}
    measures = {
        "handles": lambda: handles(data, releases, given.model),
        "new": lambda: new_matches(data, releases, given.read),
        "replies": lambda: replies(data, releases),
        "speed": lambda: speed(data, releases),
        "commands": lambda: commands(data, releases, given.model),
    }
    for part in given.parts.split(","):
        measures[part]()


if __name__ == "__main__":
    main()
