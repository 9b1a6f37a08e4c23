"""Opens kafka-python's clients, and turns their failures into ours."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

from kafka.errors import KafkaError

from moodwire.errors import UnavailableError
from moodwire.settings import Settings

_CONNECT_MS = 8_000


@contextmanager
def connected(client: type[Any], settings: Settings, **options: Any) -> Iterator[Any]:
    with reaching(settings), closing(connect(client, settings, **options)) as opened:
        yield opened


def connect(client: type[Any], settings: Settings, **options: Any) -> Any:
    password = settings.kafka_password
    return client(
        bootstrap_servers=settings.brokers,
        bootstrap_timeout_ms=_CONNECT_MS,
        security_protocol=settings.kafka_security_protocol,
        ssl_context=settings.kafka_tls(),
        sasl_mechanism=settings.kafka_sasl_mechanism,
        sasl_plain_username=settings.kafka_username,
        sasl_plain_password=password and password.get_secret_value(),
        **options,
    )


@contextmanager
def reaching(settings: Settings) -> Iterator[None]:
    try:
        yield
    except KafkaError as error:
        raise UnavailableError(
            f"cannot use Kafka at {settings.kafka_brokers} ({error}); check that it runs, "
            "and MOODWIRE_KAFKA_BROKERS and the other kafka settings"
        ) from error
