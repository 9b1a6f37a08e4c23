"""Where a notice leads: the page, and the posts on their own networks."""

import math
from urllib.parse import urlencode

from msgspec import Struct

from moodwire.links import original
from moodwire.records import LABELS, Notice, Shift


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
        return PostLinks(id, home and f"{home}?{urlencode({'tweet': id})}", original(id, posted_at))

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
