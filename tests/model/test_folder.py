import json

import pytest

from moodwire.errors import MoodwireError
from moodwire.model import folder
from tests.model.conftest import plain_scores
from tests.support import alone


def test_a_saved_model_loads_with_its_scores(model, tmp_path):
    folder.save(model, tmp_path / "m")
    loaded = folder.load(tmp_path / "m")
    assert loaded.version == model.version != "unsaved"
    item = alone("w1 w2")
    assert plain_scores(loaded, item) == pytest.approx(plain_scores(model, item), abs=5e-3)


@pytest.mark.parametrize("name", ["card.json", "weights.safetensors", "tokenizer.json"])
def test_a_damaged_model_is_an_error(model, tmp_path, name):
    folder.save(model, tmp_path)
    (tmp_path / name).write_text("{")
    with pytest.raises(MoodwireError, match="cannot load the model"):
        folder.load(tmp_path)


@pytest.mark.parametrize(
    "other", [{"hidden": 5}, {"word_encoders": 3}, {"target": 4}, {"backward": 2}]
)
def test_weights_that_do_not_fit_their_card_are_an_error(model, tmp_path, other):
    folder.save(model, tmp_path)
    card = json.loads((tmp_path / "card.json").read_text())
    (tmp_path / "card.json").write_text(json.dumps(card | {"shape": card["shape"] | other}))
    with pytest.raises(MoodwireError, match="other weights"):
        folder.read(tmp_path)


def test_a_newer_format_is_refused_by_name(tmp_path):
    (tmp_path / "card.json").write_text(json.dumps({"format": 4}))
    with pytest.raises(MoodwireError, match="has format 4"):
        folder.load(tmp_path)


def test_the_shipped_model_is_under_20_mb():
    assert sum(path.stat().st_size for path in folder.DEFAULT.iterdir()) < 20e6
