"""Which column, or which key of a flat JSON object, holds which field."""

import functools
import re
import shlex
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from moodwire.errors import MoodwireError

# Each field's usual names, best first, without case, blanks or punctuation.
_NAMES = {
    "text": "fulltext text tweettext rawcontent tweet posttext content hitsentence message body "
    "comment snippet",
    "id": "idstr tweetid postid statusid id",
    "url": "url link tweeturl permalink",
    "author": "authorusername screenname userscreenname author username handle influencer user",
    "author_id": "authorid userid twitterid",
    "created_at": "createdat tweetcreated timestamputc timestamp datetime created publishedat date "
    "time",
    "date": "date",
    "time": "time",
    "timezone": "timezone",
    "reply_to_id": "replytoid inreplytoid inreplytostatusidstr inreplytostatusid inreplytotweetid "
    "referencedtweetsrepliedtoid totweetid parentid",
    "conversation_id": "conversationid threadid",
    "lang": "lang language",
    "repost": "repost isretweet retweet",
    "repost_of": "repostof referencedtweetsretweetedid retweetedid retweetid retweetedtweet",
    "edits": "edits",
    "edit_id": "editid",
    "edited_at": "editedat",
    "alias": "moodwirealias",
    "source": "source",
    "edit_history": "edithistorytweetids",
    "action": "action",
    "label": "label sentiment polarity airlinesentiment",
    "split": "split",
}
# These may as well hold a brand or a campaign, and one "author" would have a single vote an hour.
_PERHAPS_AUTHOR = {"name", "displayname", "authorname", "account", "from", "sender", "postedby"}
_NOT_A_NAME = re.compile(r"[\W_]+")


@dataclass(frozen=True)
class Columns:
    chosen: tuple[tuple[str, str], ...] = ()  # field and heading, from --column
    tell: Callable[[str], None] = lambda _: None

    @classmethod
    def parse(cls, options: list[str], tell: Callable[[str], None]) -> "Columns":
        pairs = [option.partition("=") for option in options]
        for field, _, heading in pairs:
            if field.lower() not in _NAMES or not heading:
                raise MoodwireError(
                    f"cannot read --column {field}={heading}; write it like text=Body. The fields "
                    "are text, id, author, created_at, reply_to_id, conversation_id, lang and label"
                )
        return cls(tuple((field.lower(), heading) for field, _, heading in pairs), tell)

    def find(self, headings: tuple[str, ...]) -> Mapping[str, int]:
        return _find(headings, self.chosen)

    def check(self, headings: Sequence[str], places: Mapping[str, int]) -> None:
        for field, heading in self.chosen:
            if field not in places:
                raise MoodwireError(f"there is no column {heading!r}, which --column names")
        if not places.keys() & {"author", "author_id"}:
            for heading in (h for h in headings if _plain(h) in _PERHAPS_AUTHOR):
                option = shlex.quote(f"author={heading}")
                self.tell(
                    f"No column is read as the author. If {heading} is, give --column {option}"
                )


@functools.lru_cache(256)
def _find(headings: tuple[str, ...], chosen: tuple[tuple[str, str], ...]) -> Mapping[str, int]:
    plain = [_plain(heading) for heading in headings]
    wanted = {field: [_plain(heading)] for field, heading in chosen}
    places: dict[str, int] = {}
    for field in dict.fromkeys([*wanted, *_NAMES]):
        names = wanted.get(field) or _NAMES[field].split()
        free = (n for name in names for n, heading in enumerate(plain) if heading == name)
        place = next((n for n in free if n not in places.values()), None)
        if place is not None:
            places[field] = place
    return places


def _plain(heading: str) -> str:
    return _NOT_A_NAME.sub("", heading).lower() or heading
