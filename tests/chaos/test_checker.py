"""Every rule can fail, and excuses no more than at-least-once allows."""

import pytest

from tests.chaos.checker import check
from tests.chaos.history import History
from tests.chaos.ledger import CAMPAIGN, Event, result_of


def accepted(name, id=None, after=""):
    return [Event("accepted", 0, "producer1", name, id or name, detail=after)]


def ran(name, start, end, number=1, worker="worker1", id=None):
    steps = (("started", start), ("returned", end))
    return [Event(what, at, worker, name, id or name, number) for what, at in steps]


def resolved(name, number=1, id=None):
    return [Event("resolved", 99, "producer1", name, id or name, detail=result_of(name, number))]


def job(name, start, end, id=None, after=""):
    return accepted(name, id, after) + ran(name, start, end, id=id) + resolved(name, id=id)


def overlapping(name):
    return accepted(name) + ran(name, 1, 9) + ran(name, 5, 6, 2, "worker2") + resolved(name, 2)


def cut_off(worker, since, until):
    return [Event("cut off", until, CAMPAIGN, worker, detail=since)]


def broken(events, effects=()):
    return {violation.rule for violation in check(History(events, effects))}


LOST = [Event("lease lost", 8.5, "worker1")]
STOPPING = [Event("stopping", 2, "worker1")]


@pytest.mark.parametrize(
    ("events", "rules"),
    [
        (accepted("plain::1") + resolved("plain::1", 0), {"no_job_lost"}),
        (job("plain::1", 1, 2, id="a") + job("plain::1", 3, 4, id="b"), {"stored_once"}),
        (accepted("plain::1") + ran("plain::1", 1, 2), {"handle_resolved"}),
        (job("plain::1", 1, 2) + ran("plain::1", 3, 4, 2), {"right_outcome"}),
        (overlapping("plain::1"), {"one_attempt_at_a_time"}),
        (job("keyed:a:1", 1, 3) + job("keyed:a:2", 2, 4), {"limits_kept"}),
        (job("ordered:a:1", 1, 3) + job("ordered:a:2", 2, 4), {"limits_kept"}),
        ([event for n in range(4) for event in job(f"crew:a:{n}", n, 9)], {"limits_kept"}),
        ([event for n in range(5) for event in job(f"limited::{n}", n, 9)], {"limits_kept"}),
        (job("ordered:a:2", 1, 2) + job("ordered:a:1", 3, 4), {"group_order"}),
        (job("plain::1", 1, 3) + job("plain::2", 2, 4, after="plain::1"), {"dependencies_first"}),
        (LOST, {"lease_kept"}),
    ],
)
def test_a_breach_is_reported_under_its_rule(events, rules):
    assert broken(events) == rules


def test_jobs_within_their_limits_pass():
    events = job("ordered:a:1", 1, 3) + job("ordered:b:0", 2, 4) + job("ordered:a:2", 3.5, 5)
    events += [event for n in range(4) for event in job(f"limited::{n}", n, 9)]
    assert broken(events) == set()


@pytest.mark.parametrize(("rows", "rules"), [(0, {"effect_exactly_once"}), (1, set()), (2, {"effect_exactly_once"})])
def test_an_effect_must_be_there_once(rows, rules):
    assert broken(job("effect::1", 1, 2), [("effect::1", "effect::1", 1)] * rows) == rules


def test_an_overlap_is_excused_only_on_a_worker_that_was_cut_off_and_lost_its_lease():
    events = overlapping("plain::1")
    assert broken(events + cut_off("worker1", 2, 8) + LOST) == set()
    assert broken(events + cut_off("worker1", 2, 8)) == {"one_attempt_at_a_time"}
    assert broken(events + cut_off("worker2", 2, 8) + LOST) == {"one_attempt_at_a_time", "lease_kept"}
    assert broken(events + cut_off("worker1", 7, 8) + LOST) == {"one_attempt_at_a_time"}


def test_an_attempt_that_kept_its_job_is_never_excused():
    events = job("keyed:a:1", 3, 5) + job("keyed:a:2", 4, 6)
    assert broken(events + cut_off("worker1", 2, 8) + LOST) == {"limits_kept"}


def test_only_a_thread_may_outlast_its_stopping_worker_s_grace():
    assert broken(overlapping("effect::1") + STOPPING, [("effect::1", "effect::1", 2)]) == set()
    assert broken(overlapping("plain::1") + STOPPING) == {"one_attempt_at_a_time"}
