"""What a notice says and where it leads, as plain text, Markdown or HTML."""

import html
import math
import re
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from urllib.parse import urlencode

from msgspec import Struct

from moodwire.periods import DAY_S
from moodwire.records import LABELS, Example, Notice, Shift, SourceState, Theme
from moodwire.sources import link_to
from moodwire.text.words import clipped

_SUBJECTS = {
    "negative": "the negative share",
    "positive": "the positive share",
    "volume": "the volume",
    "spreading": "the spread of one post",
}
_ENDINGS = {
    "recovered": "is back to normal",
    "silence": "can no longer be measured: the stream fell silent for a day",
    "new baseline": "has stayed up, and is the new baseline",
    "revised": "shows no shift after all, given later tweets, deletions or a change of brands",
    "removed": "is no longer watched",
    None: "is no longer reported",
}
_LATE_S = 15 * 60
_LEAST_MULTIPLE = 2  # of the usual volume, for a notice about a mood to name it
_MOST_EXAMPLES = 5
_HEADLINE_CHARS, _QUOTE_CHARS, _NAME_CHARS = 1000, 280, 80
_LOOK_ALIKES = str.maketrans("<>[]*`~|\\", "‹›［］∗ˋ∼∣∖")
_EMPHASIS = re.compile(r"(?<![^\W_])_|_(?![^\W_])")  # one inside a word is harmless


class PostLinks(Struct):
    id: str
    page: str | None
    original: str | None


class Links(Struct):
    page: str | None
    earliest: PostLinks | None
    most_copied: PostLinks | None
    examples: list[PostLinks]


def links_of(notice: Notice, public_url: str | None) -> Links:
    """Without a `public_url`, only the originals are linked."""
    shift, about = notice.shift, notice.shift or notice.matches
    examples = about.examples if about else []
    dates = {example.id: example.created_at for example in examples}
    home = f"{public_url.rstrip('/')}/" if public_url else None

    def post(id: str) -> PostLinks:
        posted_at = dates.get(id) or (shift.started_at if shift else None)
        return PostLinks(id, home and f"{home}?{urlencode({'tweet': id})}", link_to(id, posted_at))

    return Links(
        page=f"{home}?{_view(shift)}" if home and shift else home,
        earliest=post(shift.earliest_id) if shift and shift.earliest_id else None,
        most_copied=post(shift.most_copied_id) if shift and shift.most_copied_id else None,
        examples=[post(example.id) for example in examples],
    )


def _view(shift: Shift) -> str:
    view = {
        "brand": shift.brand,
        "label": shift.kind if shift.kind in LABELS else None,
        "start": math.floor(shift.started_at.timestamp()),
        "end": math.ceil(shift.ended_at.timestamp()) if shift.ended_at else None,
    }
    return urlencode({name: value for name, value in view.items() if value is not None})


class Line(Struct, frozen=True):
    """`text` may quote a stranger. The links, each a title and an address, are ours."""

    text: str
    links: tuple[tuple[str, str], ...] = ()


def headline(notice: Notice) -> str:
    """The notice in one line. It quotes no post, so it may go in a log or a mail's subject."""
    if notice.shift and notice.event == "ended":
        said = f"{notice.shift.brand}: {_ending(notice.shift)}"
    elif notice.shift:
        said = f"{notice.shift.brand}: {_rise(notice, notice.shift)}{_state(notice, notice.shift)}"
    elif notice.matches:
        posts = _counted(notice.matches.count, "post")
        said = f'The watch rule "{notice.matches.rule}" matched {posts}'
    elif notice.source:
        said = _source(notice, notice.source)
    elif notice.report:
        said = notice.report.title
    else:
        said = "This is a test notice from moodwire"
    return clipped(said, _HEADLINE_CHARS)


def details(notice: Notice, links: Links) -> list[Line]:
    """What follows the headline. The least needed lines come last, so they can be cut."""
    shift, about = notice.shift, notice.shift or notice.matches
    quoted = zip(about.examples if about else [], links.examples, strict=True)
    quotes = {example.id: Line(_quote(example), _titled(post)) for example, post in quoted}
    lines, spreading = [], shift and _spreading_post(shift)
    if shift and shift.summary and shift.examples:
        lead = shift.examples[0]  # The summary ends with its words.
        summary = f"{clipped(shift.summary, _HEADLINE_CHARS)} {_byline(lead)}"
        lines.append(Line(summary, quotes.pop(lead.id).links))
    if spreading and spreading.id in quotes:
        lines.append(quotes.pop(spreading.id))
    if shift and shift.themes and not spreading:
        lines.append(Line(f"Themes: {', '.join(map(_theme, shift.themes))}"))
    lines += map(Line, _facts(notice))
    if links.page:
        lines.append(Line("", (("See the incident" if shift else "Open the page", links.page),)))
    if notice.event == "ended":
        return lines
    if shift and (risen := _risen(shift)):
        lines.append(Line(f"What rose: {', '.join(risen)}"))
    most_copied = None if spreading else links.most_copied
    for title, post in (("The earliest post:", links.earliest), ("The most copied:", most_copied)):
        if post and _titled(post):
            lines.append(Line(title, _titled(post)))
    return lines + list(quotes.values())[:_MOST_EXAMPLES]


def defused(text: str) -> str:
    r"""Text that no chat service reads as a mention, a titled link or formatting.

    Each has its own escapes, and some have none, so the marks are swapped for look-alikes.

    >>> defused("<b>[a](b) _ann_b_ @all")
    '‹b›［a］(b) ＿ann_b＿ @\u200ball'
    """
    return _EMPHASIS.sub("＿", text.translate(_LOOK_ALIKES)).replace("@", "@\u200b")


def defused_lines(lines: Sequence[Line]) -> list[Line]:
    return [Line(defused(line.text), line.links) for line in lines]


def as_text(lines: Sequence[Line]) -> str:
    rows = ([line.text, *(f"{title}: {url}" for title, url in line.links)] for line in lines)
    return "\n".join(part for row in rows for part in row if part)


def as_markdown(lines: Sequence[Line]) -> str:
    """The lines must be defused."""
    rows = ([line.text, *(f"[{title}]({url})" for title, url in line.links)] for line in lines)
    return "\n\n".join(" ".join(row).strip() for row in rows)


def as_html(lines: Sequence[Line]) -> str:
    def row(line: Line) -> str:
        links = (f'<a href="{html.escape(url)}">{title}</a>' for title, url in line.links)
        return " ".join([html.escape(line.text, quote=False), *links]).strip()

    return "<br>\n".join(map(row, lines))


def _rise(notice: Notice, shift: Shift) -> str:
    authors = f", with {_counted(shift.authors, 'author')}" if shift.authors else ""
    if post := _spreading_post(shift):
        mood = f"{post.label} " if post.label else ""
        return f"one {mood}post is spreading, with {_counted(post.copies, 'copy', 'copies')}"
    if shift.kind == "spreading":
        return f"one post is spreading{authors}"
    level = shift.current if notice.event == "detected" or shift.latest is None else shift.latest
    if notice.event == "worsened":
        level = max(level, shift.current)
    before, now, unit = _levels(shift, level)
    if shift.kind in LABELS and shift.multiple and shift.multiple >= _LEAST_MULTIPLE:
        unit += f", at {shift.multiple:,.0f} times the usual volume"
    if notice.event == "updated":
        return f"{_SUBJECTS[shift.kind]}, which was {before}, is now {now}{unit}{authors}"
    return f"{_SUBJECTS[shift.kind]} rose from {before} to {now}{unit}{authors}"


def _state(notice: Notice, shift: Shift) -> str:
    states = []
    if notice.event == "worsened":
        stronger = "stronger" if shift.kind in ("positive", "volume") else "worse"
        states.append(f"{stronger} than last reported")
    if notice.event == "updated":
        open_s = ((shift.updated_at or shift.detected_at) - shift.started_at).total_seconds()
        states.append(f"still going on, day {open_s // DAY_S + 1:.0f}")
    if shift.ended_at:
        states.append("now the new baseline" if shift.ending == "new baseline" else "already over")
    return f" ({', '.join(states)})" if states else ""


def _ending(shift: Shift) -> str:
    return f"{_SUBJECTS[shift.kind]} {_ENDINGS[shift.ending]}"


def _source(notice: Notice, state: SourceState) -> str:
    name = f"The source {state.source}" if state.source else "The stream"
    span = _duration(state.seconds)
    if notice.event == "delayed":
        return f"{name} is always about {span} behind; if its time zone is wrong, give --timezone"
    if notice.event == "capped":
        return f"{name} has reached its daily cap, and is closed for the next {span}"
    if notice.event == "resumed":
        return f"{name} has resumed, after a silence of {span}"
    return f"{name} has been silent for {span}"


def _facts(notice: Notice) -> Iterator[str]:
    if notice.shift:
        yield from _shift_facts(notice, notice.shift)
    elif notice.report:
        yield from (clipped(line, _HEADLINE_CHARS) for line in notice.report.lines)
    elif notice.event == "silent":
        yield "No shift can be found in it until tweets come again. Check the feed and the log."
    elif notice.event == "resumed":
        yield "Its tweets are being watched again."
    elif notice.event == "delayed":
        yield (
            "Its tweets are hours old when they arrive. Times without a zone are read as UTC, "
            "unless --timezone names another, such as America/New_York."
        )
    elif notice.event == "capped":
        yield "Its posts until midnight UTC will be missed. To take more, raise x_daily_posts."
    elif notice.event == "test":
        yield "This route works. Nothing has happened to any brand."


def _shift_facts(notice: Notice, shift: Shift) -> Iterator[str]:
    start = shift.started_at
    if shift.ended_at:
        span = _duration((shift.ended_at - start).total_seconds())
        yield f"From {_time(start)} to {_time(shift.ended_at)} ({span})."
        if notice.event != "ended":
            yield f"By now {_ending(shift)}."
    elif shift.turned_at:
        yield f"Since {_time(start)}, and {shift.kind} since {_time(shift.turned_at)}."
    else:
        yield f"Since {_time(start)}."
    late_s = (shift.announced_at - shift.detected_at).total_seconds() if shift.announced_at else 0
    if notice.event == "detected" and late_s >= _LATE_S:
        shown = _time(shift.detected_at)
        yield f"We learnt of it {_duration(late_s)} late: the tweets showed it by {shown}."

    mood = f"{shift.kind} " if shift.kind in LABELS else ""
    peak = shift.peak or 0
    if shift.ended_at or shift.kind == "spreading" or peak > 1.1 * shift.current:
        usual, level, unit = _levels(shift, max(peak, shift.current))
        what = "Peak" if peak else "Level"
        yield f"{what}: {level}{unit or ' ' + shift.kind}, against {usual} before."
    if shift.ended_at and shift.posts:
        yield f"Total: {_counted(shift.posts, 'post')}."
    elif shift.reach:
        yield f"{_counted(shift.reach, f'{mood}post')}, with reposts and copies."


def _levels(shift: Shift, level: float) -> tuple[str, str, str]:
    """The baseline, the level, and their unit. A thin brand's rates would round to nothing."""
    if shift.kind in LABELS:
        return f"{shift.baseline:.0%}", f"{level:.0%}", ""
    units = {1: "a minute", 60: "an hour", 1440: "a day"}
    minutes = next((length for length in units if level * length >= 1), max(units))
    return (
        f"{shift.baseline * minutes:,.1f}",
        f"{level * minutes:,.1f}",
        f" tweets {units[minutes]}",
    )


def _spreading_post(shift: Shift) -> Example | None:
    if shift.kind != "spreading":
        return None
    return next((post for post in shift.examples if post.id == shift.most_copied_id), None)


def _theme(theme: Theme) -> str:
    return f"{clipped(theme.name, _NAME_CHARS)} ({_counted(theme.count, 'post')})"


def _risen(shift: Shift) -> list[str]:
    drivers = shift.drivers
    risen = [d.term for d in drivers.words] + [f"#{d.term}" for d in drivers.hashtags]
    risen += [f"the thread of {d.term}" for d in drivers.conversations]
    return [clipped(term, _NAME_CHARS + 20) for term in risen]


def _quote(example: Example) -> str:
    """It starts with a quotation mark, so the tweet cannot pass for a line of ours."""
    return f"“{clipped(example.text, _QUOTE_CHARS)}” {_byline(example)}"


def _byline(example: Example) -> str:
    author = clipped(example.author or "someone", _NAME_CHARS)
    copies = f", {example.copies:,} copies" if example.copies > 1 else ""
    return f"– {author}{copies}"


def _titled(post: PostLinks) -> tuple[tuple[str, str], ...]:
    both = (("On the page", post.page), ("Original", post.original))
    return tuple((title, address) for title, address in both if address)


def _time(time: datetime) -> str:
    return f"{time.astimezone(UTC):%Y-%m-%d %H:%M} UTC"


def _duration(seconds: float) -> str:
    """The two largest units.

    >>> _duration(20), _duration(3 * 3600 + 600), _duration(26 * 3600 + 60)
    ('1 minute', '3 hours 10 minutes', '1 day 2 hours')
    """
    hours, minutes = divmod(max(1, round(seconds / 60)), 60)
    days, hours = divmod(hours, 24)
    parts = [(days, "day"), (hours, "hour"), (0 if days else minutes, "minute")]
    return " ".join(_counted(count, unit) for count, unit in parts if count)


def _counted(count: int, one: str, many: str = "") -> str:
    return f"{count:,} {one if count == 1 else many or one + 's'}"
