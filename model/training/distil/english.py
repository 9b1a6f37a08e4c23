"""Makes model/english.txt, the words that mark a text as English.

    python -m moodwire.model.training.distil.english DATA > english.txt

No set that the language check is measured on gives a word.
"""

import sys
from collections import Counter, defaultdict
from pathlib import Path

from moodwire.model.language import words_in
from moodwire.model.training.distil.corpus import read_set
from moodwire.text.languages import ENGLISH

SETS = {
    "labelled": "financial_news goemotions tweet_extraction",
    "unlabelled": "sarcasm_threads tweeteval_other",
    "multilingual": "afrisenti_pt brighter emoevent_es smsa",
    "multilingual_unlabelled": (
        "brands_fr emoji_es mlma_fr offence_de parallel_subtitles potts told_br"
    ),
}
_COMMONEST = 10_000
_MOST_ELSEWHERE = 3  # times as frequent in another language as in English


def english_words(data: Path) -> list[str]:
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for folder, names in SETS.items():
        for name in names.split():
            for tweet in read_set(data, f"{folder}/{name}"):
                counts[tweet.lang or ENGLISH].update(words_in(tweet.text.lower()))
    totals = {language: its.total() for language, its in counts.items()}
    return sorted(
        word
        for word, count in counts[ENGLISH].most_common(_COMMONEST)
        if word.isascii()
        and max(its[word] / totals[language] for language, its in counts.items())
        <= _MOST_ELSEWHERE * count / totals[ENGLISH]
    )


if __name__ == "__main__":
    print("\n".join(english_words(Path(sys.argv[1]))))
