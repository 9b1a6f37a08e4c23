"""How far real neighbours agree: the correlation of the model's labels within each kind of thread.

Each tweet is labelled alone, and copies of one wording are left out. Chance is taken as a third,
since the model is trained on balanced classes, so a topic's own lean counts as agreement.
"""

import statistics

from benchmarks.common import arguments, quiet_reader, table
from moodwire.model import folder
from moodwire.model.serving.scorer import MHLSTMScorer
from moodwire.model.training.evaluation import without_context
from moodwire.records import THREADS, InContext
from moodwire.streams.pipeline.windows import ContextBuilder
from moodwire.text.wording import fingerprint


def correlations(scorer, file):
    tweets = {
        fingerprint(row.event.text): row.event for row in quiet_reader().in_order([file]).tweets()
    }
    items = [InContext(tweet) for tweet in sorted(tweets.values(), key=lambda tweet: tweet.time_s)]
    ContextBuilder(len(items)).attach(items)
    scores = scorer.score(without_context(items))
    labels = {item.tweet.id: score.label for item, score in zip(items, scores, strict=True)}
    for thread in THREADS:
        same = [
            labels[e.id] == labels[item.tweet.id] for item in items for e in getattr(item, thread)
        ]
        yield f"{(3 * statistics.fmean(same) - 1) / 2:.2f}" if len(same) > 1000 else ""


def main():
    options = arguments(__doc__, model="default")
    scorer = MHLSTMScorer(folder.load(options.model))
    names = ("rumoureval", "nltk_election", "sarcasm_threads")
    files = {name: str(options.data / "unlabelled" / f"{name}.jsonl.gz") for name in names}
    table(
        ["Stream", *THREADS], [[name, *correlations(scorer, file)] for name, file in files.items()]
    )


if __name__ == "__main__":
    main()
