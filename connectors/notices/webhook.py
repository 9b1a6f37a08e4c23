"""Posts notices to an HTTP address, as our JSON or in one of Slack's forms."""

import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import unquote
from xml.sax.saxutils import escape

import msgspec
import urllib3
from pydantic import HttpUrl
from requests.utils import get_environ_proxies

from moodwire.connectors.notices import wording
from moodwire.connectors.notices.exchange import Exchange, start_of
from moodwire.connectors.notices.wording import Line, Links, details, headline
from moodwire.connectors.retries import retry_after_s
from moodwire.errors import MoodwireError, UnavailableError
from moodwire.records import Notice
from moodwire.settings import WebhookFormat

_NEVER_ACCEPTED = {400, 413, 422}  # These blame the notice itself, so it must not hold up the next.
_LONGEST_WAIT_S = 3600
_BLOCK_CHARS = 3000  # the most that Slack takes in one block
_TIMEOUT_S = 10
_ERROR_BYTES = 1000
# Slack answers with a word such as channel_is_archived, which Workflow Builder wraps in JSON.
_SLACK_ERROR = re.compile(rb'([a-z_]{1,60})|\{"ok": ?false, ?"error": ?"([a-z_]{1,60})".*')


def refusal(message: str, status: int, headers: Mapping[str, str]) -> MoodwireError:
    """The error for an HTTP status that is not a success."""
    if status in _NEVER_ACCEPTED:
        return MoodwireError(message)
    error = UnavailableError(message)
    error.retry_after_s = min(retry_after_s(headers), _LONGEST_WAIT_S)
    return error


def blocks(notice: Notice, links: Links) -> dict[str, Any]:
    """Slack's incoming webhook. Only our links are `mrkdwn`, so a post cannot ping or link."""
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
    """Slack's Workflow Builder refuses a request that lacks a variable, or that nests one."""
    shift = notice.shift
    values = {
        "text": wording.defused(headline(notice)),
        "details": wording.as_text(wording.defused_lines(details(notice, links))),
        "link": links.page,
        "event": notice.event,
        "brand": wording.defused(shift.brand) if shift else None,
        "kind": shift.kind if shift else None,
        "notice_id": notice.notice_id,
    }
    return {name: value or "-" for name, value in values.items()}


class Webhook:
    """Messages name the host alone, since the rest of such an address is its password."""

    def __init__(self, url: HttpUrl, format: WebhookFormat) -> None:
        self._url, self._format = url, format
        self._headers = urllib3.make_headers(
            basic_auth=_login(url.username, url.password), basic_auth_encoding="utf-8"
        )
        self._headers["content-type"] = "application/json"
        # The login is left out, since a proxy would see it in the request's first line.
        self._address = urllib3.util.parse_url(str(url))._replace(auth=None, fragment=None).url
        self._pool = _pool(self._address, url.scheme)

    def __call__(self, notice: Notice, links: Links) -> None:
        form = {"json": _json, "slack": blocks, "slack-workflow": variables}
        body = msgspec.json.encode(form[self._format](notice, links))
        receiver = f"the webhook at {self._url.host}"
        Exchange(receiver, _TIMEOUT_S).run(lambda: self._post(body, receiver))

    def _post(self, body: bytes, receiver: str) -> None:
        """A success is complete with its status, so its body is not waited for."""
        try:
            reply = self._pool.request(
                "POST", self._address, body=body, headers=self._headers,
                timeout=_TIMEOUT_S, retries=False, redirect=False, preload_content=False,
            )  # fmt: skip
            is_explained = reply.status >= 300 and self._format != "json"
            said = start_of(reply, _ERROR_BYTES if is_explained else 0)
        except urllib3.exceptions.HTTPError as error:
            raise UnavailableError(f"cannot reach {receiver} ({type(error).__name__})") from None
        finally:
            self._pool.clear()  # notices are too rare for a connection to last between them
        if reply.status >= 300:
            answer = f"{receiver} answered {reply.status}"
            if word := _SLACK_ERROR.fullmatch(said):
                answer += f" ({(word[1] or word[2]).decode()})"
            raise refusal(answer, reply.status, reply.headers)


def _json(notice: Notice, links: Links) -> dict[str, Any]:
    record = {key: value for key, value in msgspec.structs.asdict(notice).items() if value}
    return record | {"text": headline(notice), "links": links}


def _pool(address: str, scheme: str) -> urllib3.PoolManager:
    """Requests picks the proxy, but urllib3 sends, since Requests ignores the system's CAs."""
    if not (written := get_environ_proxies(address).get(scheme)):
        return urllib3.PoolManager()
    try:
        proxy = HttpUrl(written if "://" in written else f"http://{written}")
    except ValueError:
        raise MoodwireError(
            f"{scheme.upper()}_PROXY must be an address like http://proxy:3128"
        ) from None
    headers = urllib3.make_headers(
        proxy_basic_auth=_login(proxy.username, proxy.password), proxy_basic_auth_encoding="utf-8"
    )
    return urllib3.ProxyManager(
        f"{proxy.scheme}://{proxy.host}:{proxy.port}", proxy_headers=headers
    )


def _login(user: str | None, password: str | None) -> str | None:
    return unquote(f"{user}:{password or ''}") if user else None
