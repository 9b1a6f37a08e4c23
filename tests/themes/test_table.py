"""The table of subjects, and how it is made."""

import random
import zlib
from pathlib import Path

import numpy as np
import pytest

from moodwire.errors import MoodwireError
from moodwire.model.training.distil import subjects as recipe
from moodwire.streams.themes.posts import unit
from moodwire.text import subjects

MEANINGS = {"bag": "bag", "valise": "bag", "fee": "fee", "levy": "fee"}


def teacher(texts, work):
    """It knows what "valise" and "levy" mean only within a sentence."""

    def vector(word):
        return np.random.default_rng(zlib.crc32(word.encode())).standard_normal(384, np.float32)

    meant = (
        [MEANINGS.get(w, w) for w in text.split()] if " " in text else [text] for text in texts
    )
    return unit(np.array([sum(map(vector, words)) for words in meant]))


def test_a_table_learns_meanings_and_names_from_posts_and_a_newer_format_is_refused(monkeypatch):
    Path("word_classes.toml").write_text('subject = "bag fee"\nchatter = "my the"\nverb = "see"')
    monkeypatch.setattr(recipe, "LABELS_FOLDER", Path())
    monkeypatch.setattr(recipe, "_encoded", teacher)
    rng, fillers = random.Random(0), [a + b for a in "bcdfghjk" for b in ("ump", "ilt", "oaf")]
    choices = ["see"], ["my", "the"], [*MEANINGS], ["Zed", *fillers], fillers
    texts = [" ".join(map(rng.choice, choices)) for _ in range(500)]
    recipe._table([texts], texts, Path()).save(path := Path("table.npz"))

    table = subjects.SubjectTable.load(path)
    bag, valise, levy = (unit(table.vector_of(word)) for word in ("bag", "valise", "levy"))
    assert bag @ valise > 0.8 > 0.3 > bag @ levy
    assert [table.class_of(word) for word in ("bag", "zed", "unseen")] == ["S", "M", None]
    assert not table.vector_of("the").any()
    assert (table.vector_of("unseen") == table.vector_of("unseen")).all()
    monkeypatch.setattr(subjects, "FORMAT", 0)
    with pytest.raises(MoodwireError, match="a table of subjects has format 1"):
        subjects.SubjectTable.load(path)
