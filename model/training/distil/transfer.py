"""The transfer set: real texts for the teacher to judge, with the places that it is asked about."""

import random
from collections.abc import Collection, Mapping, Sequence

from moodwire.model.text import Target
from moodwire.model.training.distil import names
from moodwire.model.training.distil.corpus import (
    GOLD,
    MULTILINGUAL_GOLD,
    TOPICS,
    Answer,
    Corpus,
    CorpusRow,
    Passage,
)
from moodwire.text.wording import fingerprint

# All the brand talk that is not set aside. A row's topic is the brand that it was found under.
BRAND_TALK = (
    *("banks_za", "cookies", "corporate_mentions", "cosmetics", "crypto_apps", "electric_cars"),
    *("food_delivery", "gadgets", "games", "investors", "luxury", "pepsi_advert", "pfizer"),
    *("purchase_intent", "shops_india", "shops_us", "southwest", "tesla", "threads_app"),
    *("vaccines", "vision_pro"),
)
# Other text, and the most of each set.
TEXT = {
    "labelled/tweeteval": 47_000,
    "labelled/complaints": 3_500,
    "labelled/dynasent": 8_600,
    "labelled/tweet_extraction": 16_000,
    "labelled/goemotions": 30_000,
    "labelled/vader_tweets": 4_200,
    "labelled/financial_news": 7_000,
    "labelled/sentiment140": 16_000,
    "labelled/sxsw": 2_000,
    "labelled/smile": 1_000,
    "targeted/brand_entities": 1_000,
    "targeted/semeval2014": 4_500,
    "targeted/sentihood": 2_500,
    "targeted/mams": 2_500,
    "targeted/tsa_md": 800,
    "targeted/newsmtsc": 3_500,
    "targeted/sentfin": 3_000,
    "unlabelled/tweeteval_other": 40_000,
    "unlabelled/sarcasm_threads": 20_000,
    "unlabelled/rumoureval": 4_000,
    "unlabelled/bluesky_threads": 2_000,
    "unlabelled/netflix_office": 3_000,
    "unlabelled/twitter_takeover": 2_000,
    "unlabelled/stocknet": 3_000,
}
ENGLISH_SETS = dict.fromkeys(f"brands/{name}" for name in BRAND_TALK) | TEXT
MULTILINGUAL_SETS = dict.fromkeys(
    [
        *(f"multilingual/{name}" for name in ("umsab", "sb10k", "emoevent_es")),
        *MULTILINGUAL_GOLD,
        *(
            f"multilingual_unlabelled/{name}"
            for name in (
                *("brands_fr", "mlma_fr", "potts", "offence_de", "emoji_es", "told_br"),
                *("parallel_mastodon", "parallel_subtitles"),
            )
        ),
    ]
)
# Sets of opinions, in which subjects such as "the economy" are targets too.
_OPINIONS = "unlabelled/tweeteval_other", "unlabelled/sarcasm_threads", "unlabelled/rumoureval"
_TO_COMPANIES = "labelled/complaints", "labelled/smile"  # whose handles are those of brands
# The shares of texts in which each is marked. The rest stay plain, as most tweets are in service.
_SUBJECTS_MARKED, _NAMES_MARKED, _ADDRESSEES_MARKED, _WORDS_MARKED = 0.15, 0.5, 0.25, 0.15


def transfer_set(
    corpus: Corpus, taken: Sequence[Passage], sets: Mapping[str, int | None]
) -> list[Passage]:
    """The texts that are not among the `taken` ones. Their answers hold nothing but places."""
    seen = {fingerprint(passage.text) for passage in taken}
    chosen: list[tuple[str, list[CorpusRow]]] = []
    for name, most in sets.items():
        new = [rows for rows in corpus.sample(name) if fingerprint(rows[0].text) not in seen][:most]
        seen.update(fingerprint(rows[0].text) for rows in new)
        chosen += [(name, rows) for rows in new]
    topics = {rows[0].id: rows for rows in corpus.sample(TOPICS)}
    general = (name for name in sets if not name.startswith("brands/"))
    proper_names = names.ProperNames(row.text for name in general for row in corpus.read(name))

    def targets(name: str, rows: list[CorpusRow], rng: random.Random) -> Collection[Target]:
        text = rows[0].text
        if name.startswith("brands/"):
            own = names.places_of(text, rows[0].topic or "")
            rivals = [it for it in names.brands(text) if not names.overlap(it, own)]
            return [own, *rivals] if own or not rivals else rivals
        if name.startswith("targeted/") or (rows[0].id in topics and rng.random() < _NAMES_MARKED):
            rated = {row.topic.lower(): 0 for row in topics.get(rows[0].id, rows) if row.topic}
            return [places for topic in rated if (places := names.occurrences(text, topic))]
        if found := names.handles(text) if name in _TO_COMPANIES else names.brands(text):
            return found
        if name in _OPINIONS and rng.random() < _SUBJECTS_MARKED:
            spans = proper_names.with_subjects(text)
            return [[span] for span in sorted(rng.sample(spans, min(len(spans), 3)))]
        found = proper_names(text) if rng.random() < _NAMES_MARKED else []
        return found or (names.addressee(text) if rng.random() < _ADDRESSEES_MARKED else [])

    passages = []
    for name, rows in chosen:
        text = rows[0].text
        # Each text has its own seed, so that a change of the sets leaves the others as they were.
        rng = random.Random(text)
        answers = [Answer(places) for places in targets(name, rows, rng) or [[]]]
        # A plain word shows how other meanings look, since any could be someone's brand.
        is_asked = not name.startswith("brands/") and rng.random() < _WORDS_MARKED
        if is_asked and (words := proper_names.plain_words(text)):
            answers.append(Answer([rng.choice(words)], about_brand=False))
        is_gold = name in GOLD or name in MULTILINGUAL_GOLD
        passages.append(Passage(text, rows[0].label if is_gold else None, answers))
    return passages
