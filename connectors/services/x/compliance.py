"""X's stream carries no deletions, so its batch compliance jobs are asked about the stored posts.

A job's upload and download addresses are signed, which makes them secrets. They are never shown or
saved. They get the bearer token only if they are on X's API itself, and not at a storage service.
"""

import asyncio
import io
import itertools
import re
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager

import aiohttp
import msgspec
import numpy as np
from yarl import URL

from moodwire import damage
from moodwire.clock import Clock
from moodwire.connectors.retries import backoff_s
from moodwire.connectors.services.web import DroppedError, Sleep, open_session, opened
from moodwire.connectors.services.x.api import BadRequestError, XApi
from moodwire.errors import MoodwireError
from moodwire.periods import DAY_S, HOUR_S
from moodwire.ports import Emit, SourceContext
from moodwire.records import Bookmark, DeletePost, Tweet

_BOOKMARK = "x-compliance"
_ID = re.compile(r"[0-9]{1,19}")
# X counts its rate limits over this long. It runs one job at a time, and gives up after this long
# on one whose ids never came.
_FIRST_RETRY_S = 15 * 60
_LONGEST_POLL_S, _MOST_POLLS = 300, 300  # So a job has about a day to finish.
_TRANSFER = aiohttp.ClientTimeout(total=HOUR_S, connect=30, sock_read=120)


class _Job(msgspec.Struct):
    id: str
    status: str = "created"
    upload_url: str = ""
    download_url: str = ""


class _Finding(msgspec.Struct):
    id: str
    action: str
    reason: str = ""

    @property
    def is_removal(self) -> bool:
        """X also says `delete` when only a post's location is to go, and we keep no location."""
        return self.action == "delete" and self.reason != "scrub_geo"


class _JobLostError(MoodwireError):
    """The job will give no results, so the next try needs a new one."""


class ComplianceCheck:
    """It blocks while it reads the store, so it needs a thread and an event loop of its own."""

    def __init__(self, context: SourceContext, emit: Emit, clock: Clock) -> None:
        self._context, self._emit, self._clock = context, emit, clock
        self._checked_s, self._job_id = 0, ""
        with damage.skipping("the time of X's last check for deletions", "one is made now"):
            checked, _, job_id = context.bookmarks.get(_BOOKMARK, b"0").decode().partition(" ")
            self._checked_s, self._job_id = int(checked), job_id

    def run(self) -> None:
        asyncio.run(self.keep_checking(asyncio.sleep))

    async def keep_checking(self, sleep: Sleep) -> None:
        """Check once a day. A failure shows in the source's state until a check succeeds."""
        due_in_s = min(self._checked_s + DAY_S - self._clock.now_s(), DAY_S)
        wait_s, retry_s = 0 if self._job_id else max(0, due_in_s), _FIRST_RETRY_S
        while True:
            await sleep(wait_s)
            try:
                async with open_session() as session:
                    await self._check(session, sleep)
                self._context.ledger.set_caveat("")
                wait_s, retry_s = DAY_S, _FIRST_RETRY_S
            except Exception as error:
                if isinstance(error, _JobLostError):
                    self._mark("")
                is_ours = isinstance(error, MoodwireError | DroppedError)  # Others quote addresses.
                cause = error if is_ours else type(error).__name__
                self._context.ledger.set_caveat(
                    f"deleted posts stay stored, as X's compliance check fails: {cause}"
                )
                wait_s = max(retry_s, error.retry_after_s if isinstance(error, DroppedError) else 0)
                retry_s = min(2 * retry_s, DAY_S)

    async def _check(self, session: aiohttp.ClientSession, sleep: Sleep) -> None:
        # The ids are listed first, as a job's upload address soon expires.
        ids = b"" if self._job_id else _listed(self._context.stored())
        if not (ids or self._job_id):
            return
        api = XApi(self._context.settings, session, "compliance")
        if ids:
            asked = {"type": "tweets", "name": f"moodwire:{self._context.settings.prefix}"[:64]}
            job = msgspec.convert((await api.call("POST", "/jobs", json=asked))["data"], _Job)
            async with _transfer(session, api, job.upload_url, io.BytesIO(ids)):
                self._mark(job.id)
        job, removals = await self._finished_job(api, sleep), 0
        async with _transfer(session, api, job.download_url) as reply:
            async for line in reply.content:
                removals += self._take(line)
        self._checked_s = int(self._clock.now_s())
        self._mark("")
        self._context.ledger.tell(f"x: the compliance check found {removals:,} posts to remove")

    async def _finished_job(self, api: XApi, sleep: Sleep) -> _Job:
        for polls in range(_MOST_POLLS):
            await sleep(backoff_s(polls, 1, _LONGEST_POLL_S))
            try:
                reply = await api.call("GET", f"/jobs/{self._job_id}")
            except (BadRequestError, DroppedError) as error:
                if isinstance(error, DroppedError) and error.status != 404:
                    raise
                reply = {}
            if "data" not in reply:
                raise _JobLostError("X no longer knows the job")
            job = msgspec.convert(reply["data"], _Job)
            if job.status == "complete":
                return job
            if job.status in ("failed", "expired"):
                raise _JobLostError(f"X says that the job has {job.status}")
        raise _JobLostError("X did not finish the job in a day")

    def _take(self, line: bytes) -> bool:
        """Emit the deletion that a line of the results asks for, and return whether it did."""
        try:
            found = msgspec.json.decode(line, type=_Finding)
        except (msgspec.MsgspecError, UnicodeError):
            if line.strip():
                self._context.ledger.set_aside("x", "a compliance result cannot be read")
            return False
        if found.is_removal:
            self._context.ledger.counts["deletions"] += 1
            self._emit(DeletePost(found.id))
        return found.is_removal

    def _mark(self, job_id: str) -> None:
        """The bookmark follows the deletions, so a job is forgotten only once they are safe."""
        self._job_id = job_id
        self._emit(Bookmark(_BOOKMARK, f"{self._checked_s} {job_id}"))


def _listed(posts: Iterable[Tweet]) -> bytes:
    """A line for each post's latest version, and for each original whose text a repost holds."""
    ids = itertools.chain.from_iterable((p.edit_id or p.id, p.repost_of or "") for p in posts)
    lines = io.BytesIO()  # Millions of ids take far less memory as numbers than as strings.
    numbers = np.fromiter(map(int, filter(_ID.fullmatch, ids)), np.uint64)
    lines.writelines(b"%d\n" % number for number in np.unique(numbers))
    return lines.getvalue()


@asynccontextmanager
async def _transfer(
    session: aiohttp.ClientSession, api: XApi, signed: str, body: io.BytesIO | None = None
) -> AsyncIterator[aiohttp.ClientResponse]:
    """Upload `body`, or else download. The signature covers the address's spelling and the type."""
    url = URL(signed, encoded=True)
    headers = api.login_for(url) | ({"content-type": "text/plain"} if body else {})
    method = "PUT" if body else "GET"
    try:
        options = {"data": body, "headers": headers, "timeout": _TRANSFER}
        async with opened(session, url, method, **options) as reply:
            yield reply
    except DroppedError as dropped:
        if not dropped.status:
            raise
        cause = f"the job's {'upload' if body else 'download'} was answered {dropped.status}"
        raise (_JobLostError if dropped.is_final else MoodwireError)(cause) from None
