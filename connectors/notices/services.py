"""Sends notices through Apprise: e-mail, Teams, Discord, PagerDuty and the rest."""

import functools
import hashlib
import itertools
import logging
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import parse_qs, urlsplit

from apprise import Apprise, AppriseAsset, NotifyFormat, NotifyType, OverflowMode
from apprise.attachment.memory import AttachMemory
from apprise.logger import NotifyLogEntry
from apprise.plugins import url_to_dict

from moodwire.connectors.notices import wording
from moodwire.connectors.notices.exchange import Exchange
from moodwire.connectors.notices.webhook import refusal
from moodwire.connectors.notices.wording import Line, Links, details, headline
from moodwire.errors import MoodwireError, UnavailableError
from moodwire.records import Notice

_TIMEOUT_S = 30
_FORMS = {
    NotifyFormat.TEXT: wording.as_text,
    NotifyFormat.MARKDOWN: wording.as_markdown,
    NotifyFormat.HTML: wording.as_html,
}
# What the paging services' plugins call the key that ties one page's events together.
_KEY_NAMES = ("dedup", "alias", "entity_id", "external_id", "thirdparty")
# Apprise gives a mail server's answers only in its log. The server may refuse all the addresses of
# a message, or take the message without some of them.
_ALL_REFUSED = re.compile(r"""(?:^Socket Exception: \{|\), )['"](\S+@\S+)['"]: \(([45]\d\d), """)
_ONE_REFUSED = re.compile(r"SMTP recipient (\S+) was refused: ([45]\d\d) ")
_SMTP_STATUS = re.compile(r"Socket Exception: (?:\{.*?: )?\(([45]\d\d), ")
_MAIL_NEVER_ACCEPTED = {552, 554}  # too large, or refused for its content
# Later notices wait meanwhile, so a recipient that is refused for now gets only this many tries.
_MOST_PARTIAL_TRIES = 4
# Teams takes 28 kB, and Apprise only 1,000 characters. This leaves room for JSON's escapes.
_TEAMS_CHARS = 6000
# These are the forms in which the services show their addresses. Apprise knows few or none of them.
_DISCORD = re.compile(
    r"(?i)https://(?:\w+\.)?discord(?:app)?\.com/api(?:/v\d+)?/webhooks/(\d+/[\w-]+)(?:/slack)?/?(?=\?|$)"
)
_PAGERDUTY = re.compile(
    r"(?i)https://events(\.eu)?\.pagerduty\.com/(?:(?:integration|x-ere)/(\w+))?"
)

# That log quotes addresses, passwords and tweets, so it goes nowhere else.
_log = logging.getLogger("apprise")
_log.propagate = False
_log.setLevel(logging.DEBUG)


def knows(url: str) -> bool:
    """Whether it is a service's own https address, such as a Discord webhook's."""
    return _parsed(url) is not None


@dataclass
class _Progress:
    """How far one notice has come with a route's recipients, over all its tries."""

    notice_id: str
    reached: set[str] = field(default_factory=set)
    partial_tries: int = 0


class AppriseSender:
    """Messages name the service alone. One thread at a time may send."""

    def __init__(self, url: str) -> None:
        given = _parsed(url)
        # With a timeout of its own, Apprise would send in a thread that the exit waits for.
        asset = AppriseAsset(
            app_id="moodwire", app_desc="moodwire", app_url="", image_url_mask="",
            image_url_logo="", http_redirects=False, service_timeout=0,
        )  # fmt: skip
        plugin: Any = given and Apprise.instantiate({"overflow": "truncate"} | given, asset)
        if not given or plugin is None:
            raise MoodwireError(
                "Apprise cannot use its url; check the scheme and the tokens against "
                "https://appriseit.com/services/, and percent-encode special characters"
            )
        if not plugin.verify_certificate:
            raise MoodwireError("certificates are always verified; remove verify= from its url")
        self._is_mail = plugin.service_name == "E-Mail"
        if self._is_mail:
            if not plugin.targets:
                raise MoodwireError("its url has no valid recipient; add ?to=name@example.com")
            plugin.overflow_mode = OverflowMode.UPSTREAM  # Otherwise a report would be cut short.
        self._is_pagerduty = plugin.service_name == "Pager Duty"
        if self._is_pagerduty:
            plugin.source = given.get("source") or "moodwire"
            self._given_link, self._given_details = plugin.click, plugin.details
        if given["schema"] in ("workflow", "workflows"):
            plugin.body_maxlen = _TEAMS_CHARS
            plugin.gen_payload = functools.partial(_wrapped_card, plugin.gen_payload)
        self._plugin, self._apprise = plugin, Apprise(plugin, asset=asset)
        self._name = "the mail server" if self._is_mail else str(plugin.service_name)
        self._progress = _Progress("")
        self._keeps_length = "overflow" in given
        self._is_pager = "map" in plugin.template_args.get("action", {}).get("values", ())
        self._key_names = [
            name
            for name in _KEY_NAMES
            if self._is_pager and hasattr(plugin, name) and not given.get(name)
        ]
        if self._is_pager and not given.get("action"):
            plugin.action = "map"  # a success resolves the page

    def __call__(self, notice: Notice, links: Links) -> None:
        title, lines = headline(notice), details(notice, links)
        if not self._is_mail:
            title, lines = wording.defused(title), wording.defused_lines(lines)
        if self._is_pagerduty:  # It shows the text as a title, and its details in order of name.
            texts = {f"{n:02}": wording.as_text([line]) for n, line in enumerate(lines, 1)}
            self._plugin.details, lines = self._given_details | texts, []
            self._plugin.click = self._given_link or links.page
        form = self._plugin.resolve_format(NotifyFormat.TEXT)
        body, attached = self._body(lines, form, len(title)) or title, None
        if notice.report and self._is_mail:
            html, name = notice.report.html, notice.report.figures.get("name", "report")
            attached = AttachMemory(html, f"{name}.html", "text/html")  # type: ignore[no-untyped-call]
            if self._plugin.resolve_format(NotifyFormat.HTML) == NotifyFormat.HTML:
                body, form = html, NotifyFormat.HTML
        if self._is_pagerduty:
            title = ""
        for key_name in self._key_names:
            setattr(self._plugin, key_name, _shift_key(notice))
        logged: list[NotifyLogEntry] = []
        self._skip_reached(notice)
        exchange = Exchange(self._name, _TIMEOUT_S)
        is_sent = exchange.run(
            lambda: self._apprise.notify(
                body, title, self._type(notice), form, attach=attached,
                log_callback=lambda entry, _: logged.append(entry), log_level=logging.DEBUG,
            )
        )  # fmt: skip
        error = None if is_sent else self._failure(exchange, [entry.message for entry in logged])
        if not isinstance(error, UnavailableError):
            self._progress = _Progress("")
        if error:
            raise error

    def _skip_reached(self, notice: Notice) -> None:
        """A plugin asks of each recipient whether an earlier try has reached it.

        A notice that is split goes again whole, as a recipient may have only its first part.
        """
        if self._progress.notice_id != notice.notice_id:
            self._progress = _Progress(notice.notice_id)
        reached = self._progress.reached
        earlier = set() if self._plugin.overflow_mode == OverflowMode.SPLIT else set(reached)
        self._plugin.is_delivered = lambda key, *_, **__: repr(key) in earlier
        self._plugin.mark_delivered = lambda key, *_, **__: reached.add(repr(key))

    def _body(self, lines: list[Line], form: NotifyFormat, title_chars: int) -> str:
        """As many whole lines as the service takes, so that no link is cut in two."""
        room = self._plugin.body_maxlen - title_chars - 20  # for what joins title and body
        while not self._keeps_length and len(lines) > 1 and len(_FORMS[form](lines)) > room:
            lines = lines[:-1]
        return _FORMS[form](lines)

    def _type(self, notice: Notice) -> NotifyType:
        shift = notice.shift
        if notice.report:
            return NotifyType.INFO
        if notice.event in ("ended", "resumed"):
            # Chat services show a success in green, which says that all is well.
            is_well = not shift or shift.ending == "recovered"
            return NotifyType.SUCCESS if is_well or self._is_pager else NotifyType.INFO
        is_open = shift and not shift.ended_at  # One that is already over need wake nobody.
        is_grave = notice.matches or (shift and is_open and shift.kind in ("negative", "spreading"))
        return NotifyType.FAILURE if is_grave else NotifyType.WARNING

    def _failure(self, exchange: Exchange, log: list[str]) -> MoodwireError:
        if self._is_mail and (error := self._mail_refusal(log)):
            return error
        if (reply := exchange.refusal) is None:
            return UnavailableError(f"cannot reach {self._name}, or it refused the notice")
        status = reply.status_code
        error = refusal(f"{self._name} answered {status}", status, reply.headers)
        if self._progress.reached and status < 500 and status != 429:
            is_final = not isinstance(error, UnavailableError)
            return self._partial(f"{error} for a recipient", is_final)
        return error

    def _mail_refusal(self, log: list[str]) -> MoodwireError | None:
        left_out = [(found[1], found[2]) for found in map(_ONE_REFUSED.match, log) if found]
        faults = [line for line in log if line.startswith("Socket Exception: ")]
        refusals = [_ALL_REFUSED.findall(fault) for fault in faults]
        codes = dict(itertools.chain(left_out, *refusals))
        if codes and all(refusals) and (self._progress.reached or left_out):
            named = ", ".join(f"{address} ({code})" for address, code in codes.items())
            # Apprise does not note a message that went to only some, so it would send that again.
            is_final = bool(left_out) or min(codes.values()) >= "500"
            return self._partial(f"{self._name} refused {named}", is_final)
        for found in filter(None, map(_SMTP_STATUS.match, faults)):
            error = MoodwireError if int(found[1]) in _MAIL_NEVER_ACCEPTED else UnavailableError
            return error(f"{self._name} answered {found[1]}")
        return None

    def _partial(self, refused: str, is_final: bool) -> MoodwireError:
        """Some recipients have the notice, so the route works, and must not wait for the rest."""
        self._progress.partial_tries += 1
        is_final |= self._progress.partial_tries >= _MOST_PARTIAL_TRIES
        error = MoodwireError if is_final else UnavailableError
        return error(f"{refused}, though the others have their copy")


def _parsed(url: str) -> dict[str, Any] | None:
    url = _in_apprise_form(url)
    try:
        given: dict[str, Any] | None = url_to_dict(url)  # type: ignore[no-untyped-call]
    except Exception:  # each plugin has its own parser, whose errors may quote the address
        return None
    if given and given["schema"] == "discord" and "thread_id" in given["qsd"]:
        given["thread"] = given["qsd"]["thread_id"]
    return given


def _in_apprise_form(url: str) -> str:
    if found := _DISCORD.match(url):
        return f"discord://{found[1]}{url[found.end() :]}"
    if found := _PAGERDUTY.match(url):
        if not (key := found[2] or parse_qs(urlsplit(url).query).get("routing_key", [""])[0]):
            raise MoodwireError(
                "its url lacks the integration key; use the Integration URL that PagerDuty shows, "
                "https://events.pagerduty.com/integration/KEY/enqueue"
            )
        # Apprise also asks for an API key, which this part of PagerDuty does not read.
        return f"pagerduty://{key}@unused?region={'eu' if found[1] else 'us'}"
    return url


def _wrapped_card(make_card: Callable[..., Any], **content: Any) -> Any:
    """Teams clips a block of text at the end of its first line, unless it is told to wrap it."""
    payload = make_card(**content)
    for attachment in payload["attachments"] if payload else ():
        for block in attachment.get("content", {}).get("body", ()):
            if block.get("id") == "title":
                block.setdefault("wrap", True)
    return payload


def _shift_key(notice: Notice) -> str:
    """The key is the same for all of a shift's notices, and for a silence and its end."""
    if notice.shift:
        about = f"shift {notice.shift.id}"
    elif notice.source and notice.event != "capped":
        about = f"{'delay' if notice.event == 'delayed' else 'silence'} {notice.source.source}"
    else:
        about = notice.notice_id
    return f"moodwire-{hashlib.sha256(about.encode()).hexdigest()[:32]}"
