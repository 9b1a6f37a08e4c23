"""The kinds of trouble that people complain of in any line of business, and their words for each.

People say one thing in many ways, and word vectors cannot tell "late" from "on time". This list
joins the ways. It was written by a model; troubles that it lacks are named in the posts' own words.
"""

import functools
import itertools
from typing import NamedTuple


class Trouble(NamedTuple):
    alone: str  # its heading, if it needs no subject
    of_subject: str  # its heading for a subject, which takes the place of the braces
    phrases: str  # A slash parts the choices for a word; "not" is any denial, "$" any ticker.
    hints: str = ""  # These vaguer words count too, where their posts are much like the others.


_BE = "is/are/was/were/been/still/always/goes"
_LINE = "internet/wifi/network/connection/signal"
_UTILITY = f"{_LINE}/service/services/cable/power"
_SPANS = "hour/hours/hr/hrs/minutes/mins/min/day/days/week/weeks"
_ARRIVED = "arrive/arrived/deliver/delivered/receive/received/recieved/reflecting/credited"
_BAD = "bad/poor/terrible/horrible/awful/worst/pathetic/shitty/crappy/lousy/appalling/useless"

TROUBLES = [
    # What a service or a product does
    Trouble(
        "Service outages",
        "",
        f"outage/outages/downtime, {_BE}/go/went offline, {_BE} down, no/without {_UTILITY},"
        f"{_UTILITY}/app/site/website/system/systems/server/servers down/offline, {_UTILITY} out,"
        f"{_UTILITY} {_BE}/went out, {_UTILITY} has been out, keeps going out/down,"
        f"{_LINE} not work/working, {_LINE} is not working",
    ),
    Trouble(
        "Poor connection",
        "",
        "disconnects/disconnecting/spotty/intermittent, keeps dropping, cutting/cuts out,"
        f"not connect, {_BAD}/weak/unstable/unreliable {_LINE}/reception, {_LINE} drops/sucks,"
        f"{_LINE}/connectivity issue/issues/problem/problems",
    ),
    Trouble(
        "Slow internet",
        "",
        f"slow/slowest/laggy {_LINE}/speed/speeds, {_LINE} is slow, {_LINE} is so slow, mbps,"
        "internet/download/upload speed/speeds",
        "speed",
    ),
    Trouble("", "Slow {}", "slow/slower/slowest/sluggish/lag/lags/laggy/lagging"),
    Trouble(
        "",
        "{} not working",
        "not work/working/load/loading/open/opening/functioning, not even work/load/open,"
        "stopped/stops working, broken/unusable",
    ),
    Trouble("", "{} crashing", "crashes/crashing/crashed"),
    Trouble("", "{} freezing", "freezes/freezing/froze"),
    Trouble("", "{} draining", "drain/drains/draining/drained"),
    Trouble("", "{} problems", "problem/problems/issue/issues, problem/problems/issue/issues with"),
    Trouble("Bugs and glitches", "", "bug/bugs/buggy/glitch/glitches/glitchy/glitching"),
    Trouble("Error messages", "", "error message/messages/code, an/this/same/getting error"),
    Trouble(
        "Login problems",
        "",
        "login/logins/signin, log/logging/sign/signing in/into, not log on, locked/logged out",
    ),
    Trouble("", "Blocked {}", "blocked/locked/suspended/banned/deactivated/disabled/frozen"),
    Trouble("", "Failed {}", "failed/failing/fails/declined/rejected/unsuccessful"),
    Trouble("Poor quality", "", f"{_BAD}/low/cheap quality, quality is {_BAD}, cheaply made"),
    # What becomes of an order or a journey
    Trouble(
        "Delays",
        "{} delays",
        f"delay/delays/delayed/delaying, {_BE}/{_SPANS}/be/running/arrived/delivered/very late,"
        "late again/delivery/flight/flights/train/trains/bus/departure/arrival, on time,"
        "behind schedule, supposed to leave/depart/arrive, stuck/waiting on the/a plane",
        "late sitting sat tarmac runway",
    ),
    Trouble(
        "Cancellations",
        "Cancelled {}",
        "cancelled/canceled/cancellation/cancellations/cancelation/cancelations",
    ),
    Trouble("", "{} not received", f"not {_ARRIVED}, not been/be/yet {_ARRIVED}, undelivered"),
    Trouble("", "Missing {}", "missing/lost/disappeared/vanished, where is/are, where's"),
    Trouble("", "Damaged {}", "damaged/defective/faulty/smashed/torn"),
    Trouble("", "Wrong {}", "wrong/incorrect"),
    Trouble("Out of stock", "", "out of stock, sold out, no stock, not in stock"),
    Trouble(
        "Spoiled food",
        "",
        "mouldy/moldy/mould/mold/stale, rotten/spoiled/spoilt food/fruit/meat, food poisoning",
    ),
    # How people are treated
    Trouble(
        "Poor customer service",
        "",
        f"customer/cust service/services/serv/svc/care/support/relations, {_BAD} service/support,"
        f"service/support is {_BAD}, service/support sucks, worse service, unhelpful,"
        "not helpful, no help/assistance,"
        "treat/treats/treating your/their customers, lack of service/help/support",
    ),
    Trouble("Rude staff", "", "rude/rudest/rudely/unprofessional/disrespectful, bad attitude"),
    Trouble(
        "Long waits on hold",
        "",
        f"on hold, hold time/times/music, been holding, {_SPANS} hold",
        "hold",
    ),
    Trouble(
        "Poor phone support",
        "",
        "call center/centre/centers/centres/back, callback/helpline, on/over the phone,"
        "phone support/line/lines/system/number/wait, been/tried/keep/after calling,"
        "i/i've/we/have/just called, trying/tried to call, hung/hang/hangs/hanging up,"
        "not get/getting through/thru,"
        "answer/answers/answering/pick/picking the/my/your phone/calls,"
        "live/real person/human, speak/talk to someone/anyone, speak/talk to a human/person/rep",
        "call phone",
    ),
    Trouble(
        "Slow or no response",
        "",
        "no/a/any response/responses/reply/feedback, no answer/answers, no/of communication,"
        "not respond/responding/responded/reply/replying/replied/answering/answered,"
        "nobody/noone/one answers/answering/responds/responded/replied, not heard back,"
        "ignored/ignoring/unanswered, response time/times, respond/reply to my, answer my",
        "response respond email",
    ),
    Trouble(
        "Long waits",
        "",
        f"{_SPANS} wait/waiting, waiting/waited for hours/ages/days/weeks,"
        " wait/waiting time/times,"
        "long/longest wait/waits/line/lines/queue/queues, in the/a queue",
    ),
    Trouble(
        "Unresolved complaints",
        "",
        "unresolved, not resolved/solved/sorted, not been/yet resolved/solved/sorted,"
        "no resolution/solution",
    ),
    # Money
    Trouble(
        "Unfair fees and charges",
        "",
        "fee/fees/surcharge/surcharges/overcharged/overcharge/overcharging/deducted/debited,"
        "charged/billed/charging me/us/twice, been/being/was/got/double charged/billed,"
        "extra/hidden/bank/delivery charge/charges",
    ),
    Trouble("Billing problems", "", "billing, my/our/monthly bill"),
    Trouble(
        "High prices",
        "",
        "expensive/overpriced/pricey/ripoff, over priced, high/higher price/prices, rip off,"
        "price increase/increases/hike/hikes/gouging, raise/raised/raising prices/rates,"
        "your/their prices, for the price, not worth the price/money",
    ),
    Trouble("Refund problems", "", "refund/refunds/refunded/reimburse/reimbursed, money back"),
    Trouble("Fraud and scams", "", "fraud/fraudulent/fraudsters/scam/scams/scammed/scammers"),
    Trouble("", "Stolen {}", "stolen/stole/steal/stealing"),
    Trouble("", "Hacked {}", "hacked/compromised/hijacked"),
    # What the company does
    Trouble("Too many ads", "", "many/more/annoying/constant ads/adverts/commercials"),
    Trouble("Misleading claims", "", "misleading/misled, false advertising/promises, lied to"),
    Trouble("Accusations of racism", "", "racist/racists/racism"),
    Trouble("Calls for a boycott", "", "boycott/boycotts/boycotting"),
    Trouble(
        "Treatment of workers",
        "",
        "underpaid, living/minimum/low/livable wage/wages, working conditions, union busting,"
        "pay/pays/treat/treats your/their/its workers/employees/staff/drivers",
    ),
    Trouble("Job cuts", "", "layoff/layoffs/redundancies, laid/lay/laying/lays off, job cuts"),
    Trouble("Falling sales or profits", "", f"sales/revenue/profit/profits/earnings {_BE} down"),
    Trouble("Falling share price", "", f"$/stock/shares {_BE} down, $/stock/shares down"),
]
# In a complaint, one of these nouns is most likely what went wrong, as "email" or "music" is not.
THINGS = (
    "airtime app ATM audio autopilot bag baggage battery Bluetooth booking brake branch "
    "broadband camera card cashback charger charging checkout contract controller coupon courier "
    "coverage delivery deposit display driver engine firmware installation insurance keyboard loan "
    "luggage membership mic microphone mortgage notification OTP package packaging parcel "
    "parking password payment pickup printer promo rebooking registration repair reservation "
    "return roaming screen seat shipping software subscription sync technician "
    "tracking transaction transfer verification warranty website WiFi withdrawal"
)
# These nouns are troubles in themselves, and need no other name.
HARMS = (
    "accident ban bankruptcy breach brutality censorship corruption crash damage discrimination "
    "explosion hack harassment injury lawsuit leak misinformation paywall phishing "
    "pollution recall resignation scandal shortage spam strike theft violence"
)


def with_plurals(nouns: str) -> dict[str, str]:
    """Each of the nouns, by its singular and its plural in lower case."""
    return {
        form.casefold(): noun
        for noun in nouns.split()
        for form in (noun, f"{noun}s", f"{noun}es", f"{noun[:-1]}ies")
    }


@functools.cache
def troubles_by_phrase() -> dict[tuple[str, ...], Trouble | None]:
    """Each phrase's trouble. The first words of a phrase are keys too, so that a search can stop.

    >>> troubles_by_phrase()["out", "of", "stock"].alone, troubles_by_phrase()["out", "of"]
    ('Out of stock', None)
    """
    found: dict[tuple[str, ...], Trouble | None] = {}
    for trouble in TROUBLES:
        for phrase in trouble.phrases.split(","):
            for words in itertools.product(*(choice.split("/") for choice in phrase.split())):
                found[words] = trouble
                for length in range(1, len(words)):
                    found.setdefault(words[:length], None)
    return found
