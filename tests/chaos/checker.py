"""Holds a history to taskmill's promises. Each rule yields a sentence for every breach."""

from collections import Counter, defaultdict
from itertools import pairwise
from typing import NamedTuple

from tests.chaos.ledger import lane_of, result_of
from tests.chaos.tasks import CREW_LIMIT, DOOMED_RETRIES, QUEUE_LIMIT, WITH_EFFECT

_FAILURES = {"doomed": "ValueError", "poison": "WorkerLost"}


class Violation(NamedTuple):
    rule: str
    detail: str


def no_job_lost(history):
    for job in history.jobs.values():
        if job.accepted and not _has_done_its_part(history, job):
            yield f"{job} was accepted, and has had only {[attempt.outcome for attempt in job.attempts]}"


def stored_once(history):
    """One submit, even one that raised or was repeated inside taskmill, or one lasting key, makes one job."""
    for name, count in Counter(job.name for job in history.jobs.values() if job.kind != "keyed").items():
        if count > 1:
            yield f"{name} became {count} jobs"


def effect_exactly_once(history):
    for job in history.jobs.values():
        if job.kind in WITH_EFFECT and len(job.effects) != 1:
            yield f"{job} took effect {len(job.effects)} times, in attempts {job.effects}"


def handle_resolved(history):
    for job in history.jobs.values():
        waiting = Counter(event.process for event in job.accepted if event.process.startswith("producer"))
        waiting.subtract(event.process for event in job.resolved)
        for process in +waiting:
            if not (process in history.killed and job.resolved):  # its replacement gets the handle
                yield f"the handle of {job} in {process} never resolved"


def right_outcome(history):
    """Only the last attempt owns the job, so an earlier one's result or effect has got past the fence."""
    for job in history.jobs.values():
        last = job.last_attempt
        failure = _expected_failure(history, job)
        for event in job.resolved:
            if failure:
                is_right = event.detail.startswith(f"JobFailed: {failure}")
            else:
                is_right = event.detail == result_of(event.name, last)
            if not is_right:
                yield f"{job}, whose last attempt was {last}, resolved as {event.detail!r}"
        if any(attempt != last for attempt in job.effects):
            yield f"{job}, whose last attempt was {last}, took effect in attempts {job.effects}"


def lease_kept(history):
    for event in history.unexplained_losses:
        yield f"{event.process} lost its lease at {event.at:.3f}, though it was alive and could reach the store"


def one_attempt_at_a_time(history):
    for job in history.jobs.values():
        if len(job.attempts) > 1:
            yield from _crowding(job.attempts, 1)


def limits_kept(history):
    limits = {"keyed": 1, "ordered": 1, "crew": CREW_LIMIT, "limited": QUEUE_LIMIT}
    for (kind, _), attempts in _by_lane(history, limits).items():
        yield from _crowding(attempts, limits[kind])


def group_order(history):
    for attempts in _by_lane(history, ["ordered"]).values():
        # A submit that raised may be stored later than the next one, so it has no place in the order.
        placed = [attempt for attempt in _owned(attempts) if history.jobs[attempt.id].accepted]
        for earlier, later in pairwise(placed):
            if later.name < earlier.name:
                yield f"{later} started after {earlier}"


def dependencies_first(history):
    for job in history.jobs.values():
        if job.dependency and job.attempts:
            needed = history.jobs[job.dependency]
            # `complete_in` completes a job before its attempt ends.
            done_at = [attempt.start for attempt in needed.attempts if attempt.number in needed.effects]
            done_at += [attempt.end for attempt in needed.attempts if attempt.outcome == "returned"]
            if not done_at or job.attempts[0].start < min(done_at):
                yield f"{job.attempts[0]} started before {needed} had completed"


RULES = [
    no_job_lost,
    stored_once,
    effect_exactly_once,
    handle_resolved,
    right_outcome,
    lease_kept,
    one_attempt_at_a_time,
    limits_kept,
    group_order,
    dependencies_first,
]


def check(history):
    return [Violation(rule.__name__, detail) for rule in RULES for detail in rule(history)]


def _expected_failure(history, job):
    if job.dependency and _expected_failure(history, history.jobs[job.dependency]):
        return "DependencyFailed"
    return _FAILURES.get(job.kind)


def _has_done_its_part(history, job):
    match _expected_failure(history, job):
        case "DependencyFailed":
            return True
        case "WorkerLost":
            return bool(job.attempts)
        case "ValueError":
            return sum(attempt.outcome == "raised" for attempt in job.attempts) > DOOMED_RETRIES
    return bool(job.effects) or any(attempt.outcome == "returned" for attempt in job.attempts)


def _by_lane(history, kinds):
    lanes = defaultdict(list)
    for attempt in history.attempts:
        if (kind := history.jobs[attempt.id].kind) in kinds:
            lanes[kind, lane_of(attempt.name)].append(attempt)
    return lanes


def _owned(attempts):
    return [attempt for attempt in attempts if attempt.start <= attempt.owned_until]


def _crowding(attempts, limit):
    running = []
    for attempt in _owned(attempts):
        running = [other for other in running if other.owned_until > attempt.start]
        if len(running) >= limit:
            yield f"{attempt} ran beside {', '.join(map(str, running))}, over a limit of {limit}"
        running.append(attempt)
