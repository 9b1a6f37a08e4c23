"""What must be known of a language to name its themes. Each language has a file in lexicons/.

The files were written by a model. Each lists the kinds of trouble that people complain of in any
line of business, since people say one thing in many ways, and word vectors cannot tell "late" from
"on time". A trouble that the list lacks is named in the posts' own words.
"""

import functools
import itertools
import re
from pathlib import Path
from typing import NamedTuple

import msgspec

from moodwire.text.words import unaccented

_NEVER = re.compile("(?!)")


class Trouble(NamedTuple):
    alone: str  # its heading, if it needs no subject
    of_subject: str  # its heading for a subject, which takes the place of the braces
    # A slash parts the choices for a word, and a word that ends with one may be left out. The
    # language's `denial` stands for any denial, "$" for any ticker, and "{name}" for its `choices`.
    phrases: str
    hints: str = ""  # These vaguer words count too, where their posts are much like the others.


class ThemeLexicon(msgspec.Struct, kw_only=True, dict=True, forbid_unknown_fields=True):
    """Patterns for names are matched against a post's tags, which have one letter for each word.

    A word's tag is its class in the table of subjects, but small words have tags of their own: n, c
    and o deny, d is an article, b may stand between a subject and what is said of it, p is a verb's
    particle, i comes before a verb, f is "of", t is "to", x is "too" and m is "many".

    So have a participle of an event (G), of another verb (W) and one that is an adjective (D), a
    number (0), a word that can be in no name (#), a handle or a sign (@), and a punctuation mark
    (.). The words of a listed trouble become one, which may stand alone (T) or needs a subject (U).
    """

    small_words: dict[str, str]  # by their tag
    denial: str  # how a name writes any word with the tag n
    stemmer: str  # Snowball's name for the language
    inflection: re.Pattern[str]  # Only with such an ending may a word lose over a letter.
    participle_endings: tuple[str, ...] = ()  # of the verbs with the tags G and W
    participle: re.Pattern[str]  # matches the whole of an adjective with the tag D
    plural: re.Pattern[str] = _NEVER  # finds the plurals that a heading would rather end in
    plural_endings: tuple[str, ...]  # of the things and the harms
    elision: re.Pattern[str] = _NEVER  # a small word that is joined to the next, as in "l'eau"
    capitalises_nouns: bool = False
    most_letters: int = 16  # in a word of a name, so that the name fits a topic
    curse: re.Pattern[str]
    answer: re.Pattern[str]  # the words that open half an answer

    # Each pattern finds a kind of name, and its numbers put its groups in order.
    names: list[tuple[re.Pattern[str], tuple[int, ...]]]
    subjects: list[re.Pattern[str]]  # These find a listed trouble with its subject.
    general: str  # the heading for a thing at fault, which takes the place of the braces
    respellings: dict[str, str] = {}  # patterns in a heading, and what is written for each

    things: str  # In a complaint, one of these is most likely what went wrong, as "music" is not.
    harms: str  # These nouns are troubles in themselves, and need no other name.
    troubles: list[Trouble]
    choices: dict[str, str]

    @functools.cached_property
    def tags(self) -> dict[str, str]:
        return {word: tag for tag, words in self.small_words.items() for word in words.split()}

    @functools.cached_property
    def things_by_key(self) -> dict[str, str]:
        return self._with_plurals(self.things)

    @functools.cached_property
    def harms_by_key(self) -> dict[str, str]:
        return self._with_plurals(self.harms)

    @functools.cached_property
    def troubles_by_phrase(self) -> dict[tuple[str, ...], Trouble | None]:
        """Each phrase's trouble. A phrase's first words are keys too, so that a search can stop.

        >>> troubles = lexicon_for("en").troubles_by_phrase
        >>> troubles["out", "of", "stock"].alone, troubles["out", "of"]
        ('Out of stock', None)
        """
        found: dict[tuple[str, ...], Trouble | None] = {}
        for trouble in self.troubles:
            for phrase in trouble.phrases.format_map(self.choices).split(","):
                options = (map(self.key, choice.split("/")) for choice in phrase.split())
                for chosen in itertools.product(*options):
                    found[words := tuple(filter(None, chosen))] = trouble
                    for length in range(1, len(words)):
                        found.setdefault(words[:length], None)
        return found

    def key(self, written: str) -> str:
        """The form in which a word is looked up in the lists. People often leave out accents."""
        folded = written.casefold()
        if self.tags.get(folded) in ("n", "c"):
            return self.denial
        return "$" if folded[:1] == "$" else folded if folded.isascii() else unaccented(folded)

    def _with_plurals(self, nouns: str) -> dict[str, str]:
        return {
            self.key(form): noun
            for noun in nouns.split()
            for form in (noun, f"{noun[:-1]}ies", *(noun + end for end in self.plural_endings))
        }


@functools.cache
def lexicon_for(language: str) -> ThemeLexicon:
    saved = (Path(__file__).with_name("lexicons") / f"{language}.toml").read_bytes()
    return msgspec.toml.decode(saved, type=ThemeLexicon, dec_hook=lambda _, text: re.compile(text))
