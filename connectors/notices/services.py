"""Sends notices through Apprise: e-mail, Teams, Discord, PagerDuty and the rest."""

import hashlib
import logging
import re
from typing import Any

from apprise import Apprise, AppriseAsset, NotifyFormat, NotifyType, OverflowMode
from apprise.attachment.memory import AttachMemory
from apprise.logger import NotifyLogEntry
from apprise.plugins import url_to_dict

from moodwire.connectors.notices import wording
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
# Apprise gives a status only in its log.
_HTTP_STATUS = re.compile(r"\berror=([3-5]\d\d)\b")
_SMTP_STATUS = re.compile(r"Socket Exception: (?:\{.*?: )?\(([45]\d\d), ")
_MAIL_NEVER_ACCEPTED = {552, 554}  # too large, or refused for its content

# That log quotes addresses, passwords and tweets, so it goes nowhere else.
_log = logging.getLogger("apprise")
_log.propagate = False
_log.setLevel(logging.DEBUG)


def knows(url: str) -> bool:
    """Whether it is a service's own https address, such as a Discord webhook's."""
    return _parsed(url) is not None


class AppriseSender:
    """Messages name the service alone. One thread at a time may send."""

    def __init__(self, url: str) -> None:
        given = _parsed(url)
        asset = AppriseAsset(
            app_id="moodwire", app_desc="moodwire", app_url="", image_url_mask="",
            image_url_logo="", http_redirects=False, service_timeout=_TIMEOUT_S,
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
        if self._is_mail and not plugin.targets:
            raise MoodwireError("its url has no valid recipient; add ?to=name@example.com")
        if self._is_mail:
            plugin.overflow_mode = OverflowMode.UPSTREAM  # Otherwise a report would be cut short.
        self._plugin, self._apprise = plugin, Apprise(plugin, asset=asset)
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
        form = self._plugin.resolve_format(NotifyFormat.TEXT)
        body, attached = self._body(lines, form, len(title)) or title, None
        if notice.report and self._is_mail:
            html = notice.report.html
            attached = AttachMemory(html, "report.html", "text/html")  # type: ignore[no-untyped-call]
            if self._plugin.resolve_format(NotifyFormat.HTML) == NotifyFormat.HTML:
                body, form = html, NotifyFormat.HTML
        for name in self._key_names:
            setattr(self._plugin, name, _shift_key(notice))
        logged: list[NotifyLogEntry] = []
        if not self._apprise.notify(
            body,
            title,
            self._type(notice),
            form,
            attach=attached,
            log_callback=lambda entry, _: logged.append(entry),
            log_level=logging.DEBUG,
        ):
            raise self._failure(logged)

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
        is_grave = notice.matches or (shift and shift.kind in ("negative", "spreading"))
        return NotifyType.FAILURE if is_grave else NotifyType.WARNING

    def _failure(self, logged: list[NotifyLogEntry]) -> MoodwireError:
        name = "the mail server" if self._is_mail else str(self._plugin.service_name)
        for entry in logged:
            if self._is_mail and (found := _SMTP_STATUS.match(entry.message)):
                is_final = int(found[1]) in _MAIL_NEVER_ACCEPTED
                error = MoodwireError if is_final else UnavailableError
                return error(f"{name} answered {found[1]}")
            if entry.level == "WARNING" and (found := _HTTP_STATUS.search(entry.message)):
                return refusal(f"{name} answered {found[1]}", int(found[1]))
        return UnavailableError(f"cannot reach {name}, or it refused the notice")


def _parsed(url: str) -> dict[str, Any] | None:
    try:
        given: dict[str, Any] | None = url_to_dict(url)  # type: ignore[no-untyped-call]
    except Exception:  # each plugin has its own parser, whose errors may quote the address
        return None
    return given


def _shift_key(notice: Notice) -> str:
    """The key is the same for all of a shift's notices, and for a silence and its end."""
    if notice.shift:
        about = f"shift {notice.shift.id}"
    elif notice.source and notice.event != "capped":
        about = f"{'delay' if notice.event == 'delayed' else 'silence'} {notice.source.source}"
    else:
        about = notice.notice_id
    return f"moodwire-{hashlib.sha256(about.encode()).hexdigest()[:32]}"
