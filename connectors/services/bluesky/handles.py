"""Finds the DID behind each handle that the catalogue names, since Jetstream sends only DIDs."""

from collections.abc import Callable, Collection

import aiohttp
import msgspec

from moodwire.ledger import Ledger
from moodwire.periods import HOUR_S

_PATH = "/xrpc/com.atproto.identity.resolveHandle"
_ASK_AGAIN_S, _RETRY_S = 6 * HOUR_S, 300
_TIMEOUT = aiohttp.ClientTimeout(total=5)


class _Answer(msgspec.Struct):
    did: str


class Handles:
    def __init__(self, url: str, accounts: Callable[[], Collection[str]], ledger: Ledger) -> None:
        self._url, self._accounts, self._ledger = url.rstrip("/") + _PATH, accounts, ledger
        self._ask_at_s: dict[str, float] = {}
        self._failed: set[str] = set()

    async def look_up(self, session: aiohttp.ClientSession, now_s: float) -> dict[str, str]:
        """The handle of each DID, for those that are new or due. A failure is told once."""
        found = {}
        for handle in self._accounts():
            if "." not in handle or ":" in handle or now_s < self._ask_at_s.get(handle, 0):
                continue
            self._ask_at_s[handle] = now_s + _RETRY_S
            try:
                async with session.get(
                    self._url, params={"handle": handle}, timeout=_TIMEOUT, raise_for_status=True
                ) as reply:
                    found[msgspec.json.decode(await reply.read(), type=_Answer).did] = handle
                self._ask_at_s[handle] = now_s + _ASK_AGAIN_S
            except (aiohttp.ClientError, TimeoutError, msgspec.MsgspecError, UnicodeError):
                if handle not in self._failed:
                    self._failed.add(handle)
                    self._ledger.tell(
                        f"bluesky: cannot find the account {handle}, and will try again; "
                        "until then, give its DID"
                    )
        return found
