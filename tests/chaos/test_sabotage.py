"""Real campaigns on a taskmill that was broken on purpose."""

import pytest

from tests.chaos import faults
from tests.chaos.campaign import Plan, run_campaign


@pytest.fixture(params=list(faults.FAULTS))
def store(request):
    if request.param == "postgres":
        request.getfixturevalue("postgres")  # for its answer to a machine with no PostgreSQL
    return request.param


def rules_broken(store, folder, fault, sabotage):
    report = run_campaign(Plan(store, seed=1, jobs=1, faults=[fault], sabotage=sabotage, time_limit=110), folder)
    return {violation.rule for violation in report.violations}


def test_a_broken_fence_shows_as_an_effect_that_happened_twice(store, tmp_path):
    rules = rules_broken(store, tmp_path, faults.freeze_worker, "fence")
    assert rules == {"effect_exactly_once", "right_outcome"}


def test_a_lease_that_a_blocked_loop_cannot_renew_shows_as_attempts_that_overlap(store, tmp_path):
    rules = rules_broken(store, tmp_path, faults.block_loop, "lease")
    assert rules >= {"lease_kept", "one_attempt_at_a_time"}
