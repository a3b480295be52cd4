"""The faults. Each returns whether it saw proof that it struck; if not, the campaign tries it again."""

import contextlib
import signal
import time

from tests.chaos.tasks import LEASE

PROOF_SECONDS = 5 * LEASE


def kill_worker(run):
    """Proof: a job that it was running starts again elsewhere."""
    victim = _just_started_a_slow_job(run)
    again = _next(run, "started", id=victim.id)
    _signal(run, victim.process, signal.SIGKILL)
    return _proof(run, again)


def freeze_worker(run):
    """Proof: its job ends elsewhere meanwhile; then it wakes, tries to complete the job, and finds its lease gone."""
    victim = _just_started_a_slow_job(run)
    overtaken = _next(run, "returned", id=victim.id, attempt=victim.attempt + 1)
    # A frozen process may hold SQLite's one write lock, and then nobody can renew a lease.
    with _cut_off(run, "" if run.store.name == "sqlite" else victim.process):
        _signal(run, victim.process, signal.SIGSTOP)
        was_overtaken = _proof(run, overtaken, 3 * LEASE)
        woke = _next(run, "returned", "raised", id=victim.id, process=victim.process)
        lost = _next(run, "lease lost", process=victim.process)
        _signal(run, victim.process, signal.SIGCONT)
    return was_overtaken and _proof(run, woke) and _proof(run, lost)


def terminate_worker(run):
    """Proof: it was running a job, and it exits with status 0."""
    victim = _just_started_a_slow_job(run)
    exited = _next(run, "exited", name=victim.process)
    _signal(run, victim.process, signal.SIGTERM)
    return run.fleet.wait(f"{victim.process} to obey SIGTERM", exited).detail == 0


def block_loop(run):
    """Proof: one attempt held its worker's loop for two and a half leases."""
    ended = _next(run, "returned", kind="hog", attempt=1)
    started = _submit(run, "hog")
    return started.attempt == 1 and _proof(run, ended)


def poison_job(run):
    """Proof: it killed a worker, and its handle resolved."""
    resolved = _next(run, "resolved", kind="poison")
    killed = _next(run, "exited", detail=-signal.SIGKILL)
    _submit(run, "poison")
    run.fleet.wait("the job that kills workers to be given up", resolved)
    return killed()


def kill_producer(run):
    """Proof: it left handles unresolved. Its replacement gets those by id."""
    victim = run.random.choice(sorted(run.fleet.producers))
    run.fleet.wait("a submit", _next(run, "accepted", kind="slow_effect", process=victim))
    run.fleet.producers[victim].kill()
    run.fleet.bury(victim)
    own = [event for event in run.ledger.events if event.process == victim]
    left = {event.id: event.name for event in own if event.what == "accepted"}
    for event in own:
        if event.what == "resolved" and event.kind not in ("keyed", "unique"):  # those may have a second handle
            left.pop(event.id, None)
    heir = run.fleet.start("producer")
    for id, name in left.items():
        run.fleet.tell(heir, "adopt", name, id)
    return any(name.startswith("slow_effect") for name in left.values())


def crash_postgres(run):
    """Proof: a submit raised during the outage, and the server then replayed its log."""
    cluster = run.store.cluster
    replays = cluster.log.read_text().count("automatic recovery in progress")
    refused = _next(run, "refused")
    with _cut_off(run):
        cluster.stop("immediate")
        run.fleet.pause(run.random.uniform(0.5, 1.5) * LEASE)
        was_felt = _proof(run, refused)
        cluster.start()
    return was_felt and cluster.log.read_text().count("automatic recovery in progress") > replays


def cut_connections(run):
    """Proof: each proxy had open connections to cut."""
    cut = dict.fromkeys(run.store.proxies.values(), 0)
    for _ in range(3):
        for proxy in cut:
            cut[proxy] += proxy.cut()
        run.fleet.pause(run.random.uniform(0.3, 0.6))
    return all(cut.values())


def silence_connections(run):
    """Proof: open connections were silenced. They stay so, and taskmill has to notice by itself."""
    with _cut_off(run):
        silenced = [run.store.proxies[role].silence() for role in ("producer", "worker")]
        run.wait_for_service()
    return all(silenced)


def lose_replies(run):
    """Proof: on each proxy a COMMIT reached the server, and the connection was cut in place of the reply."""
    proxies = run.store.proxies
    traps = [(proxy, b"COMMIT\0") for proxy in proxies.values()] * 2
    # Claims and lone submits are single statements with no COMMIT, so these go by a value that they carry.
    traps += [(proxies["worker"], b"default"), (proxies["producer"], b"plain:")] * 4
    run.random.shuffle(traps)
    for proxy, marker in traps:
        if not _proof(run, proxy.cut_before_reply(marker).is_set):
            return False
        run.fleet.pause(0.1)
    return True


def fill_disk(run):
    """Proof: a submit raised SQLite's own error for a write that failed."""
    path = run.store.path
    refused = run.ledger.search(lambda event: event.what == "refused" and "disk" in event.detail)
    with _cut_off(run):
        run.fleet.limit_file_size(min(file.stat().st_size for file in (path, path.with_name(f"{path.name}-wal"))))
        was_felt = _proof(run, refused)
        run.fleet.pause(run.random.uniform(0.5, 1.5) * LEASE)
        run.fleet.limit_file_size()
    return was_felt


_OF_PROCESSES = [kill_worker, freeze_worker, terminate_worker, block_loop, poison_job, kill_producer]
FAULTS = {
    "sqlite": [*_OF_PROCESSES, fill_disk],
    "postgres": [*_OF_PROCESSES, crash_postgres, cut_connections, silence_connections, lose_replies],
}


def _next(run, *whats, **fields):
    return run.ledger.search(
        lambda event: event.what in whats and all(getattr(event, name) == value for name, value in fields.items())
    )


def _proof(run, condition, at_most=PROOF_SECONDS):
    return run.fleet.wait("proof of a fault", condition, at_most)


def _just_started_a_slow_job(run):
    return run.fleet.wait("a slow job to start", _next(run, "started", kind="slow_effect"))


def _submit(run, kind):
    started = _next(run, "started", kind=kind)
    run.fleet.tell(run.random.choice(sorted(run.fleet.producers)), "submit", kind)
    return run.fleet.wait(f"the {kind} job to start", started)


def _signal(run, worker, number):
    if worker in run.fleet.workers:
        run.fleet.workers[worker].send_signal(number)


@contextlib.contextmanager
def _cut_off(run, process=""):
    """Note a spell in which `process`, or every process, may be unable to renew its lease."""
    since = time.monotonic()
    try:
        yield
    finally:
        run.ledger.note("cut off", process, since)
