import re
from pathlib import Path

import pytest

from moodwire.errors import MoodwireError
from moodwire.settings import Settings


def test_flags_override_the_environment_which_overrides_the_file(monkeypatch):
    Path("moodwire.toml").write_text('port = 1\nbatch_size = 1\nprefix = "acme"')
    monkeypatch.setenv("MOODWIRE_PORT", "2")
    monkeypatch.setenv("MOODWIRE_BATCH_SIZE", "2")
    settings = Settings.load(port=3, batch_size=None)
    assert (settings.port, settings.batch_size, settings.prefix) == (3, 2, "acme")


@pytest.mark.parametrize(
    ("toml", "message"),
    [
        ('kafka_pasword = "hunter2"', "kafka_pasword is no setting; did you mean kafka_password"),
        ('kafka_password = "hunter2"', "SASL_SSL"),
        ('elasticsearch_url = "https://me:hunter2@host"', "move the login"),
        ('since = "7 days"', "is no time in the past; give one such as 24h, 7d"),
        ('since = "2999-01-01"', "is no time in the past"),
        ('prefix = "Acme Corp"', "setting prefix"),
        ("port = ", "not valid TOML"),
    ],
)
def test_a_wrong_setting_is_named_and_no_secret_is_shown(toml, message):
    Path("moodwire.toml").write_text(toml)
    with pytest.raises(MoodwireError, match=message) as error:
        Settings.load()
    assert "hunter2" not in str(error.value)


def test_a_mistyped_variable_is_refused_by_name(monkeypatch):
    monkeypatch.setenv("MOODWIRE_WEBHOK_URL", "https://hunter2")
    with pytest.raises(
        MoodwireError, match=r"^MOODWIRE_WEBHOK_URL is no .* MOODWIRE_WEBHOOK_URL\?$"
    ):
        Settings.load()


def test_the_manual_lists_every_setting():
    manual = (Path(__file__).parents[1] / "docs" / "settings.md").read_text()
    assert set(Settings.model_fields) <= set(re.findall(r"`(\w+)`", manual))
