"""Sends shifts to a webhook, as plain JSON or in Slack's form."""

import re
from typing import Any, Literal
from urllib.parse import unquote
from xml.sax.saxutils import escape

import msgspec
import urllib3

from moodwire.errors import MoodwireError, UnavailableError
from moodwire.ports import Notify
from moodwire.records import Shift
from moodwire.settings import Settings

_WHAT = {"negative": "negative share", "positive": "positive share", "volume": "volume"}
_ENDINGS = {
    "recovered": "is back to normal",
    "silence": "can no longer be measured: the stream fell silent",
    "new baseline": "has stayed up for a day, and is the new baseline",
    "removed": "is no longer watched",
}
_NEVER_ACCEPTED = {400, 413, 422}  # the fault is in this notice, so it must not hold up the next
_SLACK_BLOCK_CHARS = 3000
_SLACK_ERROR = re.compile(rb"[a-z_]{1,60}")  # such as channel_is_archived


def open_webhook(settings: Settings) -> Notify | None:
    if not settings.webhook_url:
        return None
    url = settings.webhook_url.get_secret_value()
    slack = settings.webhook_format == "slack" or (
        not settings.webhook_format and url.host == "hooks.slack.com"
    )
    login = unquote(f"{url.username}:{url.password or ''}") if url.username else None
    headers = urllib3.make_headers(basic_auth=login, basic_auth_encoding="utf-8")
    headers["content-type"] = "application/json"

    def notify(event: Literal["detected", "ended"], shift: Shift) -> None:
        """Messages name the host alone, since the rest of such a URL is its password."""
        body = _for_slack(event, shift) if slack else {
            "event": event, "text": headline(event, shift), "shift": shift
        }  # fmt: skip
        try:
            reply = urllib3.request(
                "POST", str(url), body=msgspec.json.encode(body), headers=headers,
                timeout=10, retries=False, redirect=False,
            )  # fmt: skip
        except urllib3.exceptions.HTTPError as error:
            kind = type(error).__name__
            raise UnavailableError(f"cannot reach the webhook at {url.host} ({kind})") from None
        answer = f"the webhook at {url.host} answered {reply.status}"
        if slack and _SLACK_ERROR.fullmatch(reply.data):
            answer += f" ({reply.data.decode()})"
        if reply.status in _NEVER_ACCEPTED:
            raise MoodwireError(answer)
        if reply.status >= 300:
            failure, asked = UnavailableError(answer), reply.headers.get("retry-after", "")
            failure.retry_after_s = min(int(asked), 3600) if asked.isdecimal() else 0
            raise failure

    return notify


def headline(event: Literal["detected", "ended"], shift: Shift) -> str:
    subject = f"{shift.brand}: the {_WHAT[shift.kind]}"
    if event == "ended" and shift.ending:
        return f"{subject} {_ENDINGS[shift.ending]}"
    change = f"{shift.baseline:.0%} to {shift.current:.0%}"
    if shift.kind == "volume":
        change = f"{shift.baseline:,.1f} to {shift.current:,.1f} tweets a minute"
    return f"{subject} rose from {change}, with {shift.authors:,} authors"


def _for_slack(event: Literal["detected", "ended"], shift: Shift) -> dict[str, Any]:
    """Plain-text blocks, escaped, so that a tweet can neither ping a channel nor plant a link."""
    drivers = shift.drivers
    risen = [d.term for d in drivers.words] + [f"#{d.term}" for d in drivers.hashtags]
    risen += [f"the thread of {d.term}" for d in drivers.conversations]
    lines = [headline(event, shift), f"Since {shift.started_at:%Y-%m-%d %H:%M} UTC"]
    if event == "detected":
        lines += [f"What rose: {', '.join(risen)}"] if risen else []
        lines += [f"{example.author or 'someone'}: {example.text}" for example in shift.examples]
    texts = ({"type": "plain_text", "text": escape(line)[:_SLACK_BLOCK_CHARS]} for line in lines)
    return {
        "text": escape(lines[0]),
        "blocks": [{"type": "section", "text": text} for text in texts],
        "unfurl_links": False,
    }
