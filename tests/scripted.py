"""A scorer that gives all three answers by rules, so that no test depends on the model's weights.

The setting `languages` names it as `tests.scripted:SCORER`.
"""

import json

from moodwire.ports import Scorer
from moodwire.records import ALL, INTENTS, Scores, TargetAdjustment, Verdict

LANGUAGES = json.dumps({"en": "tests.scripted:SCORER"})
MOODS = {
    "negative": Scores(0.85, 0.1, 0.05),
    "neutral": Scores(0.1, 0.8, 0.1),
    "positive": Scores(0.05, 0.1, 0.85),
}
UNNAMED = TargetAdjustment(0.2, 0, 0, 0.8)
_SAME = TargetAdjustment(0, 0, 0, 1)
_FACETS = {intent: {"intent": intent} for intent in INTENTS}


class Scripted(Scorer):
    """The first label and the first intent among a text's words are the post's.

    An intent just after a brand's name is that mention's. A name in lower case has another meaning.
    """

    name, version = "scripted", "2"

    def begin(self, batch, find=None):
        return lambda: [self.verdict(item.tweet.text, find) for item in batch]

    def verdict(self, text, find):
        words, places = text.split(), find(text) if find else {}
        scores = MOODS[next((word for word in words if word in MOODS), "neutral")]
        facets = {ALL: _FACETS[next((word for word in words if word in _FACETS), "other")]}
        others = []
        for brand, ((start, end), *_) in places.items():
            facets[brand] = _FACETS.get("".join(text[end:].split()[:1]), facets[ALL])
            others += [brand] * (text[start:end] == brand.lower())
        adjustments = dict.fromkeys(places, _SAME)
        return Verdict(scores, adjustments, facets, unnamed=UNNAMED, other_meanings=others)


class MoodOnly(Scripted):
    """Its earlier version, which gives the same moods and nothing else."""

    version = "1"

    def verdict(self, text, find):
        return Verdict(super().verdict(text, None).scores)


SCORER, MOOD_ONLY = Scripted(), MoodOnly()
