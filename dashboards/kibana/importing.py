"""Imports the saved objects into Kibana."""

import json

import urllib3

from moodwire.dashboards.kibana.objects import saved_objects
from moodwire.errors import MoodwireError, UnavailableError
from moodwire.settings import Settings


def import_dashboards(url: str, settings: Settings) -> None:
    """With the search server's login. Ours replace any objects with their ids."""
    headers = {"kbn-xsrf": "true"}
    if key := settings.elasticsearch_api_key:
        headers["authorization"] = f"ApiKey {key.get_secret_value()}"
    elif password := settings.elasticsearch_password:
        login = f"{settings.elasticsearch_username}:{password.get_secret_value()}"
        headers |= urllib3.make_headers(basic_auth=login, basic_auth_encoding="utf-8")
    lines = "\n".join(map(json.dumps, saved_objects(settings.prefix)))
    ca_file = settings.elasticsearch_ca_file
    tls = urllib3.util.create_urllib3_context()
    tls.load_default_certs()
    if ca_file:
        tls.load_verify_locations(ca_file)
    try:
        reply = urllib3.PoolManager(ssl_context=tls, timeout=60, retries=False).request(
            "POST",
            f"{url.rstrip('/')}/api/saved_objects/_import?overwrite=true",
            fields={"file": ("moodwire.ndjson", lines, "application/ndjson")},
            headers=headers,
        )
        outcome = reply.json() if reply.status == 200 else None
    except (urllib3.exceptions.HTTPError, ValueError) as error:
        raise UnavailableError(
            f"cannot reach Kibana at {url} ({type(error).__name__}); check MOODWIRE_KIBANA_URL"
        ) from error
    if not isinstance(outcome, dict):
        raise UnavailableError(
            f"Kibana at {url} answered {reply.status}; it must have started, "
            "and the search server's login must be allowed to save objects there"
        )
    if not outcome.get("success"):  # a failed import answers 200 too
        faults = (f"{e['type']} {e['id']}: {e['error']['type']}" for e in outcome.get("errors", ()))
        raise MoodwireError(f"Kibana refused the dashboards: {'; '.join(faults)}")
