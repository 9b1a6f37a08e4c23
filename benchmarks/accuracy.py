"""A model beside VADER, on TweetEval and on five sets that it never saw.

Each set is cut by wording into a half to choose on and a half to report. `--half choose` also
takes TweetEval's validation split, and `--half report` its test split.
"""

import statistics

from benchmarks.common import arguments, labelled, table
from moodwire.model import folder
from moodwire.model.serving.scorer import MHLSTMScorer
from moodwire.model.serving.vader import VaderScorer
from moodwire.model.training.distil.corpus import JUDGED
from moodwire.model.training.evaluation import evaluate, without_context
from moodwire.model.training.gold import held_out, unzip


def half(tweets, name):
    return [t for t in tweets if held_out(t.item.tweet.text, 0.5) == (name == "choose")]


def three_ways(scorer, tweets):
    items, gold = unzip(tweets)
    shown = [(scorer, items), (scorer, without_context(items)), (VaderScorer(), items)]
    return [evaluate(scorer, items, gold) for scorer, items in shown]


def main():
    options = arguments(__doc__, model="default", half="choose")
    scorer = MHLSTMScorer(folder.load(options.model))
    tweeteval = labelled(options.data, "tweeteval")
    rows = []
    for split in ["validation", "test"] if options.half == "report" else ["validation"]:
        reports = three_ways(scorer, [t for t in tweeteval if t.split == split])
        rows.append([f"{split}, macro recall", *(report.macro_recall for report in reports)])
        errors = (f"{report.balanced_calibration_error:.3f}" for report in reports)
        rows.append([f"{split}, calibration error", *errors])
    table(["TweetEval", "In context", "Alone", "VADER"], rows)

    sets = {name: labelled(options.data, name) for name in JUDGED}
    rows = [
        [
            name,
            *(report.macro_f1.value for report in three_ways(scorer, half(tweets, options.half))),
        ]
        for name, tweets in sets.items()
    ]
    means = [f"{statistics.mean(column):.2f}" for column in list(zip(*rows, strict=True))[1:]]
    table(["Macro F1", "In context", "Alone", "VADER"], [*rows, ["mean", *means]])


if __name__ == "__main__":
    main()
