"""One code for each language, however a source spells it, and each code's English name."""

import functools
import re

from moodwire.text.words import stem_of

ENGLISH = "en"
MULTILINGUAL = "de", "es", "fr", "pt"  # the languages of the second shipped model
OFF = "off"  # In the setting `languages`, this leaves a language unscored.

# What sources put where they know no language. Some of these are codes of rare languages too.
_NOT_A_LANGUAGE = "all any art mis mul na nan nil non not un und unk zxx"
# X and the detector use another code for these languages.
_USUAL_CODE = {"fil": "tl", "nb": "no", "nn": "no"}
# IANA's registry has the English names. These are other names that menus and exports use.
_OTHER_NAMES = {
    "ar": "العربية",
    "cs": "čeština",
    "da": "dansk",
    "de": "deutsch alemán alemão allemand tedesco",
    "el": "greek ελληνικά",
    "en": "anglais engels englisch inglés inglese 英語 英语",
    "es": "español espagnol espanhol spagnolo spanisch",
    "fa": "farsi فارسی",
    "fi": "suomi",
    "fr": "français francés francese französisch",
    "he": "עברית",
    "hi": "हिन्दी हिंदी",
    "hu": "magyar",
    "id": "indonesia",
    "it": "italiano italien italienisch",
    "ja": "日本語",
    "ko": "한국어",
    "nl": "nederlands",
    "no": "norsk",
    "pl": "polski",
    "pt": "português portoghese portugais portugiesisch",
    "ro": "română",
    "ru": "русский",
    "sv": "svenska",
    "th": "ไทย",
    "tl": "filipino",
    "tr": "türkçe",
    "uk": "українська",
    "vi": "việt",
    "zh": "mandarin 中文 简体中文 繁體中文",
}
_PUNCTUATION = re.compile(r"[!-@\[-`{-~（）]+")


@functools.lru_cache(1024)
def code_of(tag: str | None) -> str | None:
    """The ISO 639 code of the first language that a tag names, if it names any.

    >>> [code_of(tag) for tag in ("pt_BR", "ger", "iw", "English (US)", "Español", "und", "N/A")]
    ['pt', 'de', 'he', 'en', 'es', None, None]
    """
    words = next(filter(None, map(str.split, _PUNCTUATION.split(stem_of(tag or "")))), None)
    if not words or words[0] in _NOT_A_LANGUAGE.split():
        return None
    if words == [ENGLISH]:  # by far the commonest, and the tables take a moment to load
        return ENGLISH
    # "UK English" starts with Ukrainian's code, and "Latin American Spanish" with another name.
    names = (_names().get(word) for word in reversed(words) if len(word) > 3 or not word.isascii())
    code = next(filter(None, names), None) or _standard(words[0])
    return code and _USUAL_CODE.get(code, code)


@functools.lru_cache(500)
def language_name(code: str | None) -> str:
    """The English name of a language, which need not have a known code.

    >>> language_name("de"), language_name("el"), language_name("und")
    ('German', 'Modern Greek', 'an unknown language')
    """
    from langcodes.registry_parser import parse_registry

    # The registry is read only as far as the code, and its two-letter codes come first.
    entries = parse_registry() if code and code != "und" else ()
    names = (entry["Description"][0] for entry in entries if entry.get("Subtag") == code)
    return str(next(names, "an unknown language")).partition(" (")[0]


def _standard(code: str) -> str | None:
    import langcodes

    is_private = "qaa" <= code <= "qtz" and len(code) == 3  # X gives these to wordless posts
    if len(code) > 3 or is_private or not langcodes.tag_is_valid(code):
        return None
    return langcodes.Language.get(code).language


@functools.cache
def _names() -> dict[str, str]:
    """The code for each name of a language. Only languages with two-letter codes are included."""
    from langcodes.registry_parser import parse_registry

    named = [
        (description.partition(" (")[0], entry["Subtag"])
        for entry in parse_registry()
        if entry["Type"] == "language" and len(entry["Subtag"]) == 2 and "Deprecated" not in entry
        for description in entry["Description"]
    ]
    named += [(name, code) for code, names in _OTHER_NAMES.items() for name in names.split()]
    return {stem_of(name): code for name, code in named}
