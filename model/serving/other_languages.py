"""To be removed once its importers have moved to moodwire.ports and the labeler."""

from types import SimpleNamespace
from typing import Any

from moodwire.ports import Languages as Languages
from moodwire.records import Verdict


def OtherLanguages(scorers: dict[str, Any]) -> dict[str, list[Any]]:
    def adapted(old: Any) -> Any:
        def begin(batch: Any, find: Any) -> Any:
            return lambda: list(map(Verdict, old.score([item.tweet.text for item in batch])))

        return SimpleNamespace(name=old.name, version=old.version, slow=True, begin=begin)

    return {code: [adapted(scorer)] for code, scorer in scorers.items()}
