"""Alerter, while and after the stored tweets get another model's labels."""

from contextlib import closing
from types import SimpleNamespace

import pytest

from moodwire.connectors.stores.sqlite.catalogue import SqliteCatalogue
from moodwire.records import LABELS, Change, Result
from moodwire.streams.backfill.revisions import Relabelling, revise
from moodwire.streams.brands.mentions import Brands
from tests.alerts.desk import HOUR, SCORERS, Stream


def harshly(items, brands):
    """This model also sees that "zorp" is a complaint."""
    results = list(map(Result.unscored, items))
    for item, result in zip(items, results, strict=True):
        mood = "negative" if "zorp" in result.text else result.text.split()[0]
        result.scores, result.model, result.model_version = (
            SCORERS["harsh"][LABELS.index(mood)],
            "harsh",
            "1",
        )
        result.label = result.scores.label
        brands.tag(result, item)
    return items, results


harshly.labeler = SimpleNamespace(fell_back=lambda result: False)


@pytest.mark.parametrize("names", [["Acme"], []])
def test_what_relabelling_turns_up_pages_nobody_and_the_next_crisis_does(new_desk, names):
    desk, stream = new_desk(Brands(dict.fromkeys(names, ""))), Stream()
    calm, veiled = stream.run(4), stream.run(1)
    for post in veiled[::2]:
        post.text += " zorp"
    desk.feed(calm, veiled, stream.run(6), every=HOUR)
    assert desk.shifts() == []

    with closing(SqliteCatalogue(desk.folder)) as catalogue:
        catalogue.change([Change("brand", name, "") for name in names])
        job = Relabelling(desk.queries, catalogue, harshly)
        desk.scorer = "harsh"
        for batch in desk.queries.scan():
            revise(batch, [job], desk.queries)
            desk.follow(Brands.of(catalogue.read()))
            desk.settle().take([stream.post("neutral", created_at=veiled[9].created_at)], desk.now)
        job.ask_for_recount()
        desk.follow(Brands.of(catalogue.read()))
    assert [(s.kind, s.live) for s in desk.settle().shifts()] == [("negative", False)]
    assert desk.feed(stream.run(1)).told == []
    assert desk.feed(stream.run(0.5, 0.7)).told[0] == ("detected", "negative")
