"""Themes and summaries in German, Spanish, French and Portuguese."""

import pytest

from moodwire.records import InContext, Post
from moodwire.streams.alerting import explanation
from moodwire.streams.brands.mentions import Brands
from moodwire.streams.brands.preview import Preview
from moodwire.streams.themes.finding import find_themes, members
from moodwire.streams.themes.lexicon import lexicon_for
from moodwire.streams.themes.posts import Posts
from moodwire.text.languages import MULTILINGUAL
from moodwire.text.subjects import is_stop_word
from tests.themes.shop import said, tweets

BRANDS = Brands({"Acme": ""})
# For each language: what people usually complain of, and the name of that theme.
USUAL = {
    "de": ("Das ist viel zu teuer", "Hohe Preise"),
    "es": ("Todo es muy caro", "Precios altos"),
    "fr": ("C'est beaucoup trop cher", "Prix trop élevés"),
    "pt": ("Está tudo muito caro", "Preços altos"),
}


def posts_in(language, *sayings, each=12):
    texts = [f"{saying}, {n}" for saying in sayings for n in range(each)]
    results = [said(text, f"{language}-{text}") for text in texts]
    for result in results:
        result.language = language
    return results


def counts_of(results):
    """How many posts each theme's query finds, by the theme's name."""
    found = find_themes(Posts(results, BRANDS), Posts([], BRANDS), 16)
    held = members([theme.query for theme in found], results)
    return {theme.name: len(held[theme.query]) for theme in found}


@pytest.mark.parametrize(
    ("language", "sayings", "name"),
    [
        ("de", ["Die App geht nicht", "Eure App lädt nicht"], "App funktioniert nicht"),
        ("de", ["Schon wieder kein Internet", "Was für eine Störung"], "Störungen und Ausfälle"),
        ("de", ["Die Suppe war kalt"], "Suppe kalt"),
        ("de", ["Immer dieser Router", "ach, der router"], "Probleme mit dem Router"),
        ("es", ["Perdieron mi maleta", "¿Dónde está mi maleta?"], "Pérdida de maleta"),
        ("es", ["El horno no calienta"], "Horno no calienta"),
        ("es", ["Otra vez sin señal", "Menuda averia"], "Caídas del servicio"),
        ("fr", ["Encore une panne de fibre", "Ma fibre est en panne"], "Panne de fibre"),
        ("fr", ["Plus d’internet", "Je n'ai pas de reseau", "Coupure"], "Pannes et coupures"),
        ("fr", ["Ah, l'application", "Votre application"], "Problèmes d'application"),
        ("fr", ["Il y a une fuite d'eau"], "Fuite d'eau"),
        ("pt", ["O pedido não chegou", "Ainda nao recebi o pedido"], "Pedido não chegou"),
        ("pt", ["Bloquearam o meu cartão", "Meu cartao foi bloqueado"], "Bloqueio de cartão"),
    ],
)
def test_a_theme_is_named_in_its_posts_language_and_its_query_finds_them(language, sayings, name):
    usual, usual_name = USUAL[language]
    results = posts_in(language, *sayings) + posts_in(language, usual, each=60)
    assert counts_of(results) == {name: 12 * len(sayings), usual_name: 60}


def test_each_language_of_a_brand_has_its_own_themes():
    results = tweets(12, 0, ["hold"])
    for language in ("de", "fr"):
        results += posts_in(language, USUAL[language][0])
    assert counts_of(results) == {"Long waits on hold": 12, "Hohe Preise": 12, USUAL["fr"][1]: 12}


def test_a_theme_whose_query_would_be_refused_is_left_out(monkeypatch):
    results = posts_in("fr", "Coupure", USUAL["fr"][0])
    assert len(counts_of(results)) == 2
    monkeypatch.setattr("moodwire.streams.themes.finding.MAX_CHARS", len('"coupure"'))
    assert counts_of(results) == {"Pannes et coupures": 12}


def test_a_german_incident_is_told_by_its_theme_and_a_whole_sentence_and_not_by_its_grammar():
    clear = "Nach dem Gewitter gibt es bei uns in der ganzen Straße eine Störung und nichts hilft"
    during = posts_in("de", "Störung, nicht nach bei", "Scheiß Störung", clear)
    told = explanation._explain("Acme", during, posts_in("de", USUAL["de"][0], each=90), "")
    assert told.summary.startswith(
        f"36 of 36 are about “Störungen und Ausfälle”. One says: “{clear}"
    )
    assert "störung" in (words := {driver.term for driver in told.drivers.words})
    assert words <= {"störung", "gewitter", "strasse", "hilft"}


@pytest.mark.parametrize("language", MULTILINGUAL)
def test_every_small_word_is_a_stop_word_in_its_own_language_only(language):
    words = [word.rstrip("'") for word in lexicon_for(language).tags]
    assert [word for word in words if not is_stop_word(word, language)] == []
    assert not all(is_stop_word(word, "en") for word in words)


def test_a_preview_takes_no_stop_word_for_part_of_a_longer_name():
    brands, results = Brands({"Acme": ""}), posts_in("de", "Bei Acme", "Hotel Acme")
    for n, result in enumerate(results):
        result.text += f" {'ha' * n}"
        brands.tag(result, InContext(Post(result.id, result.text)), ["Acme"])
    (preview := Preview("Acme", brands)).add(results)
    assert [name.term for name in preview.findings().longer_names] == ["Hotel Acme"]
