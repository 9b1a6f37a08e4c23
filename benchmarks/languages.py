"""How well languages are told apart, and how a model given as --model scores them.

    python -m benchmarks.languages DATA [--split validation] [--model NAME_OR_FOLDER]

No tweet is given its tag, unless the table says so.
"""

import gzip
import json
import time

from sklearn.metrics import f1_score

import moodwire
from benchmarks.common import arguments, table
from moodwire.model.language import language_of
from moodwire.records import Tweet

FIVE = ("de", "es", "fr", "it", "pt")


def rows_of(path, **wanted):
    with gzip.open(f"{path}.jsonl.gz") as lines:
        return [row for row in map(json.loads, lines) if wanted.items() <= row.items()]


def judged(rows, tag=None):
    """Each row's language, and the CPU microseconds a row."""
    tweets, start = [Tweet("1", row["text"], lang=tag) for row in rows], time.process_time()
    return list(map(language_of, tweets)), 1e6 * (time.process_time() - start) / len(rows)


def percent(hits):
    hits = list(hits)
    return f"{100 * sum(hits) / len(hits):.2f}"


def detection(foreign, english):
    start = time.process_time()
    language_of(Tweet("1", "schon wieder kaputt"))
    print(f"The detector loads in {time.process_time() - start:.1f} CPU seconds.\n")
    lines = []
    for name, rows in foreign.items():
        found, cost = judged(rows)
        right = (code == row["lang"] for code, row in zip(found, rows, strict=True))
        tagged = (language_of(Tweet("1", row["text"], lang=row["lang"])) for row in rows)
        shares = (code == "en" for code in found), right, (code == "en" for code in tagged)
        lines.append([name, len(rows), *map(percent, shares), cost])
    table(["umsab", "Tweets", "% English", "% right", "% English, if tagged", "CPU us"], lines)
    lines = []
    for name, rows in english.items():
        (found, cost), (tagged, _) = judged(rows), judged(rows, "de")
        lost = (percent(code != "en" for code in codes) for codes in (found, tagged))
        lines.append([name, len(rows), *lost, cost])
    table(["English", "Tweets", "% lost", "% lost, if tagged de", "CPU us"], lines)


def scores(rows, model):
    """Through the library. A tweet that was taken for English keeps the label that it got."""
    start = time.process_time()
    results = moodwire.label([row["text"] for row in rows], languages=dict.fromkeys(FIVE, model))
    cost, lines = 1e3 * (time.process_time() - start) / len(rows), []
    for code in FIVE:
        pairs = zip(rows, results, strict=True)
        its = [(row["label"], r.label or "none") for row, r in pairs if row["lang"] == code]
        gold, given = zip(*its, strict=True)
        lines.append([code, 100 * f1_score(gold, given, labels=sorted(set(gold)), average="macro")])
    table(["umsab", "Macro F1"], [*lines, ["mean", sum(f1 for _, f1 in lines) / len(lines)]])
    print(f"{cost:.1f} CPU milliseconds a tweet, loading included")


def main():
    given = arguments(__doc__, split="test", model="")
    umsab = rows_of(given.data / "multilingual/umsab", split=given.split)
    foreign = {code: [row for row in umsab if row["lang"] == code] for code in (*FIVE, "ar", "hi")}
    foreign["the first five"] = [row for row in umsab if row["lang"] in FIVE]
    if given.model:
        return scores(foreign["the first five"], given.model)
    english = {
        "TweetEval": rows_of(given.data / "labelled/tweeteval", split=given.split),
        "airline": rows_of(given.data / "labelled/airline"),
        "emocontext": rows_of(given.data / "labelled/emocontext")[:15_000],
    }
    return detection(foreign, english)


if __name__ == "__main__":
    main()
