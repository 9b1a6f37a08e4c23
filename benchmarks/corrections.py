"""What fine-tuning on a user's corrections does to other tweets.

The user's tweets are from the half to choose on, and the first of the model's errors among them are
corrected. `--half choose` scores other tweets of that half, and `--half report` the other half.
A case is a number of corrections and where `train` reads them: in the store, in a file of nothing
but them, or in a file that is a random sample.
"""

import contextlib
import io
import random
import tempfile
from pathlib import Path

import msgspec
import numpy as np

from benchmarks.accuracy import half
from benchmarks.common import arguments, labelled, table
from benchmarks.targets import AIRLINES
from moodwire.cli.app import app
from moodwire.connectors.stores.sqlite.catalogue import SqliteCatalogue
from moodwire.connectors.stores.sqlite.queries import SqliteQueries
from moodwire.connectors.stores.sqlite.store import SqliteStore
from moodwire.model.serving.labeler import BatchLabeler
from moodwire.model.training.evaluation import report
from moodwire.records import Change
from moodwire.streams.brands.mentions import Brands
from moodwire.streams.pipeline.labelling import Labelling
from moodwire.streams.pipeline.windows import ContextBuilder, batches_of
from moodwire.text.wording import fingerprint

SCORED = 4000


def two_parts(tweets, which, rng):
    """The user's tweets and the scored ones, in random order. Each wording is there once."""
    distinct = list({fingerprint(t.item.tweet.text): t for t in tweets if t.label}.values())
    rng.shuffle(distinct)
    users = half(distinct, "choose")
    if which == "report":
        return users, half(distinct, "report")[:SCORED]
    cut = min(SCORED, len(users) * 2 // 3)
    return users[cut:], users[:cut]


def rated_mention(result, brands):
    """The raters judged the airline that is addressed, which is named first."""
    named = brands.places(result.text) if brands.places else {}
    return next(filter(None, map(result.mention_of, named)), result.whole)


def judge(model, brands, items, gold):
    results = Labelling(BatchLabeler.load(model))(items, brands)[1]
    scores = [rated_mention(result, brands).scores for result in results]
    read = [
        (msgspec.structs.astuple(s), gold[r.id]) for s, r in zip(scores, results, strict=True) if s
    ]
    return report(np.array([scores for scores, _ in read]), [label for _, label in read])


def write_store(folder, items, results, brands, chosen, gold):
    with SqliteStore(folder) as store, contextlib.closing(SqliteCatalogue(folder)) as catalogue:
        store.write(items, results)
        catalogue.change([Change("brand", name, "") for name in brands.queries])
    for result in chosen:
        brand = rated_mention(result, brands).brand
        SqliteQueries(folder).correct(result.id, gold[result.id], brand)
    return ["--data-dir", str(folder)]


def write_file(path, chosen, gold):
    rows = [{"id": r.id, "text": r.text, "label": gold[r.id]} for r in chosen]
    path.write_bytes(msgspec.json.Encoder().encode_lines(rows))
    return [str(path)]


def rows_for(options, name):
    brands = AIRLINES if name == "airline" else Brands({})
    users, scored = two_parts(
        labelled(options.data, name), options.half, random.Random(options.seed)
    )
    gold, others = {t.item.tweet.id: t.label for t in users + scored}, [t.item for t in scored]
    in_time = sorted((t.item.tweet for t in users), key=lambda tweet: tweet.time_s)
    (items,) = batches_of(in_time, len(users), ContextBuilder(len(users)))
    results = Labelling(BatchLabeler.load(options.model))(items, brands)[1]
    by_id = {result.id: result for result in results if result.label}
    read = [by_id[t.item.tweet.id] for t in users if t.item.tweet.id in by_id]
    errors = [result for result in read if rated_mention(result, brands).label != gold[result.id]]

    def row(title, model, mended=""):
        found = judge(model, brands, others, gold)
        figures = found.accuracy.value, found.macro_f1.value, f"{found.calibration_error:.3f}"
        return [f"{name}, {title}", *figures, mended]

    yield row("before", options.model)
    for count, where in map(str.split, options.cases.split(",")):
        chosen = (read if where == "sample" else errors)[: int(count)]
        wrong = {result.id for result in chosen} & {result.id for result in errors}
        with tempfile.TemporaryDirectory() as scratch, contextlib.redirect_stdout(io.StringIO()):
            tuned = str(Path(scratch, "model"))
            if where == "store":
                source = write_store(Path(scratch, "data"), items, results, brands, chosen, gold)
            else:
                source = write_file(Path(scratch, "labelled.jsonl"), chosen, gold)
            app(["train", *source, "--from", options.model, "-o", tuned], standalone_mode=False)
            again = judge(tuned, brands, [i for i in items if i.tweet.id in wrong], gold)
            found = row(f"{len(chosen):,} in a {where}", tuned, f"{again.accuracy.value:.0f}%")
        yield found


def main():
    cases = "100 store,500 store,100 file,500 file"
    options = arguments(
        __doc__, model="default", half="choose", sets="airline,gop_debate", cases=cases, seed=0
    )
    table(
        ["Labels given", "Accuracy", "Macro F1", "Calibration error", "Corrected errors now right"],
        [row for name in options.sets.split(",") for row in rows_for(options, name)],
    )


if __name__ == "__main__":
    main()
