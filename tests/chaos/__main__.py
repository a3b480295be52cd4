"""`python -m tests.chaos`: run the fault campaign, and exit with status 1 if a promise was broken."""

import argparse
import random
import shutil
import signal
import sys
import tempfile
from collections import Counter
from functools import partial
from pathlib import Path

from tests.chaos.campaign import Plan, run_campaign
from tests.chaos.faults import FAULTS

JOBS_PER_ROUND = 100_000
LONG_ROUNDS = 10
SHOWN_PER_RULE = 5

say = partial(print, flush=True)


def parse_arguments():
    parser = argparse.ArgumentParser(prog="python -m tests.chaos", description="Run jobs through injected faults.")
    parser.add_argument("--seed", type=int, default=random.randrange(10**6), help="default: a new one, printed")
    parser.add_argument("--jobs", type=int, help=f"at least this many per store; default {JOBS_PER_ROUND:,} a round")
    parser.add_argument("--store", type=str.lower, choices=list(FAULTS), help="default: each in turn")
    parser.add_argument("--long", action="store_true", help=f"{LONG_ROUNDS} rounds of faults instead of one")
    arguments = parser.parse_args()
    if arguments.jobs is not None and arguments.jobs < 1:
        parser.error(f"--jobs must be at least 1, got {arguments.jobs}")
    return arguments


def figures(report):
    history = report.history
    jobs, attempts = history.jobs.values(), history.attempts
    return {
        "Jobs accepted": sum(bool(job.accepted) for job in jobs),
        "Handles resolved": sum(len(job.resolved) for job in jobs),
        "Attempts": len(attempts),
        "Effects committed": sum(len(job.effects) for job in jobs),
        "Faults proved": report.struck.total(),
        "Processes killed": len(history.killed),
        "Leases lost by live workers": len(history.others["lease lost"]),
        "Attempts cut short by a kill": sum(attempt.outcome == "killed" for attempt in attempts),
        "Attempts exempt from limits": sum(attempt.owned_until < attempt.end for attempt in attempts),
        "Jobs that returned more than once": sum(
            sum(attempt.outcome == "returned" for attempt in job.attempts) > 1 for job in jobs
        ),
        "Commits refused by the fence": sum(attempt.error.startswith("LeaseLost") for attempt in attempts),
        "Jobs whose submit raised": len(history.others["refused"]),
        "Seconds": round(report.seconds),
        "Violations": len(report.violations),
    }


def run_and_report(plan):
    """Returns whether every promise held. If not, the evidence is kept."""
    folder = Path(tempfile.mkdtemp(prefix=f"taskmill-chaos-{plan.store}-"))
    say(f"{plan.store}: seed {plan.seed}, at least {plan.jobs:,} jobs, ledger and logs in {folder}")
    report = run_campaign(plan, folder, say)
    for label, number in figures(report).items():
        say(f"  {label:34} {number:>10,}")
    for rule, count in Counter(violation.rule for violation in report.violations).items():
        say(f"BROKEN: {rule}, {count:,} times")
        for detail in [detail for broken, detail in report.violations if broken == rule][:SHOWN_PER_RULE]:
            say(f"  {detail}")
    if not report.violations:
        shutil.rmtree(folder)
    return not report.violations


def main():
    arguments = parse_arguments()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that it cleans up as after Ctrl-C
    rounds = LONG_ROUNDS if arguments.long else 1
    jobs = arguments.jobs or JOBS_PER_ROUND * rounds
    stores = [arguments.store] if arguments.store else FAULTS
    held = [run_and_report(Plan(store, arguments.seed, jobs, rounds)) for store in stores]
    return 0 if all(held) else 1


if __name__ == "__main__":
    sys.exit(main())
