"""Two thin adapters with one call, since Elasticsearch's client refuses OpenSearch."""

from collections.abc import Callable
from typing import Any

import elasticsearch

from moodwire.errors import MoodwireError, UnavailableError
from moodwire.settings import Settings

# (method, path, body) to (status, reply). A body in bytes is NDJSON. No reply is UnavailableError.
Request = Callable[[str, str, bytes | dict[str, Any] | None], tuple[int, Any]]
_TIMEOUT_S = 30


def connect(settings: Settings) -> Request:
    """The adapter for whichever server answers."""
    request = _elasticsearch(settings)
    try:
        request("GET", "/", None)
    except elasticsearch.UnsupportedProductError:
        return _opensearch(settings)
    return request


def _elasticsearch(settings: Settings) -> Request:
    options: dict[str, Any] = {}
    if settings.elasticsearch_ca_file:
        options["ca_certs"] = str(settings.elasticsearch_ca_file)
    if settings.elasticsearch_api_key:
        options["api_key"] = settings.elasticsearch_api_key.get_secret_value()
    try:
        client = elasticsearch.Elasticsearch(
            address(settings),
            basic_auth=_login(settings),
            request_timeout=_TIMEOUT_S,
            max_retries=0,
            **options,
        )
    except elasticsearch.SSLError as error:
        raise _unreachable(settings, error) from error

    def request(method: str, path: str, body: bytes | dict[str, Any] | None) -> tuple[int, Any]:
        headers = {"accept": "application/json"}
        if body is not None:
            headers["content-type"] = _media_type(body)
        try:
            reply = client.perform_request(method, path, headers=headers, body=body)
        except elasticsearch.UnsupportedProductError:
            raise
        except elasticsearch.ApiError as error:
            return error.status_code, error.body
        except elasticsearch.TransportError as error:
            raise _unreachable(settings, error) from error
        return reply.meta.status, reply.body

    return request


def _opensearch(settings: Settings) -> Request:
    try:
        import opensearchpy
    except ImportError:
        raise MoodwireError(
            f"the server at {address(settings)} is not Elasticsearch; "
            'for OpenSearch, run pip install ".[opensearch]" in the checkout'
        ) from None
    key, ca_file = settings.elasticsearch_api_key, settings.elasticsearch_ca_file
    client = opensearchpy.OpenSearch(
        address(settings),
        http_auth=_login(settings),
        headers={"authorization": f"ApiKey {key.get_secret_value()}"} if key else None,
        ca_certs=ca_file and str(ca_file),
        timeout=_TIMEOUT_S,
        max_retries=0,
    )

    def request(method: str, path: str, body: bytes | dict[str, Any] | None) -> tuple[int, Any]:
        headers = {"content-type": _media_type(body)}
        try:
            return 200, client.transport.perform_request(method, path, body=body, headers=headers)
        except opensearchpy.TransportError as error:
            if isinstance(error.status_code, int):
                return error.status_code, error.info
            raise _unreachable(settings, error) from error
        except opensearchpy.SerializationError as error:
            raise _unreachable(settings, error) from error

    return request


def address(settings: Settings) -> str:
    """With the port spelt out, since the clients do not agree on a default."""
    url = settings.elasticsearch_url
    return f"{url.scheme}://{url.host}:{url.port}{url.path or ''}".rstrip("/")


def _login(settings: Settings) -> tuple[str, str] | None:
    password = settings.elasticsearch_password
    return (settings.elasticsearch_username, password.get_secret_value()) if password else None


def _media_type(body: object) -> str:
    return "application/x-ndjson" if isinstance(body, bytes) else "application/json"


def _unreachable(settings: Settings, error: Exception) -> UnavailableError:
    kind = type(error).__name__
    advice = "its certificate, and MOODWIRE_ELASTICSEARCH_CA_FILE"
    if kind not in ("TlsError", "SSLError"):
        advice = "that it runs, and MOODWIRE_ELASTICSEARCH_URL"
    return UnavailableError(
        f"cannot reach the search server at {address(settings)} ({kind}); check {advice}"
    )
