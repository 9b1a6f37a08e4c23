"""Feeds the tweets topic with records, some of which must be refused."""

import json
import time

from kafka import KafkaProducer

from moodwire.kafka_topics import partition_of

CANARY = "words that belong in no log"
BAD = {
    b"\xff\xfe" + CANARY.encode(): "not valid JSON",
    b'{"text": "%s' % CANARY.encode(): "not valid JSON",
    b"[" * 200_000: "not valid JSON",
    b'{"text": "x", "author": %s}' % (b"[" * 500 + b"]" * 500): "author",
    b'{"text": "%s"}' % (CANARY.encode() * 36_000): "characters",
    b'{"id": "7"}': "has no text",
    None: "not valid JSON",
}


class Feed:
    """Keys by author, as `produce` does, and knows what the broker has accepted."""

    def __init__(self, cluster, partitions):
        self._topic, self.partitions = f"{cluster.prefix}-tweets", partitions
        self._producer = KafkaProducer(
            bootstrap_servers=cluster.brokers,
            linger_ms=20,
            batch_size=2**18,
            delivery_timeout_ms=900_000,
            max_block_ms=900_000,
            metadata_max_age_ms=1000,
        )
        self.tweets, self.bad, self.sent_s = [], {}, {}

    def close(self):
        self._producer.close(timeout=1)

    def send(self, tweets, over_s=0.0):
        start_s, sent = time.monotonic(), []
        for n, tweet in enumerate(tweets):
            if (early_s := start_s + over_s * n / len(tweets) - time.monotonic()) > 0.01:
                time.sleep(early_s)
            key = tweet.get("author") or tweet["id"]
            self.sent_s[tweet["id"]] = time.time()
            sent.append(self._send(json.dumps(tweet).encode(), key))
        for delivery in sent:
            delivery.get()
        self.tweets += tweets

    def send_bad(self, value):
        at = self._send(value, str(len(self.bad))).get()
        self.bad[f"{at.topic} partition {at.partition} offset {at.offset}"] = BAD[value]

    def _send(self, value, key):
        partition = partition_of(key, self.partitions)
        return self._producer.send(self._topic, value, key.encode(), partition=partition)


def just_posted(tweets, now):
    """The tweets in their order, dated over the half hour before `now`."""
    return [t | {"created_at": now - 1800 * (1 - n / len(tweets))} for n, t in enumerate(tweets)]
