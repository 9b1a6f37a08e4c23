"""Scheduled reports, which go through the outbox like any other notice."""

from datetime import datetime, time

import pytest

from moodwire import metrics
from moodwire.errors import UnavailableError
from moodwire.streams.alerting import reports
from moodwire.streams.alerting.reports import Schedule
from tests.alerts.desk import DAY, HOUR, Inbox, Stream

MONDAY_S = datetime.fromisoformat("2026-10-26T08:00-04:00").timestamp()


class Office(Inbox):
    fails = None

    def send(self, notice):
        if self.fails:
            raise self.fails
        self.append(notice)

    def wants(self, kind, brand):
        return False


@pytest.fixture
def open_office(new_desk):
    """Each `look` is by a new process, so many seconds after 08:00 on Monday 26 October."""

    def open_office(write=lambda period: period.words, newest_s=MONDAY_S + 8 * DAY):
        office, weekly = Office(), Schedule("weekly", time(8), "America/New_York", write)
        desk = new_desk(routes=[office], schedules=(schedules := {}))
        posts = [
            Stream(n, at_s).post("neutral") for n, at_s in enumerate((0.9 * MONDAY_S, newest_s))
        ]
        desk.take(posts, at=MONDAY_S + 9 * DAY)
        schedules[office.name] = weekly

        def look(late_s, restart=True):
            desk.now = MONDAY_S + late_s
            if restart:
                desk.restart()
            desk.stored.finish()
            return len(office)

        office.desk, office.look = desk, look
        return office

    return open_office


def test_a_report_goes_once_at_its_time_on_the_zones_clock(open_office):
    office, week_s = open_office(), 169 * HOUR
    assert [office.look(s) for s in (-1, 0, 60, 9999, week_s - 1, week_s)] == [0, 1, 1, 1, 1, 2]
    assert office[0].report == "Mon 19 Oct 2026 to Sun 25 Oct 2026"


def test_a_report_that_fails_is_tried_again_after_a_restart_and_sent_once(open_office):
    office = open_office()
    office.fails = UnavailableError()
    assert [office.look(0), office.look(120)] == [0, 0]
    office.fails = None
    assert [office.look(240), office.look(360)] == [1, 1]


def test_only_the_worker_that_has_the_routes_state_sends_its_report(open_office):
    office = open_office()
    office.desk.restart()
    office.desk.alerts.is_ours = lambda key: False
    assert [office.look(0, restart=False), office.look(60)] == [0, 1]


def test_a_report_waits_until_the_store_has_stopped_catching_up(open_office):
    office = open_office(newest_s=MONDAY_S - DAY)
    assert [office.look(0), office.look(60, restart=False)] == [0, 1]


def test_a_report_that_cannot_be_written_leaves_the_queue_and_quotes_no_post(open_office, caplog):
    office = open_office(write=lambda period: int("a post's words"))
    assert office.look(0) == 0
    assert not any(state.unsent for state in office.desk.alerts.states.values())
    assert "report: ValueError; that notice is dropped" in caplog.text
    assert "words" not in caplog.text


def failing_once(error):
    errors = [error]

    def write(period):
        if errors:
            raise errors.pop()
        return period.words

    return write


@pytest.mark.parametrize(("wait_s", "sent"), [(900, [0, 0, 0]), (0, [0, 1, 1])])
def test_a_report_that_could_not_be_written_is_tried_later(open_office, monkeypatch, wait_s, sent):
    monkeypatch.setattr(reports, "_REWRITE_AFTER_S", wait_s)
    office = open_office(write=failing_once(OSError()))
    assert [office.look(s) for s in (0, 60, 120)] == sent


def test_a_store_that_is_away_is_not_held_against_the_route(open_office):
    office = open_office(write=failing_once(UnavailableError("the store is away")))
    failures = metrics.webhook_failures._value.get()
    assert [office.look(0), office.look(2, restart=False)] == [0, 1]
    assert metrics.webhook_failures._value.get() == failures


def test_a_due_report_lets_other_notices_go_while_the_store_is_away(open_office, monkeypatch):
    def span():
        raise UnavailableError("the store is away")

    office = open_office()
    monkeypatch.setattr(office.desk.queries, "span", span)
    with pytest.raises(UnavailableError):
        office.look(0)
    assert office.look(1, restart=False) == 0
