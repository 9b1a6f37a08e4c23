"""How well found themes agree with the reasons that raters gave, and what they are called.

The airline complaints are cut in two by their ids. The method was chosen on the first half, and the
manual reports the second. A tweet counts in every theme whose query it matches.
"""

import gzip
import json
import zlib
from collections import Counter

import moodwire
from benchmarks.common import arguments, table
from moodwire.records import ContextIds, Result
from moodwire.streams.brands.mentions import Brands
from moodwire.streams.themes.finding import find_themes, members
from moodwire.streams.themes.summary import MOST_THEMES


def rows_of(data, name):
    with gzip.open(data / f"{name}.jsonl.gz", "rt") as file:
        return [json.loads(line) for line in file]


def themes_of(rows, brands, label="negative"):
    """The rows that each theme holds, by its name and query."""
    results = [
        Result(str(n), row["text"], hashtags=[], label=row["label"], context=ContextIds([], [], []))
        for n, row in enumerate(rows)
        if row["label"]
    ]
    its, others = ([r for r in results if (r.label == label) == same] for same in (True, False))
    themes = find_themes(its, others, Brands(dict.fromkeys(brands, "")), MOST_THEMES[label])
    found = members(themes.values(), its)
    return {
        (name, query): [rows[int(r.id)] for r in found[query]] for name, query in themes.items()
    }


def commonest_reason(rows):
    return Counter(row["source_label"] for row in rows).most_common(1)[0]


def agreement(title, rows, airlines):
    themes = themes_of(rows, airlines).values()
    held = len({id(row) for its in themes for row in its})
    pooled = sum(commonest_reason(its)[1] for its in themes) / sum(map(len, themes))
    mean = sum(commonest_reason(its)[1] / len(its) for its in themes) / len(themes)
    return title, len(rows), 100 * held / len(rows), 100 * pooled, 100 * mean


def reasons(data, half):
    every = rows_of(data, "labelled/airline_reasons")
    every = [row for row in every if zlib.crc32(row["id"].encode()) % 2 == half - 1]
    rows = [row for row in every if row["source_label"] != "Can't Tell"]
    airlines = sorted({row["topic"] for row in rows})
    parts = {"all airlines": rows, 'with "can\'t tell"': every}
    parts |= {name: [row for row in rows if row["topic"] == name] for name in airlines}
    heading = ["", "Complaints", "In a theme, %", "Same reason, %", "Mean over themes, %"]
    table(heading, [agreement(title, part, airlines) for title, part in parts.items()])
    lines = []
    for (name, query), its in themes_of(rows, airlines).items():
        reason, same = commonest_reason(its)
        lines.append((name, len(its), reason, 100 * same / len(its), query))
    table(["Theme", "Complaints", "Commonest reason", "%", "Query"], lines)


def names(data):
    """To be read. The model labels the customers' tweets, and people rated those of sxsw."""
    customers = [r for r in rows_of(data, "unlabelled/customer_support") if r["author"].isdigit()]
    sets = [("sxsw", rows_of(data, "labelled/sxsw"), ["Apple", "Google"])]
    for company, _ in Counter(row["topic"] for row in customers if row["topic"]).most_common(5):
        rows = [row for row in customers if row["topic"] == company]
        labelled = [{"text": r.text, "label": r.label} for r in moodwire.label(rows)]
        sets.append((company, labelled, [company]))
    lines = []
    for title, rows, brands in sets:
        for label in MOST_THEMES:
            themes = sorted(themes_of(rows, brands, label).items(), key=lambda t: -len(t[1]))
            listed = ", ".join(f"{name} ({len(its)})" for (name, _), its in themes)
            lines.append((title, label, sum(row["label"] == label for row in rows), listed))
    table(["", "Label", "Tweets", "Themes"], lines)


if __name__ == "__main__":
    given = arguments(__doc__, half=2)
    reasons(given.data, given.half)
    names(given.data)
