"""A notice's lines as plain text, Markdown or HTML, in which a tweet's words stay words."""

import html
import re
from collections.abc import Sequence

from moodwire.connectors.notices.wording import Line

_LOOK_ALIKES = str.maketrans("<>[]*`~|\\", "‹›［］∗ˋ∼∣∖")
_EMPHASIS = re.compile(r"(?<![^\W_])_|_(?![^\W_])")  # one inside a word is harmless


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
