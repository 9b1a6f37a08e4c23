"""A model's three answers for each mention, on brand talk that was kept out of its training.

The collections and the support replies are model-labelled, while people labelled airline and
sanders. `--half choose` is for choosing among models, and `--half report` for the chosen one.
The replies have no halves, and serve only to judge, so they come with the report.
"""

import statistics

import numpy as np
from sklearn.metrics import f1_score

from benchmarks.accuracy import half
from benchmarks.common import arguments, labelled, table
from benchmarks.targets import AIRLINES, alone, measured
from moodwire.model import folder
from moodwire.model.serving.scorer import MHLSTMScorer
from moodwire.model.training.distil import corpus
from moodwire.model.training.evaluation import without_context
from moodwire.model.training.gold import unzip
from moodwire.records import ALL, INTENTS, InContext
from moodwire.streams.brands.mentions import Brands
from moodwire.streams.pipeline.windows import ContextBuilder

BRAND = "brand"


def percent(facts):
    return 100 * float(np.mean(list(facts)))


def net(labels):
    return percent((label == "positive") - (label == "negative") for label in labels)


def intent_of(verdict):
    return verdict.facets.get(BRAND, verdict.facets.get(ALL, {})).get("intent")


def judged(scorer, posts):
    """Each labelled row with its verdict. A text is marked where its reader saw the name."""
    places = {p.text: {BRAND: p.answers[0].places} for _, p in posts if p.answers[0].places}
    verdicts = scorer.begin(alone(post.text for _, post in posts), places.get)()
    return [(row, verdict) for (row, _), verdict in zip(posts, verdicts, strict=True)]


def moods(name, scores, gold):
    found = measured(scores, gold)
    off = net(s.label for s in scores) - net(gold)
    return [name, len(gold), found.macro_f1.value, off, f"{found.calibration_error:.3f}"]


def rated_by_people(scorer, options, name):
    """A tweet's label is for the company that it was collected under, as a user would watch it."""
    companies = {row.id: row.topic for row in corpus.read_set(options.data, f"labelled/{name}")}
    items, gold = unzip(half(labelled(options.data, name), options.half))
    if name == "airline":  # whose topic is at times not the airline that a tweet addresses
        verdicts = scorer.begin(items, AIRLINES.places)()
        brands = [next(iter(AIRLINES.places(item.tweet.text)), BRAND) for item in items]
    else:
        brands = [companies[item.tweet.id] for item in items]
        verdicts = scorer.begin(items, Brands(dict.fromkeys(brands, "")).places)()
    return verdicts, [v.on(brand) for v, brand in zip(verdicts, brands, strict=True)], gold


def context(scorer, data, posts):
    """Replies in the windows that a stream would give them, with the company as the brand."""
    stream = sorted(corpus.read_set(data, "unlabelled/customer_support"), key=lambda t: t.time_s)
    items = {tweet.id: InContext(tweet) for tweet in stream}
    ContextBuilder(len(items)).attach(list(items.values()))
    rows = [row for row, _ in posts if row.label]
    shown, gold = [items[row.id] for row in rows], [row.label for row in rows]
    find = Brands({row.topic.lower(): f"@{row.topic}" for row in rows}).places
    return [
        measured([v.on(row.topic.lower()) for v, row in zip(verdicts, rows, strict=True)], gold)
        for verdicts in (scorer.begin(way, find)() for way in (shown, without_context(shown)))
    ]


def main():
    options = arguments(__doc__, model="default", half="choose")
    scorer, sets = MHLSTMScorer(folder.read(options.model)), corpus.Corpus(options.data)
    collections = corpus.set_aside()[options.half].collections
    found = judged(scorer, list(sets.posts_of(options.half)))
    sampled = [(row, v) for row, v in found if row.set in collections and row.about_brand]

    def of(name, pairs):
        return moods(name, [v.on(BRAND) for _, v in pairs], [row.label for row, _ in pairs])

    rows = [of(name, [pair for pair in sampled if pair[0].set == name]) for name in collections]
    rated = {name: rated_by_people(scorer, options, name) for name in ("airline", "sanders")}
    rows += [moods(name, scores, gold) for name, (_, scores, gold) in rated.items()]
    off = statistics.mean(abs(row[3]) for row in rows)
    mean = statistics.mean(row[2] for row in rows[: len(collections)])
    rows.append(of("the collections together", sampled))
    table(["The mention's mood", "Mentions", "Macro F1", "Net is off by", "Calibration"], rows)

    figures = {"mean macro F1 of the collections": mean, "mean distance of net sentiment": off}
    for name, (verdicts, _, gold) in rated.items():
        error = measured([verdict.scores for verdict in verdicts], gold).calibration_error
        figures[f"calibration error of the tweet's label, {name}"] = f"{error:.3f}"
    if intent_of(found[0][1]):
        everyday = [(row, v) for row, v in found if row.set not in collections]
        urgent = [v for row, v in found if row.intent in ("harm", "leaving")]
        intents = [row.intent for row, _ in sampled], [intent_of(v) for _, v in sampled]
        figures |= {
            "% of other meanings left out": percent(
                bool(v.other_meanings) for row, v in everyday if not row.about_brand
            ),
            "% of true mentions of everyday names left out": percent(
                bool(v.other_meanings) for row, v in everyday if row.about_brand
            ),
            "% of the airlines' mentions left out": percent(
                brand in v.other_meanings for v in rated["airline"][0] for brand in v.adjustments
            ),
            "intent, macro F1": 100 * f1_score(*intents, average="macro"),
            "% of harm and leaving that is negative or has one of the first four intents": percent(
                v.on(BRAND).label == "negative" or intent_of(v) in INTENTS[:4] for v in urgent
            ),
        }
    if options.half == "report":
        ways = context(scorer, options.data, list(sets.posts_of("threads")))
        for title, report in zip(("in context", "alone"), ways, strict=True):
            figures[f"support replies {title}, macro F1"] = report.macro_f1.value
    table(["Measure", "Value"], figures.items())


if __name__ == "__main__":
    main()
