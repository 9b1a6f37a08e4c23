"""A loopback site with RSS and Atom feeds, which answers conditional requests as RFC 9110 says."""

import hashlib
from email.utils import formatdate
from xml.sax.saxutils import escape

from tests.outside import Handler, Loopback


def item(guid, title, body="", time_s=None, link=None, author=None):
    """One item of an RSS feed. Its body is HTML."""
    parts = {"guid": guid, "title": title, "description": body, "link": link, "dc:creator": author}
    parts["pubDate"] = None if time_s is None else formatdate(time_s, usegmt=True)
    inside = "".join(f"<{tag}>{escape(str(text))}</{tag}>" for tag, text in parts.items() if text)
    return f"<item>{inside}</item>".replace("<guid>", '<guid isPermaLink="false">')


def rss(*items):
    return (
        '<?xml version="1.0" encoding="UTF-8"?>\n<rss version="2.0" '
        'xmlns:dc="http://purl.org/dc/elements/1.1/" '
        'xmlns:content="http://purl.org/rss/1.0/modules/content/">'
        f"<channel><title>A site</title>{''.join(items)}</channel></rss>"
    ).encode()


def atom(*entries):
    return (
        '<feed xmlns="http://www.w3.org/2005/Atom" xmlns:media="http://search.yahoo.com/mrss/">'
        f"<title>A site</title>{''.join(f'<entry>{entry}</entry>' for entry in entries)}</feed>"
    ).encode()


class FeedSite(Loopback):
    """Serves `pages`: for each path without its query, a body, or a status and its headers.

    A request first takes the next of `faults`, which have the same forms. `requests` keeps each
    one's whole path, its headers and the status of its answer.
    """

    def __init__(self, pages=None):
        super().__init__(_Serving)
        self.pages, self.faults, self.requests = pages or {}, [], []
        self.content_type = "application/rss+xml"


class _Serving(Handler):
    def do_GET(self):
        site = self.server
        page = site.faults.pop(0) if site.faults else site.pages.get(self.path.partition("?")[0])
        if isinstance(page, bytes):
            digest = hashlib.sha256(page).hexdigest()[:8]
            headers = {"etag": f'W/"{digest}"', "last_modified": formatdate(int(digest[:6], 16))}
            headers["content_type"] = site.content_type
            status = 304 if self.headers["if-none-match"] == headers["etag"] else 200
        else:
            status, headers = page or (404, {})
        site.requests.append((self.path, self.headers, status))
        self.reply(status, page if status == 200 else b"", **headers)
