"""Settings: flags override MOODWIRE_* variables, which override the settings file."""

import difflib
import os
import ssl
import tomllib
from collections.abc import Callable
from datetime import time
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    FilePath,
    HttpUrl,
    Secret,
    SecretStr,
    ValidationError,
    WebsocketUrl,
    field_validator,
    model_validator,
)
from pydantic_settings import (
    BaseSettings,
    NoDecode,
    PydanticBaseSettingsSource,
    SettingsConfigDict,
    SettingsError,
    TomlConfigSettingsSource,
)

from moodwire.clock import CLOCK
from moodwire.errors import MoodwireError
from moodwire.periods import DAY_S, start_of, zone_named
from moodwire.records import (
    KINDS,
    WEBHOOK_ROUTE,
    Change,
    EngineName,
    Kind,
    Noise,
    Sensitivity,
    Snapshot,
)

_USUAL_FILE = Path("moodwire.toml")
_ADDRESS = r"(\[[0-9a-fA-F:]+\]|[\w.-]+)(:\d{1,5})?"
_V2_PATH = "xrpc/network.bsky.jetstream.subscribeEvents"
_JETSTREAMS = [
    *(
        WebsocketUrl(f"wss://jetstream.us-{side}.bsky.network/{_V2_PATH}")
        for side in ("east", "west")
    ),
    *(
        WebsocketUrl(f"wss://jetstream{n}.us-{side}.bsky.network/subscribe")
        for n in (1, 2)
        for side in ("east", "west")
    ),
]

SLACK_HOSTS = ("hooks.slack.com", "hooks.slack-gov.com")
RouteKind = Literal[Kind, "rule", "source"]
WebhookFormat = Literal["json", "slack", "slack-workflow"]


def _accepted_by(parse: Callable[[str], object]) -> AfterValidator:
    """Refuse what one of our parsers refuses. The setting keeps its text."""

    def check(written: str) -> str:
        try:
            parse(written)
        except MoodwireError as error:
            raise ValueError(str(error)) from None
        return written

    return AfterValidator(check)


class RouteSettings(BaseModel):
    """docs/alerts.md describes each field. Without `brands` or `kinds`, it takes all.

    With `report` and no `kinds`, it takes the report alone. With `rules`, it takes only those
    rules, and shifts only if it also has `brands` or `kinds`.
    """

    model_config = ConfigDict(extra="forbid")

    url: SecretStr
    brands: Annotated[list[str], Field(min_length=1)] | None = None
    kinds: Annotated[list[RouteKind], Field(min_length=1)] | None = None
    rules: Annotated[list[str], Field(min_length=1)] | None = None
    format: WebhookFormat | None = None
    report: Literal["daily", "weekly", "monthly"] | None = None
    at: time = time(8)
    zone: Annotated[str, _accepted_by(zone_named)] = "UTC"


class Settings(BaseSettings):
    """docs/settings.md describes each field."""

    model_config = SettingsConfigDict(env_prefix="MOODWIRE_", env_ignore_empty=True)

    config: Path = _USUAL_FILE
    log_format: Literal["text", "json"] = "text"

    model: str = "default"
    engine: EngineName = "auto"
    languages: dict[str, str | dict[str, Any]] = {}
    cores: Annotated[int, Field(ge=1)] | None = None
    batch_size: Annotated[int, Field(ge=1, le=4096)] = 1024
    batch_wait_ms: Annotated[int, Field(ge=0, le=5000)] = 50
    window_keys: Annotated[int, Field(ge=1)] = 100_000

    brands: dict[str, str] = {}
    topics: dict[str, str] = {}
    muted: list[str] = []
    own_accounts: dict[str, list[str]] = {}
    counted: list[Noise] = []
    sensitivity: Sensitivity = "normal"
    spreading: Literal["negative", "all"] = "negative"
    rules: dict[str, str] = {}
    routes: dict[str, RouteSettings] = {}
    public_url: HttpUrl | None = None
    webhook_url: Secret[HttpUrl] | None = None
    webhook_format: WebhookFormat | None = None
    retention_days: Annotated[float, Field(ge=1)] | None = None

    since: Annotated[str, _accepted_by(lambda since: since and start_of(since))] | None = None
    x_bearer_token: SecretStr | None = None
    x_url: HttpUrl = HttpUrl("https://api.x.com")
    x_daily_posts: Annotated[int, Field(ge=1)] | None = None
    bluesky_url: Annotated[list[WebsocketUrl], NoDecode, Field(min_length=1)] = _JETSTREAMS
    bluesky_api_url: HttpUrl = HttpUrl("https://public.api.bsky.app")
    bluesky_handle: str | None = None
    bluesky_password: SecretStr | None = None
    bluesky_login_url: HttpUrl = HttpUrl("https://bsky.social")
    mastodon_url: Annotated[list[HttpUrl], NoDecode] = []
    mastodon_token: Annotated[list[SecretStr], NoDecode] = []
    feed_every_s: Annotated[int, Field(ge=1)] = 300

    token: Annotated[SecretStr, Field(min_length=16)] | None = None
    read_token: Annotated[SecretStr, Field(min_length=16)] | None = None
    data_dir: Path = Path(".moodwire")
    host: str = "127.0.0.1"
    port: Annotated[int, Field(ge=0, le=65535)] = 8642

    prefix: Annotated[str, Field(pattern=r"^[a-z0-9][a-z0-9_-]{0,63}$")] = "moodwire"
    # The least is over twice the search server's timeout, so that a slow answer is no stall.
    stuck_after_s: Annotated[float, Field(ge=90)] = 180
    erase_within_hours: Annotated[float, Field(gt=0, le=720)] = 24
    partitions: Annotated[int, Field(ge=1, le=1024)] = 6
    kafka_brokers: Annotated[str, Field(pattern=rf"^{_ADDRESS}(, *{_ADDRESS})*$")] = (
        "127.0.0.1:9092"
    )
    kafka_security_protocol: Literal["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"] = "PLAINTEXT"
    kafka_sasl_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] = "PLAIN"
    kafka_username: str | None = None
    kafka_password: SecretStr | None = None
    kafka_ca_file: FilePath | None = None
    kafka_cert_file: FilePath | None = None
    kafka_key_file: FilePath | None = None

    elasticsearch_url: HttpUrl = HttpUrl("http://127.0.0.1:9200")
    elasticsearch_username: str = "elastic"
    elasticsearch_password: SecretStr | None = None
    elasticsearch_api_key: SecretStr | None = None
    elasticsearch_ca_file: FilePath | None = None
    kibana_url: HttpUrl | None = None

    @classmethod
    def load(cls, **flags: Any) -> Self:
        """Read all three sources. A flag that is None was not given."""
        for variable in os.environ:
            name = variable.lower().removeprefix("moodwire_")
            if name != variable.lower() and name not in cls.model_fields:
                raise MoodwireError(f"{variable} is no setting; {_nearest(name, 'MOODWIRE_')}")
        named = flags.get("config") or os.environ.get("MOODWIRE_CONFIG")
        if named and not Path(named).is_file():
            raise MoodwireError(f"there is no settings file {named}")
        flags["config"] = file = Path(named or _USUAL_FILE)
        try:
            return cls(**{name: value for name, value in flags.items() if value is not None})
        except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
            raise MoodwireError(f"{file} is not valid TOML: {error}") from None
        except SettingsError as error:
            raise MoodwireError(f"{error}; write a list or a table there as JSON") from None
        except ValidationError as error:
            for fault in error.errors():
                if fault["type"] == "extra_forbidden" and len(fault["loc"]) == 1:
                    name = str(fault["loc"][0])
                    raise MoodwireError(f"{file}: {name} is no setting; {_nearest(name)}") from None
            # We word the message, since pydantic's own quotes the value, which may be a password.
            faults = (
                " ".join(["setting", *map(str, fault["loc"])]) + f": {fault['msg']}"
                for fault in error.errors()
            )
            raise MoodwireError("; ".join(faults) + " (see docs/settings.md)") from None

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        file = init_settings().get("config", _USUAL_FILE)
        return init_settings, env_settings, TomlConfigSettingsSource(settings_cls, file)

    @field_validator("bluesky_url", "mastodon_url", "mastodon_token", mode="before")
    @classmethod
    def _split_addresses(cls, urls: object) -> object:
        return [url.strip() for url in urls.split(",")] if isinstance(urls, str) else urls

    @field_validator("routes")
    @classmethod
    def _check_route_names(cls, routes: dict[str, RouteSettings]) -> dict[str, RouteSettings]:
        if any(name.strip() in ("", WEBHOOK_ROUTE) for name in routes):
            raise ValueError("a route needs a name, and one other than webhook_url")
        return routes

    @field_validator("public_url")
    @classmethod
    def _check_public_url(cls, url: HttpUrl | None) -> HttpUrl | None:
        if url and any(mark in str(url) for mark in "@?#"):
            raise ValueError("it goes into every notice, so leave out any login, ?token= or #")
        return url

    @model_validator(mode="after")
    def _check_credentials(self) -> Self:
        if self.read_token and self.token in (None, self.read_token):
            raise ValueError("read_token needs a token beside it, and the two must differ")
        if len(self.mastodon_token) not in (0, len(self.mastodon_url)):
            raise ValueError("mastodon_token needs one token for each server of mastodon_url")
        protocol = self.kafka_security_protocol
        login = [self.kafka_username, self.kafka_password]
        if any(bool(part) != protocol.startswith("SASL") for part in login):
            raise ValueError(
                "kafka_username and kafka_password go with a kafka_security_protocol of "
                "SASL_SSL or SASL_PLAINTEXT; set all three or none"
            )
        if (self.kafka_ca_file or self.kafka_cert_file) and not protocol.endswith("SSL"):
            raise ValueError("Kafka's certificates need a kafka_security_protocol with SSL")
        urls = filter(None, (self.elasticsearch_url, self.kibana_url))
        if any(url.username or url.password for url in urls):
            raise ValueError(
                "move the login out of the URL, which appears in messages, "
                "into elasticsearch_username and elasticsearch_password"
            )
        if self.elasticsearch_password and self.elasticsearch_api_key:
            raise ValueError("give elasticsearch_password or elasticsearch_api_key, not both")
        if self.elasticsearch_ca_file and self.elasticsearch_url.scheme != "https":
            raise ValueError("elasticsearch_ca_file needs an https elasticsearch_url")
        return self

    @model_validator(mode="after")
    def _add_webhook_route(self) -> Self:
        """It takes every shift and no other notice. Apprise never gets it, whatever its host."""
        if self.webhook_url:
            url = self.webhook_url.get_secret_value()
            format = self.webhook_format or ("slack" if url.host in SLACK_HOSTS else "json")
            route = RouteSettings(url=SecretStr(str(url)), kinds=list(KINDS), format=format)
            self.routes = {WEBHOOK_ROUTE: route} | self.routes
        return self

    def applied_to(self, catalogue: Snapshot) -> Snapshot:
        """The catalogue as it will be once these settings have been applied."""
        return catalogue.after(self.changes_to(catalogue), catalogue.version)

    def changes_to(self, catalogue: Snapshot) -> list[Change]:
        """The changes that these settings ask for, and that have not been applied before."""
        return catalogue.due(
            self.brands, self.muted, self.rules, self.own_accounts, self.counted, self.topics
        )

    @property
    def since_s(self) -> float | None:
        """The Unix time back to which history is wanted. Nothing is fetched only to be pruned."""
        if not self.since:
            return None
        kept_s = CLOCK.now_s() - self.retention_days * DAY_S if self.retention_days else 0
        return max(start_of(self.since), kept_s)

    @property
    def public_address(self) -> str | None:
        return str(self.public_url) if self.public_url else None

    @property
    def brokers(self) -> list[str]:
        return [broker.strip() for broker in self.kafka_brokers.split(",")]

    def kafka_tls(self) -> ssl.SSLContext | None:
        """A context that verifies the broker and its name, if the protocol has TLS."""
        if not self.kafka_security_protocol.endswith("SSL"):
            return None
        try:
            context = ssl.create_default_context(cafile=self.kafka_ca_file)
            if self.kafka_cert_file:
                context.load_cert_chain(self.kafka_cert_file, self.kafka_key_file)
        except ssl.SSLError as error:
            raise MoodwireError(f"Kafka's certificate files must be PEM: {error}") from error
        return context


def _nearest(name: str, prefix: str = "") -> str:
    for near in difflib.get_close_matches(name.lower(), Settings.model_fields, 1):
        return f"did you mean {prefix}{near.upper() if prefix else near}?"
    return "docs/settings.md lists them"
