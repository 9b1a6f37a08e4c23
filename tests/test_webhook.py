"""What the webhook is sent, and what is told of its answers."""

import base64
from datetime import UTC, datetime

import pytest

from moodwire.connectors.webhook import open_webhook
from moodwire.errors import UnavailableError
from moodwire.records import Shift
from moodwire.settings import Settings
from tests.outside import Receiver

TIME = datetime(2024, 3, 1, tzinfo=UTC)
SHIFT = Shift(
    id="1", brand="Acme", kind="negative", sensitivity="normal",
    started_at=TIME, detected_at=TIME, baseline=0.2, current=0.5,
)  # fmt: skip


@pytest.mark.parametrize(
    ("written", "login"), [("ann:p%40ss%E2%82%AC", "ann:p@ss€"), ("t0ken", "t0ken:")]
)
def test_a_login_in_the_address_is_sent_decoded(written, login):
    with Receiver() as hook:
        url = hook.url.replace("//", f"//{written}@")
        open_webhook(Settings(webhook_url=url))("detected", SHIFT)
    ((_, headers, _),) = hook.requests
    assert base64.b64decode(headers["authorization"].removeprefix("Basic ")).decode() == login


@pytest.mark.parametrize(
    ("answer", "told"),
    [(b"channel_is_archived", "410 (channel_is_archived)"), (b"no hook at /secret", "410")],
)
def test_slacks_word_for_a_refusal_is_told_and_no_other_answer_is(answer, told):
    with Receiver(410, answer=answer) as hook, pytest.raises(UnavailableError) as refusal:
        open_webhook(Settings(webhook_url=hook.url, webhook_format="slack"))("detected", SHIFT)
    assert str(refusal.value) == f"the webhook at 127.0.0.1 answered {told}"
