"""How well languages are told apart, and how well the multilingual model scores them.

    python -m benchmarks.languages DATA [--split validation] [--model FOLDER]

In the tables of detection, no tweet is given its tag unless the table says so.
"""

import gzip
import json
import time

from sklearn.metrics import f1_score

from benchmarks import brand_talk
from benchmarks.common import arguments, table
from benchmarks.targets import alone
from moodwire.model import folder
from moodwire.model.language import language_of
from moodwire.model.serving.scorer import MHLSTMScorer
from moodwire.model.training.distil import corpus
from moodwire.model.training.distil.names import occurrences
from moodwire.records import Tweet
from moodwire.text.languages import MULTILINGUAL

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


def f1(gold, given):
    return 100 * f1_score(gold, given, labels=sorted(set(gold)), average="macro")


def scores(umsab, scorer):
    lines = []
    for code in MULTILINGUAL:
        given = scorer.score(alone(row["text"] for row in umsab[code]))
        lines.append([code, f1([row["label"] for row in umsab[code]], [s.label for s in given])])
    table(["umsab", "Macro F1"], [*lines, ["mean", sum(f for _, f in lines) / len(lines)]])


def mentions(data, scorer):
    """Sets that serve only to judge, and so come with the test split."""
    posts = list(corpus.MultilingualCorpus(data).posts_of("report_fr"))
    found = [(row, v) for row, v in brand_talk.judged(scorer, posts) if row.label]
    scored = [v.on(brand_talk.BRAND) for _, v in found]
    lines = [brand_talk.moods("brands_fr", scored, [row.label for row, _ in found])]
    for code in "es", "fr":
        rows = rows_of(data / "multilingual/semeval2016_targets", lang=code)
        asked = [(row, at) for row in rows if (at := occurrences(row["text"], row["topic"]))]
        asked = [(row, at) for row, at in asked if row["label"]]
        scored = [
            scorer.begin(alone([row["text"]]), {row["text"]: {"it": at}}.get)()[0].on("it")
            for row, at in asked
        ]
        gold = [row["label"] for row, _ in asked]
        lines.append(brand_talk.moods(f"semeval2016_targets, {code}", scored, gold))
    table(["Mentions", "Count", "Macro F1", "Net sentiment is off by", "Calibration error"], lines)
    intents = [row.intent for row, _ in found], [brand_talk.intent_of(v) for _, v in found]
    print(f"Intent in brands_fr: macro F1 {f1(*intents):.1f}\n")


def main():
    given = arguments(__doc__, split="test", model="default")
    umsab = rows_of(given.data / "multilingual/umsab", split=given.split)
    foreign = {code: [row for row in umsab if row["lang"] == code] for code in (*FIVE, "ar", "hi")}
    foreign["the first five"] = [row for row in umsab if row["lang"] in FIVE]
    scorer = MHLSTMScorer(folder.read(folder.multilingual_of(given.model)))
    scores(foreign, scorer)
    if given.split == "test":
        mentions(given.data, scorer)
    english = {
        "TweetEval": rows_of(given.data / "labelled/tweeteval", split=given.split),
        "airline": rows_of(given.data / "labelled/airline"),
        "emocontext": rows_of(given.data / "labelled/emocontext")[:15_000],
    }
    detection(foreign, english)


if __name__ == "__main__":
    main()
