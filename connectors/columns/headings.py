"""What a heading says of its column: a usual name, or words that point to a field."""

import functools
import re
from collections.abc import Mapping, Sequence

# Each field's usual names, best first, without case, blanks or punctuation. A column under one of
# these needs no guess. Derived ids rest on these names and on the words below, so a new way to
# find a text, an id, an author or a time belongs in review.py.
USUAL = {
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
    "original_author_id": "originalauthorid",
    "original_at": "originalat",
    "quote_of": "quoteof referencedtweetsquotedid quotedstatusidstr quotedstatusid quotedtweetid "
    "quotedid",
    "quoted": "moodwirequoted",
    "link_card": "linkcard",
    "edits": "edits",
    "edit_id": "editid",
    "edited_at": "editedat",
    "alias": "moodwirealias",
    "other_ids": "moodwireotherids",
    "other_texts": "moodwireothertexts",
    "source": "source",
    "source_file": "sourcefile",
    "edit_history": "edithistorytweetids",
    "action": "action",
    "label": "label sentiment polarity airlinesentiment",
    "split": "split",
}
_SENSES = {
    "post": "tweet post status message msg toot skeet item mention review note record doc document",
    "text": "text txt content contents body caption selftext texto texte testo tekst inhalt "
    "contenido contenu mensaje nachricht",
    "id": "id uri urn did pk",
    "link": "url link permalink href",
    "person": "user author account owner poster creator sender influencer actor profile channel "
    "from by member person reviewer autor auteur autore usuario utilisateur utente benutzer nutzer",
    "handle": "username screenname handle acct login nick nickname shortname",
    "name": "name displayname fullname nombre nom",
    "time": "date time timestamp datetime ts dt at on when epoch unix day fecha datum zeit "
    "hour hora heure uhrzeit",
    "made": "created create creation published publish publication pub posted sent tweeted written "
    "taken",
    "kept": "collected collection indexed scraped crawled fetched updated update modified edited "
    "edit exported export added retrieved inserted ingested joined join since deleted until "
    "expires imported captured processed last downloaded saved received",
    "utc": "utc gmt",
    "local": "local",
    "zone": "timezone tz zone offset",
    "parent": "replied replying parent",
    "to": "to",
    "reply": "reply response",
    "thread": "conversation thread root",
    "repost": "retweet retweeted repost reposted rt reblog share",
    "other": "quote quoted mentioned mentions media place geo card embed pinned image photo video "
    "avatar attachments entities urls links original query search rule project location "
    "description bio list",
    "count": "count num number total n nb",
    "followers": "followers follower subscribers",
    "likes": "likes like favorites favorite favourites favourite favs faves digg",
    "reposts": "retweets reposts reblogs shares rts",
    "replies": "replies comments",
    "comment": "comment",
    "lang": "lang language",
    "filler": "in is of str full raw rest twitter x bluesky bsky public metrics the code "
    "legacy data",
}
_SENSE_OF = {word: sense for sense, words in _SENSES.items() for word in words.split()}
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\dA-Z_]+")
_SPLIT_NAME = re.compile(r"(?i)(screen|short|nick)[ _-]?name")
_NOT_A_NAME = re.compile(r"[\W_]+")
_LONGEST = 200

# A column about another post is headed like the post's own, with a word of one of these senses.
ELSEWHERE = {"parent", "reply", "thread", "repost", "other"}
_COUNTS = {"count", "followers", "likes", "reposts", "replies"}
WHO = {"person", "handle"}
_NO_POST = WHO | _COUNTS | {"name", "time", "made", "kept"}
_NO_NAME = ELSEWHERE | _COUNTS | {"time", "kept", "zone", "utc", "local", "lang", "text"}
_Rule = tuple[set[str], ...]
# A field's rules, best first. To meet one, a heading needs a sense from each of its sets but the
# last, and no sense from the last.
_RULES: dict[str, list[_Rule]] = {
    "text": [({"text"}, ELSEWHERE | _NO_POST | {"id", "link", "lang"})],
    "id": [({"id"}, ELSEWHERE | _NO_POST | {"unknown"})],
    "url": [({"link"}, ELSEWHERE | _NO_POST)],
    "author": [
        ({"handle"}, _NO_NAME),
        ({"person"}, _NO_NAME | {"id", "link", "unknown"}),
        ({"person"}, {"name"}, _NO_NAME | {"id", "link"}),
    ],
    "author_id": [({"person"}, {"id"}, ELSEWHERE | _COUNTS | {"time", "kept", "post"})],
    "created_at": [
        ({"made"}, {"utc"}, ELSEWHERE | WHO | {"kept", "id"}),
        ({"made"}, ELSEWHERE | WHO | {"kept", "id", "local"}),
        ({"time", "utc"}, ELSEWHERE | WHO | _COUNTS | {"kept", "id", "local", "unknown"}),
        ({"time", "made"}, ELSEWHERE | WHO | _COUNTS | {"kept", "id"}),
    ],
    "time": [({"time"}, ELSEWHERE | WHO | {"kept"})],
    "timezone": [({"zone"}, ELSEWHERE | WHO | {"kept"})],
    "reply_to_id": [({"parent"}, _NO_POST | {"thread", "repost", "other", "text"})],
    "conversation_id": [({"thread"}, {"id", "link"}, _NO_POST | {"repost", "other"})],
    "repost_of": [({"repost"}, _NO_POST | {"parent", "thread", "other"})],
    "lang": [({"lang"}, ELSEWHERE | WHO | {"unknown"})],
    "followers": [({"followers"}, ELSEWHERE)],
    "likes": [({"likes"}, ELSEWHERE | WHO)],
    "reposts": [
        ({"reposts"}, ELSEWHERE | WHO),
        ({"repost"}, {"count"}, WHO | {"reply", "other", "followers", "likes", "replies", "id"}),
    ],
    "replies": [
        ({"replies"}, ELSEWHERE | WHO),
        ({"reply", "comment"}, {"count"}, WHO | {"repost", "other", "followers", "likes", "id"}),
    ],
}
FIELDS = tuple(dict.fromkeys([*USUAL, *_RULES, "title", "lead"]))


def plain(heading: str) -> str:
    return _NOT_A_NAME.sub("", heading).lower() or heading


@functools.lru_cache(4096)
def senses(heading: str) -> frozenset[str]:
    """The meanings of a heading's words, also where they are run together.

    >>> sorted(senses("inreplytouserid")), sorted(senses("Posted (UTC)"))
    (['filler', 'id', 'parent', 'person', 'reply'], ['made', 'utc'])
    """
    words = _WORD.findall(
        _SPLIT_NAME.sub(lambda name: f" {name[1].lower()}name ", heading[:_LONGEST])
    )
    parts = (part for word in words for part in _parts(word.lower()) or [word])
    found = {_SENSE_OF.get(part, "unknown") for part in parts}
    if "to" in found and ("reply" in found or "unknown" not in found):  # not in "click to view"
        found = {"reply" if sense == "replies" else sense for sense in found} | {"parent"}
    return frozenset(found - {"to"})


@functools.lru_cache(4096)
def _parts(word: str) -> tuple[str, ...]:
    """The known words that a word is made of, or none if it cannot be split into them."""
    if word in _SENSE_OF:
        return (word,)
    for end in range(min(len(word) - 2, 12), 1, -1):
        if word[:end] in _SENSE_OF and (rest := _parts(word[end:])):
            return (word[:end], *rest)
    return ()


def rank(field: str, heading: str) -> int | None:
    """How well a heading's words suit a field, from 0 for the best. None if they do not."""
    found = senses(heading)
    for n, (*needed, barred) in enumerate(_RULES.get(field, ())):
        if all(some & found for some in needed) and not barred & found:
            return n
    return None


def usual_places(headings: Sequence[str], chosen: Mapping[str, int | None]) -> dict[str, int]:
    """The place of each field that was chosen, or has a usual name."""
    names = [plain(heading) for heading in headings]
    places = {field: place for field, place in chosen.items() if place is not None}
    for field in (field for field in USUAL if field not in chosen):
        named = (n for name in USUAL[field].split() for n, its in enumerate(names) if its == name)
        if (place := next((n for n in named if n not in places.values()), None)) is not None:
            places[field] = place
    return places
