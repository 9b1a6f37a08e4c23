"""What the agents write for each other: batches of tweets, and windows."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import msgspec

from moodwire.errors import BadRecordError, check_format
from moodwire.kafka_topics import partition_of
from moodwire.records import Deletion, InContext, Window
from moodwire.streams.alerting.signals import Signal
from moodwire.streams.migrations import Format2Item, with_other_ids

# Each value is one byte, the format, and then MessagePack.
FORMAT = 4
_DEAD_LETTER_FORMAT = 1
MAX_RECORD_BYTES = 900_000  # A broker accepts a million bytes by default.
_DEAD_LETTER_CHARS = 100_000  # JSON may need six bytes for each character.
_windows = msgspec.msgpack.Decoder(Window)
_evicted = msgspec.msgpack.Decoder(dict[str, int])
_encode = msgspec.msgpack.Encoder().encode
_HEAD = bytes([FORMAT])


class Outgoing(NamedTuple):
    topic: str
    partition: int
    key: bytes | None
    value: bytes | None


def route(
    items: Iterable[tuple[int, str | None, object]], topic: str, partitions: int
) -> list[Outgoing]:
    """Pack the items, each given with its partition and key, into a record for each partition.

    An item without a key stays in its partition.
    """
    batches: dict[int, list[object]] = defaultdict(list)
    for partition, key, item in items:
        batches[partition if key is None else partition_of(key, partitions)].append(item)
    return [
        Outgoing(topic, partition, None, value)
        for partition, batch in batches.items()
        for value in _encode_batch(batch)
    ]


def _encode_batch(batch: Sequence[object]) -> Iterator[bytes]:
    value = encode(batch)
    if len(value) <= MAX_RECORD_BYTES or len(batch) == 1:
        yield value
    else:
        yield from _encode_batch(batch[: len(batch) // 2])
        yield from _encode_batch(batch[len(batch) // 2 :])


def encode(content: object) -> bytes:
    return _HEAD + _encode(content)


def decode_tweets(value: bytes) -> Sequence[InContext | BadRecordError]:
    if value[:1] == b"\2":
        return _batch(value, list[Format2Item], lambda item: [item.in_context()])
    if value[:1] == b"\3":
        return _batch(value, list[list[Any]], lambda item: [with_other_ids(item)])
    return _batch(value, list[InContext])


def decode_deletions(value: bytes) -> Sequence[Deletion | BadRecordError]:
    if value[:1] == b"\2":
        return _batch(value, list[Format2Item], Format2Item.deletions)
    return _batch(value, list[Deletion])


def decode_signals(value: bytes) -> Sequence[Signal | BadRecordError]:
    """Format 2's votes are not needed: an upgraded brand is counted again from the index."""
    return [] if value[:1] == b"\2" else _batch(value, list[Signal])


def decode_replies(value: bytes) -> Sequence[tuple[str, str] | BadRecordError]:
    """Each pair is a reply's id and its conversation's id."""
    return _batch(value, list[tuple[str, str]])


def _batch(
    value: bytes, kind: Any, convert: Callable[[Any], Iterable[Any]] | None = None
) -> Sequence[Any]:
    payload = _payload(value, "a record between the agents")
    try:
        batch: list[Any] = msgspec.msgpack.decode(payload, type=kind)
        return [new for old in batch for new in convert(old)] if convert else batch
    except (msgspec.MsgspecError, UnicodeError, RecursionError) as error:
        return [BadRecordError(f"not a batch that moodwire wrote ({error})")]


def decode_window(value: bytes) -> Window:
    return _windows.decode(_payload(value, "a window in the changelog"))


def decode_evicted(value: bytes) -> dict[str, int]:
    return _evicted.decode(_payload(value, "a list of ids in the changelog"))


def _payload(value: bytes, what: str) -> bytes:
    if value and value[0] < ord("\t"):  # A higher byte is text that was sent here by mistake.
        check_format(what, value[0], FORMAT)
    return value[1:]


def dead_letter(stage: str, reason: str, place: str, record: bytes) -> bytes:
    text = record.decode(errors="backslashreplace")
    letter = {
        "format": _DEAD_LETTER_FORMAT,
        "stage": stage,
        "reason": reason[:1000],
        "place": place,
        "record": text[:_DEAD_LETTER_CHARS],
        "truncated": len(text) > _DEAD_LETTER_CHARS,
    }
    return msgspec.json.encode(letter)
