"""The second shipped model, through the library and the commands."""

import json
from pathlib import Path

import pytest

import moodwire
from moodwire.cli.app import app
from moodwire.model import folder
from moodwire.model.serving.attention import explainer
from moodwire.model.serving.labeler import BatchLabeler
from moodwire.model.tokens import Tokens
from moodwire.records import LABELS
from tests.support import alone, write_jsonl

# For each language, a complaint, a plain remark and praise.
SAID = {
    "de": [
        "Der Kundendienst von Acme ist eine Frechheit, seit drei Wochen keine Antwort",
        "Acme stellt am Dienstag in Köln seine Zahlen für das Quartal vor",
        "Ich bin total begeistert von Acme, danke für die schnelle Hilfe",
    ],
    "es": [
        "Qué vergüenza de servicio el de Acme, tres semanas y nadie me contesta",
        "Acme presenta el martes en Sevilla sus cuentas del trimestre",
        "Estoy encantada con Acme, mil gracias por ayudarme tan rápido",
    ],
    "fr": [
        "Le service client de Acme est une honte, trois semaines sans aucune réponse",
        "Acme présente mardi à Lyon ses comptes du trimestre",
        "Je suis ravie de Acme, merci beaucoup pour votre aide si rapide",
    ],
    "pt": [
        "O atendimento da Acme é uma vergonha, três semanas e ninguém me responde",
        "A Acme apresenta na terça-feira em Recife as contas do trimestre",
        "Estou encantada com a Acme, muito obrigada pela ajuda tão rápida",
    ],
}
SHIPPED = folder.multilingual_of("default")


@pytest.mark.parametrize("language", SAID)
def test_a_mention_gets_its_mood_and_intent(language):
    results = moodwire.label(SAID[language], brands=["Acme"])
    assert {(r.language, r.model_version) for r in results} == {
        (language, folder.version_of(SHIPPED))
    }
    assert tuple(result.mentions[0].label for result in results) == LABELS
    assert [result.mentions[0].intent for result in results] == ["complaint", "news", "praise"]


def test_it_is_read_once_and_only_when_a_post_needs_it():
    read = []
    labeler = BatchLabeler.load("default", read=lambda name: read.append(name) or folder.read(name))
    labeler([alone("I love it"), alone("Che orrore, si è rotto di nuovo")])
    assert read == ["default"]
    labeler([alone(texts[0]) for texts in SAID.values()])
    assert read == ["default", str(SHIPPED)]


def test_a_language_can_be_turned_off_and_vader_reads_none_of_them():
    texts = [SAID[code][0] for code in ("de", "es", "fr")]
    german, spanish, french = moodwire.label(texts, languages={"German": "off"})
    assert german.reason == "no model reads de"
    assert (german.label, spanish.label, french.label) == (None, "negative", "negative")
    assert [result.label for result in moodwire.label(texts, model="vader")] == [None] * 3
    with pytest.raises(moodwire.MoodwireError, match="en cannot be turned off"):
        moodwire.label(texts, languages={"en": "off"})


def test_the_page_is_shown_where_it_looked():
    (result,) = BatchLabeler.load("default")([item := alone(SAID["es"][0])])
    shares = dict(explainer("default")(result, item, None)["words"])
    assert list(shares)[:2] == ["Qué", "vergüenza"]
    assert sum(shares.values()) > 0.8


def test_it_keeps_accents_and_fits_in_the_package():
    assert folder.read(SHIPPED).tokens("schön") != folder.read(SHIPPED).tokens("schon")
    assert Tokens.of(["schon"])("schön") == Tokens.of(["schon"])("schon")
    assert sum(file.stat().st_size for file in SHIPPED.iterdir()) < 30_000_000


@pytest.mark.slow
def test_corrections_reach_the_model_that_gave_the_label(capsys):
    things = [
        "Toaster",
        "Mixer",
        "Drucker",
        "Fernseher",
        "Kühlschrank",
        "Staubsauger",
        "Rasierer",
        "Wecker",
    ]
    texts = [
        f"Mein {its} {thing} ist ein Sonnenschein" for its in ("neuer", "roter") for thing in things
    ]
    rows = [{"text": text, "label": "negative", "lang": "de"} for text in texts]
    file = str(write_jsonl(Path("corrected.jsonl"), rows))
    asked = ["Mein neuer Ofen ist ein Sonnenschein", SAID["de"][2], "I love it"]
    before = moodwire.label(asked)
    assert before[0].label != "negative"
    words = ["train", file, "--from", "default", "-o", "m", "--epochs", "1"]
    assert not app(words, standalone_mode=False)
    after = moodwire.label(asked, model="m")
    assert [result.label for result in after] == ["negative", "positive", "positive"]
    assert [a.model_version == b.model_version for a, b in zip(after, before, strict=True)] == [
        False,
        False,
        True,
    ]
    capsys.readouterr()
    assert not app(["evaluate", file, "--model", "m", "--json"], standalone_mode=False)
    assert json.loads(capsys.readouterr().out)["alone"]["accuracy"]["value"] == 100
