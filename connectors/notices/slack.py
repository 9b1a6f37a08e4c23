"""The two forms that Slack's addresses take."""

from typing import Any
from xml.sax.saxutils import escape

from moodwire.connectors.notices import markup
from moodwire.connectors.notices.links import Links
from moodwire.connectors.notices.wording import Line, details, headline
from moodwire.records import Notice

_BLOCK_CHARS = 3000


def blocks(notice: Notice, links: Links) -> dict[str, Any]:
    """For an incoming webhook. Only our links are `mrkdwn`, so a tweet cannot ping or link."""
    title = headline(notice)
    shown: list[dict[str, Any]] = []
    for line in [Line(title), *details(notice, links)]:
        if line.text:
            text = {"type": "plain_text", "text": escape(line.text)[:_BLOCK_CHARS]}
            shown.append({"type": "section", "text": text})
        linked = " · ".join(f"<{escape(url)}|{name}>" for name, url in line.links)
        if 0 < len(linked) <= _BLOCK_CHARS:
            element = {"type": "mrkdwn", "text": linked, "verbatim": True}
            shown.append({"type": "context", "elements": [element]})
    return {"text": escape(title), "blocks": shown, "unfurl_links": False, "unfurl_media": False}


def variables(notice: Notice, links: Links) -> dict[str, str]:
    """For Workflow Builder, which refuses a request that lacks a variable, or nests one."""
    shift = notice.shift
    values = {
        "text": markup.defused(headline(notice)),
        "details": markup.as_text(markup.defused_lines(details(notice, links))),
        "link": links.page,
        "event": notice.event,
        "brand": markup.defused(shift.brand) if shift else None,
        "kind": shift.kind if shift else None,
        "notice_id": notice.notice_id,
    }
    return {name: value or "-" for name, value in values.items()}
