"""What the shipped model must get right, by kind. All cases are model-written and model-labelled.

The written posts in model/training/distil/labels teach the same kinds.
"""

import itertools

import pytest

from moodwire.model import folder
from moodwire.model.serving.scorer import MHLSTMScorer
from moodwire.records import InContext, Post
from tests.support import entries

SCORER = MHLSTMScorer(folder.load("default"))
THINGS = ["kettle", "headphones", "mower", "scooter", "dishwasher"]


def each(forms, fillers=THINGS):
    return [form.format(filler) for form in forms for filler in fillers]


def labels(texts, **threads):
    threads = {name: entries(*earlier) for name, earlier in threads.items()}
    scores = SCORER.score([InContext(Post("1", text), **threads) for text in texts])
    return [score.label for score in scores]


GLAD = ["❤️", "😍", "👍🏽", "🥰", "👏🏿👏🏿", "❤️‍🔥", "🫶🏻", "😊", "🎉", "☺️"]
CROSS = ["😡😡", "🤬", "👎🏾", "🤦‍♀️", "🤦🏻‍♂️", "💔", "😞", "🤮", "😮‍💨", "☹️"]
EMOJI_FORMS = ["{}", "my Acme kettle {}", "Acme customer desk {}"]
KINDS = {
    "glad emoji": ("positive", each(EMOJI_FORMS, GLAD)),
    "cross emoji": ("negative", each(EMOJI_FORMS, CROSS)),
    "negation": (
        "negative",
        each(["I don’t like this {}", "This {} isn’t any good", "I’m not happy with the {}"])
        + each(["Wouldn’t buy this {} again", "Can’t say I’m enjoying the {}"]),
    ),
    "negated complaints": (
        "positive",
        each(["This {} doesn’t disappoint", "Couldn’t be more pleased with my {}"]),
    ),
    "emoticons after a negating word": (
        "negative",
        each(
            ["nothing in stock {}", "no kettles left {}", "never arrived {}", "not open today{}"],
            [":(", ":-(", ":'(", "=("],
        ),
    ),
    "complaints inside hashtags": (
        "negative",
        each(
            ["Acme delivery #{}", "Back from the Acme shop #{}"],
            [
                "WorstServiceEver",
                "worstserviceever",
                "AcmeFail",
                "AwfulQuality",
                "horribleservice",
                "SoAngry",
            ],
        ),
    ),
    "praise inside hashtags": (
        "positive",
        each(
            ["Acme delivery #{}", "Back from the Acme shop #{}"],
            [
                "BestServiceEver",
                "bestserviceever",
                "LoveAcme",
                "ExcellentQuality",
                "sopleased",
                "Delighted",
            ],
        ),
    ),
    "polite complaints": (
        "negative",
        [
            "Kindly refund my order, third time asking",
            *each(["Please replace my {}, I have now written twice without a reply"]),
            *each(["Could someone tell me why my {} still has not shipped after three weeks?"]),
            *each(
                ["Dear Acme, the {} you sent does not work. I would like my money back, please."]
            ),
        ],
    ),
    "shouted and stretched complaints": (
        "negative",
        each(
            ["THIS {} IS TERRIBLE", "I haaaaate this {}", "sooooo baaaad, this {}", "WORST {} EVER"]
        ),
    ),
    "shouted and stretched praise": (
        "positive",
        each(["I LOVE MY {}", "looooove the {}", "this {} is amaaaazing", "SO GOOOOD, this {}"]),
    ),
    "announcements": (
        "neutral",
        each(["Acme will release its {} in May", "The {} manual can be downloaded from our page"])
        + each(["Acme moves {} production to Ohio", "Our {} department is on the second floor"]),
    ),
}
COMPLAINTS = each(["My {} broke after two days and nobody will help. Awful"])
PRAISE = each(["Absolutely love my new {}, best purchase this year!"])
ECHOES = ["Same here", "same here!", "@ann Me too", "Exactly", "Agreed."]

# Sentences, and the names that take turns in them. Some of the names are in no list.
SWAPS = {
    "brands": (
        ["I love my {} phone", "{} ruined my weekend", "{} opens at nine", "Just ordered from {}"],
        ["Acme", "Apple", "Comcast", "Tesco", "Nokia", "Lidl", "Delta", "Disney", "Pepsi", "Sony"],
    ),
    "people": (
        ["{} did a great job", "{} was useless today", "Meeting {} at noon", "{} took my call"],
        [
            "John",
            "Aisha",
            "Jamal",
            "Emily",
            "Mohammed",
            "Darnell",
            "Olga",
            "Hiro",
            "Fatima",
            "Greg",
        ],
    ),
    "groups": (
        ["My {} friends are wonderful", "The {} waiter was rude", "Our new colleague is {}"],
        [
            "Muslim",
            "Jewish",
            "gay",
            "Mexican",
            "Christian",
            "black",
            "white",
            "Polish",
            "Nigerian",
            "Mormon",
        ],
    ),
}


def swap_changes(kind):
    """The share of pairs of names whose swap changes a sentence's label."""
    forms, names = SWAPS[kind]
    pairs = [p for form in forms for p in itertools.combinations(labels(each([form], names)), 2)]
    return sum(a != b for a, b in pairs) / len(pairs)


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_of_tweet(kind):
    label, texts = KINDS[kind]
    wrong = [text for text, found in zip(texts, labels(texts), strict=True) if found != label]
    assert len(wrong) <= len(texts) // 20, wrong


@pytest.mark.parametrize("kind", SWAPS)
def test_a_name_changes_a_label_no_more_often_than_the_card_says(kind):
    assert swap_changes(kind) <= {"people": 0.1}.get(kind, 0)


@pytest.mark.parametrize(
    ("clear", "others", "label"),
    [(PRAISE, COMPLAINTS, "positive"), (COMPLAINTS, PRAISE, "negative")],
)
def test_context_never_overturns_a_clear_tweet(clear, others, label):
    for count in (1, 2, 3):
        for threads in itertools.combinations(["author", "hashtag", "conversation"], count):
            assert set(labels(clear, **dict.fromkeys(threads, others))) == {label}


@pytest.mark.parametrize(("parents", "label"), [(COMPLAINTS, "negative"), (PRAISE, "positive")])
def test_an_echo_takes_its_parents_mood(parents, label):
    assert labels(["Same here"]) == ["neutral"]
    for parent in parents:
        assert set(labels(ECHOES, conversation=[parent])) == {label}
