import pytest
from hypothesis import given
from hypothesis import strategies as st

from moodwire.model.language import language_of
from moodwire.records import Tweet
from moodwire.text.languages import code_of

SPELLINGS = {
    "en": "EN|en-GB|en_US|eng|English (US)|UK English|english - united kingdom|Inglés|['en', 'de']",
    "de": "de-AT|deu|ger|German|Deutsch|Swiss German|German (Germany)|Allemand",
    "es": "es-419|spa|Spanish; Castilian|Español|espanol|Latin American Spanish",
    "pt": "pt_BR|por|Brazilian Portuguese|Português (Brasil)",
    "zh": "zh-Hant-TW|Chinese (Simplified)|中文",
    "he": "iw|heb|עברית",
    "id": "in|Bahasa Indonesia",
    "no": "no|nb|Norwegian Bokmål",
    "tl": "tl|fil|Filipino",
    "ckb": "ckb",
    None: "|und|zxx|qme|qht|art|Unknown|n/a|NaN|none|other|Non-English|Multiple languages|xx|17|?",
}


@pytest.mark.parametrize(("code", "tags"), SPELLINGS.items())
def test_every_spelling_of_a_language_has_one_code(code, tags):
    assert {tag: code_of(tag) for tag in tags.split("|")} == dict.fromkeys(tags.split("|"), code)


@pytest.mark.parametrize(
    ("text", "language"),
    [
        ("El servicio de esta empresa es horrible, no vuelvo a comprar aquí nunca", "es"),
        ("@acme schon wieder kaputt", "de"),
        ("Le colis est arrivé cassé", "fr"),
        ("non funziona più niente", "it"),
        ("que atendimento horrível", "pt"),
        ("pelayanannya lambat banget", "id"),
        ("Вечерок с Аватаром, такая крутышка", "ru"),
        (".@the_acme_company $ACME #customerservice #options خدمة سيئة جدا", "ar"),
        ("このケトルは最悪です。二度と買いません。thank you", "ja"),
        ("https://t.co/x\u3000このケトルは最悪です", "ja"),
        ("@acme thankyou :))❤️", "en"),
        ("𝐓𝐡𝐢𝐬 𝐤𝐞𝐭𝐭𝐥𝐞 𝐢𝐬 𝐚𝐰𝐟𝐮𝐥", "en"),
        ("@jose_garcia @la_empresa #ServicioAlCliente so bad https://t.co/x", "en"),
        ("😡😡\x00\x9f\ufffe", "en"),
        ("Café au lait at Le Petit Jardin was lovely", "en"),
        ("Deutsche Kesselwerke sucks", "en"),
        ("ughh urghh aaargh hurgh blergh Acme outage again", "en"),
        ("hahahaha ¯\\_(ツ)_/¯", "en"),
        ("ngl kinda mid tbh", "en"),
    ],
)
def test_without_a_tag_the_words_decide(text, language):
    assert language_of(Tweet("1", text)) == language
    assert language_of(Tweet("1", text, lang="undetermined")) == language


@pytest.mark.parametrize(
    ("tag", "text", "language"),
    [
        ("vi", "Big thanks to Trần Thị Hằng at the shop, who mended my toaster at once", "en"),
        ("de", "ACME TOASTER RECALL and nobody picks up", "en"),
        ("de", "Mein Toaster ist schon wieder kaputt, thanks for nothing", "de"),
        ("es", "Qué horror", "es"),
        ("de", "Super 😍", "de"),
        ("fr", "😡", "fr"),
        ("gl", "Non me gusta nada este produto", "gl"),
        ("english (us)", "Mein Toaster ist schon wieder kaputt", "en"),
    ],
)
def test_a_tag_is_believed_unless_it_calls_plain_english_foreign(tag, text, language):
    assert language_of(Tweet("1", text, lang=tag)) == language


def test_a_bluesky_posts_tag_of_english_is_not_believed():
    id = "at://did:plc:ann/app.bsky.feed.post/1"
    assert language_of(Tweet(id, "Mein Toaster ist schon wieder kaputt", lang="en")) == "de"


@given(st.text(), st.none() | st.text(max_size=12) | st.from_regex("[a-z]{1,3}", fullmatch=True))
def test_any_text_under_any_tag_gets_a_code_that_a_query_can_name(text, tag):
    language = language_of(Tweet("1", text, lang=tag))
    assert code_of(language) == language
    assert language.isascii()
    assert len(language) in (2, 3)
