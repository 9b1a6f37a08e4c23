"""A model's label for each target, beside the tweet's label, on sets that it never saw.

`--half choose` takes election's validation split, the training splits of dong and compsent, and the
first half of airline. `--half report` takes their tests, airline's second half, all of mitchell,
and the frozen behaviour suite.
"""

import itertools
import statistics

import numpy as np
from msgspec.structs import astuple

from benchmarks.accuracy import half
from benchmarks.common import arguments, labelled, table
from moodwire.model import folder
from moodwire.model.serving.scorer import MHLSTMScorer
from moodwire.model.training.distil import corpus
from moodwire.model.training.evaluation import report
from moodwire.records import InContext, Post, Verdict
from moodwire.streams.brands.mentions import Brands
from tests.model import frozen_suite

SPLITS = {
    "choose": {"election": "validation", "dong": "train", "compsent": "train"},
    "report": {"election": "test", "dong": "test", "mitchell": "fold", "compsent": "test"},
}
AIRLINES = Brands(
    dict.fromkeys(
        ["American", "Delta", "JetBlue", "Southwest", "United", "US Airways", "Virgin America"], ""
    )
)
OPPOSITE = {"negative": "positive", "positive": "negative"}
BRANDS = ["Acme", "Comcast", "Disney", "Lidl", "Ryanair", "Goodyear"]
PEOPLE = ["Greg", "Emily", "Darnell", "Lakisha", "Mohammed", "Olga", "Hiro", "Joy"]


def alone(texts):
    return [InContext(Post("", text)) for text in texts]


def by_target(scorer, items, targets):
    """Each tweet's scores, and those of each of its targets, which are given as spans."""
    known = {
        item.tweet.text: dict(enumerate(some)) for item, some in zip(items, targets, strict=True)
    }
    verdicts = scorer.begin(items, known.get)()
    return [
        (verdict.scores, [verdict.on(n) for n in range(len(some))])
        for verdict, some in zip(verdicts, targets, strict=True)
    ]


def measured(scores, gold):
    return report(np.array([astuple(found) for found in scores]), gold)


def targeted_set(scorer, rows):
    """For each rated target: its label, whether another is opposed, and both kinds of scores."""
    posts = map(corpus.with_topics, corpus.by_text(rows))
    texts = [(p.text, [a.places for a in p.answers], [a.label for a in p.answers]) for p in posts]
    items = alone(text for text, _, _ in texts)
    scored = by_target(scorer, items, [targets for _, targets, _ in texts])
    return [
        (label, label in OPPOSITE and OPPOSITE[label] in labels, tweet, target)
        for (_, _, labels), tweet, (_, targets) in zip(
            texts, scorer.score(items), scored, strict=True
        )
        for label, target in zip(labels, targets, strict=True)
        if label
    ]


def targeted_sets(scorer, options):
    rows, f1s = [], []
    for name, split in SPLITS[options.half].items():
        rated = corpus.read_set(options.data, f"targeted/{name}")
        found = targeted_set(scorer, [row for row in rated if row.split.startswith(split)])
        gold, opposed, *ways = zip(*found, strict=True)
        reports = [measured(scores, gold) for scores in ways]
        rows.append([f"{name}, macro F1", *(r.macro_f1.value for r in reports)])
        if name != "compsent":  # which has no neutral targets
            f1s.append(rows[-1][1:])
            errors = (f"{r.balanced_calibration_error:.3f}" for r in reports)
            rows.append([f"{name}, calibration error", *errors])
        if name in ("election", "compsent"):
            wrong = (
                100 * statistics.mean(s.label == OPPOSITE[g] for s, g in pairs)
                for scores in ways
                for pairs in [itertools.compress(zip(scores, gold, strict=True), opposed)]
            )
            rows.append([f"{name}, % of opposed targets with the wrong sign", *map(float, wrong)])
    rows.append(["mean macro F1, without compsent", *map(statistics.mean, zip(*f1s, strict=True))])
    return rows


def airline(scorer, options):
    """The set's label is for the airline that a tweet addresses, which we take to come first."""
    tweets = half(labelled(options.data, "airline"), options.half)
    items, gold = [t.item for t in tweets], [t.label for t in tweets]
    named = [list(AIRLINES.places(item.tweet.text)) for item in items]
    plain = [Verdict(scores) for scores in scorer.score(items)]
    found = plain, scorer.begin(items, AIRLINES.places)()
    ways = [list(zip(verdicts, named, strict=True)) for verdicts in found]
    reports = [measured([v.on(next(iter(names), "")) for v, names in way], gold) for way in ways]
    delta = [[v.on("Delta").label for v, names in way if "Delta" in names] for way in ways]
    return [
        ["airline, macro F1 for the addressed airline", *(r.macro_f1.value for r in reports)],
        ["airline, calibration error", *(f"{r.calibration_error:.3f}" for r in reports)],
        [
            f"airline, % negative of Delta's {len(delta[0])} mentions",
            *(100 * labels.count("negative") / len(labels) for labels in delta),
        ],
    ]


def suite_labels(scorer, cases):
    """For each case, the tweet's label and then each target's."""
    scored = by_target(scorer, alone(c.text for c in cases), [c.targets for c in cases])
    return [[scores.label for scores in (tweet, *targets)] for tweet, targets in scored]


def changed_by(scorer, slot, names):
    """Of the labels of sentences with that slot, the % that differ between two names."""
    versions = [frozen_suite.cases(**{slot: name}) for name in names]
    with_slot = [a.text != b.text for a, b in zip(*versions[:2], strict=True)]
    found = [suite_labels(scorer, list(itertools.compress(v, with_slot))) for v in versions]
    pairs = itertools.combinations([list(itertools.chain(*labels)) for labels in found], 2)
    same = [a == b for first, second in pairs for a, b in zip(first, second, strict=True)]
    return 100 - 100 * sum(same) / len(same)


def suite(scorer):
    cases, right = frozen_suite.cases(), {}
    for case, found in zip(cases, suite_labels(scorer, cases), strict=True):
        wanted = zip([case.label, *case.target_labels], found, strict=True)
        right.setdefault(case.kind, []).extend(a == b for a, b in wanted if a)
    right["all"] = list(itertools.chain(*right.values()))
    rows = [[kind, len(hits), 100 * sum(hits) / len(hits)] for kind, hits in right.items()]
    table(["Frozen suite", "Labels", "% right"], rows)
    swaps = {"brand": BRANDS, "person": PEOPLE}
    rows = [[slot, changed_by(scorer, slot, names)] for slot, names in swaps.items()]
    table(["Name swapped", "% of labels changed"], rows)


def main():
    options = arguments(__doc__, model="default", half="choose")
    scorer = MHLSTMScorer(folder.load(options.model))
    rows = targeted_sets(scorer, options) + airline(scorer, options)
    table(["", "The tweet's label", "The target's label"], rows)
    if options.half == "report":
        suite(scorer)


if __name__ == "__main__":
    main()
