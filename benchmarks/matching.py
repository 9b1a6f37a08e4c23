"""What a brand's name finds, beside what the exact word finds.

With --read 1, it prints the sample of further matches, to be judged.
"""

import gzip
import hashlib
import json
import random
import re
import tomllib
from collections import Counter
from pathlib import Path

import moodwire
from benchmarks.common import arguments, table
from moodwire.streams.brands.mentions import Brands

HANDLES = {
    "Southwest": ("SouthwestAir", "labelled/airline"),
    "American": ("AmericanAir", "labelled/airline"),
    "Spotify": ("SpotifyCares", "unlabelled/customer_support"),
}
NAMES = "Apple Google Disney Netflix iPhone iPad Twitter Xbox Walmart MTV"
EVERYDAY_NAMES = "United American Delta Target Ford Uber Shell Subway Gap Visa"
APPLE_QUERY = "apple OR @AppleSupport OR iphone OR ipad OR ios OR itunes OR macbook"
SAMPLE = 200


def rows_of(data, name):
    """Each tweet once, though a set may repeat its id."""
    with gzip.open(data / f"{name}.jsonl.gz") as lines:
        return list({row["id"]: row for row in map(json.loads, lines)}.values())


def matchers(names):
    """One for the exact words, and one for the names with their other forms."""
    exact = Brands({name: f'"{name}"' for name in names})
    return exact.named_in, Brands(dict.fromkeys(names, "")).named_in


def handles(data):
    rows = []
    for name, (handle, source) in HANDLES.items():
        texts = (row["text"] for row in rows_of(data, source))
        to_it = [text for text in texts if re.search(rf"@{handle}\b", text, re.IGNORECASE)]
        found = (sum(name in named_in(text) for text in to_it) for named_in in matchers([name]))
        rows.append([name, f"{len(to_it):,}", *(f"{count / len(to_it):.1%}" for count in found)])
    table(["Name", "Tweets to its handle", "Found by the exact word", "Found by the name"], rows)


def other_forms(data, read):
    """The sample's verdicts are model-labelled, and are kept by a digest of brand and text."""
    sets = ("labelled/tweeteval", "labelled/sentiment140")
    texts = sorted({row["text"] for name in sets for row in rows_of(data, name)})
    verdicts = tomllib.loads(Path(__file__).with_name("new_matches.toml").read_text())
    by_digest = {digest: kind for kind, digests in verdicts.items() for digest in digests.split()}
    for names in (NAMES, EVERYDAY_NAMES):
        (exact, named_in), kinds = matchers(names.split()), Counter()
        further = [
            (name, text)
            for text in texts
            for name in sorted(named_in(text))
            if name not in exact(text)
        ]
        for name, text in sorted(random.Random(0).sample(further, min(SAMPLE, len(further)))):
            digest = hashlib.sha256(f"{name} {text}".encode()).hexdigest()[:6]
            kinds[by_digest.get(digest, "not judged")] += 1
            if read:
                (start, end), *_ = named_in.spans(text, name)
                print(digest, name, f"[{text[start:end]}]", " ".join(text.split()))
        print(f"{names}: {len(further)} matches that the exact word does not make")
        table(["Verdict", "Of the sample"], kinds.most_common())


def replies(data):
    """The set's `topic` is the company whose support the conversation is with."""
    posts, rows = rows_of(data, "unlabelled/customer_support"), []
    company = {post["id"]: post["topic"] for post in posts}
    queries = {"Apple": "apple", APPLE_QUERY: "apple|iphone|ipad|ios|itunes|macbook"}
    for query, words in queries.items():
        results = moodwire.label(posts, brands={"Apple": query}, model="vader")
        mentions = [(result, mention) for result in results for mention in result.mentions]
        counted = [result for result, mention in mentions if not mention.excluded]
        astray = sum(
            company[result.id] != "applesupport" and not re.search(words, result.text.lower())
            for result in counted
        )
        rows.append([query, len(counted), len(mentions) - len(counted), astray])
    heading = ["Counted", "Left out", "Counted, though with another company and not naming Apple"]
    table(["Query", *heading], rows)


def main():
    given = arguments(__doc__, read=0)
    handles(given.data)
    other_forms(given.data, given.read)
    replies(given.data)


if __name__ == "__main__":
    main()
