"""How well found themes agree with the reasons that raters gave.

The airline complaints are cut in two by their ids. The method was chosen on the first half, and the
README reports the second. A tweet counts in every theme whose query it matches.
"""

import gzip
import json
import zlib
from collections import Counter

from benchmarks.common import arguments, table
from moodwire.records import ContextIds, Result
from moodwire.streams.brands.mentions import Brands
from moodwire.streams.themes.finding import members
from moodwire.streams.themes.summary import themes_in


def themes_of(rows, brands):
    """The rows that each theme holds, by its name. The themes are those that the page shows."""
    results = [
        Result(str(n), row["text"], hashtags=[], label="negative", context=ContextIds([], [], []))
        for n, row in enumerate(rows)
    ]
    found = themes_in({"negative": results, "positive": []}, Brands(dict.fromkeys(brands, "")))
    _, _, themes = next(found)
    held = members(themes.values(), results)
    return {name: [rows[int(r.id)] for r in held[query]] for name, query in themes.items()}


def commonest_reason(rows):
    return Counter(row["source_label"] for row in rows).most_common(1)[0]


def agreement(title, rows, airlines):
    themes = themes_of(rows, airlines).values()
    held = len({id(row) for its in themes for row in its})
    pooled = sum(commonest_reason(its)[1] for its in themes) / sum(map(len, themes))
    mean = sum(commonest_reason(its)[1] / len(its) for its in themes) / len(themes)
    return title, len(rows), 100 * held / len(rows), 100 * pooled, 100 * mean


def reasons(data, half):
    with gzip.open(data / "labelled/airline_reasons.jsonl.gz", "rt") as file:
        every = [json.loads(line) for line in file]
    every = [row for row in every if zlib.crc32(row["id"].encode()) % 2 == half - 1]
    rows = [row for row in every if row["source_label"] != "Can't Tell"]
    airlines = sorted({row["topic"] for row in rows})
    parts = {"all airlines": rows, 'with "can\'t tell"': every}
    parts |= {name: [row for row in rows if row["topic"] == name] for name in airlines}
    heading = ["", "Complaints", "In a theme, %", "Same reason, %", "Mean over themes, %"]
    table(heading, [agreement(title, part, airlines) for title, part in parts.items()])
    lines = []
    for name, its in themes_of(rows, airlines).items():
        reason, same = commonest_reason(its)
        lines.append((name, len(its), reason, 100 * same / len(its)))
    table(["Theme", "Complaints", "Commonest reason", "%"], lines)


if __name__ == "__main__":
    given = arguments(__doc__, half=2)
    reasons(given.data, given.half)
