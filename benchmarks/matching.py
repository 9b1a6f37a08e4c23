"""What matching many brands costs, and how many English tweets the language check loses."""

import time
from collections import Counter

from benchmarks.common import arguments, labelled, table
from moodwire.model.language import foreign_language
from moodwire.queries import terms
from moodwire.streams.brands import Brands


def main():
    tweets = labelled(arguments(__doc__).data, "tweeteval")
    texts = [tweet.item.tweet.text for tweet in tweets]
    # Words about as common as brands are: each is in one tweet of 500 or so.
    words = [
        word for word, _ in Counter(t for text in texts for t in terms(text)).most_common(2000)
    ]
    words = [word for word in words if word.isalpha()][1000:]
    seconds = {}
    for count in (2, 200):
        brands = Brands(
            {
                a: f'({a} OR "{b} {c}") NOT {c}'
                for a, b, c in zip(words[:count], words[200:], words[400:], strict=False)
            }
        )
        start = time.process_time()
        for text in texts:
            brands.named_in(text)
        seconds[count] = time.process_time() - start
    test = [tweet.item.tweet.text for tweet in tweets if tweet.split == "test"]
    lost = sum(bool(foreign_language(text, None)) for text in test)
    rows = [
        *([f"Microseconds a tweet, {n} brands", 1e6 * s / len(texts)] for n, s in seconds.items()),
        ["TweetEval test tweets taken for another language", f"{lost} of {len(test):,}"],
    ]
    table(["Measure", "Result"], rows)


if __name__ == "__main__":
    main()
