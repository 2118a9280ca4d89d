"""The faults. Each is given `send`, which starts a wave of ingest, and returns once it has struck and is mended."""

import os
import signal
import threading
from contextlib import contextmanager, suppress
from datetime import timedelta

import psycopg
import redis
import requests
from django.utils import timezone

from hud.simulator.github.faults import HttpFault

TABLES = ("job", "joblog", "failure", "artifact", "pack", "usagelog", "change", "failureverdict", "jobverdict")
ROUTES = ("jobs", "log_blob", "artifacts", "artifact_blob", "compare")
BLOCKED = "SELECT 1 FROM pg_locks WHERE NOT granted AND locktype = 'relation'"


@contextmanager
def in_mid_ingest(hud, send, random):
    """A worker is held in the middle of its work: at a write to one table, or on SQLite at a request to GitHub."""
    if hud.embedded:
        with _at_a_request(hud, send, random.choice(ROUTES)):
            yield
        return
    table = random.choice(TABLES)
    with hud.connect() as holder:
        holder.execute(f"BEGIN; LOCK TABLE hud_{table} IN SHARE MODE")
        send()
        hud.wait(lambda: hud.sql(BLOCKED), f"a write to {table}")
        yield
        # A restart of PostgreSQL has ended the lock already.
        with suppress(psycopg.OperationalError):
            holder.execute("ROLLBACK")


@contextmanager
def _at_a_request(hud, send, route):
    reached = threading.Event()
    struck = threading.Event()
    hud.github.traps[route] = lambda: (reached.set(), struck.wait())
    try:
        send()
        hud.wait(reached.is_set, f"a request for {route}")
        yield
    finally:
        del hud.github.traps[route]
        struck.set()


def kill_the_processes_of_a_worker(hud, send, random):
    with in_mid_ingest(hud, send, random):
        hud.kill(hud.processes("worker")[1])


def kill_a_worker(hud, send, random):
    with in_mid_ingest(hud, send, random):
        parent, pool = hud.processes("worker")
        hud.kill(parent + pool)


def kill_beat(hud, send, random):
    with in_mid_ingest(hud, send, random):
        hud.kill(hud.wait(lambda: hud.processes("beat")[0], "beat"))


def kill_all_of_serve(hud, send, random):
    with in_mid_ingest(hud, send, random):
        os.killpg(hud.server.process.pid, signal.SIGKILL)
        hud.wait(lambda: not hud.server.processes(), "every process to end")
    hud.running.close()
    hud.serve()


def kill_as_a_comment_is_posted(hud, send, random):
    """GitHub has the comment, and the worker never hears so."""
    with _at_a_request(hud, send, "add_comment"):
        hud.kill(hud.processes("worker")[1])


def freeze_a_worker_past_its_lease(hud, send, random):
    """It wakes with GitHub's answer in hand, after another worker has done the item."""
    frozen = hud.data / "frozen"
    frozen.unlink(missing_ok=True)
    (hud.data / "freeze").touch()
    send()
    hud.wait(frozen.is_symlink, "a worker to freeze")
    hud.wait(lambda: not hud.sql("SELECT 1 FROM hud_work WHERE kind = 'pull'"), "its work to be taken over")
    with _until_logged(hud, "lost its lease"):
        os.kill(int(frozen.readlink().name), signal.SIGCONT)


def hang_a_handler(hud, send, random):
    """One try is interrupted. The next cannot be, so its process has to exit."""
    with _until_logged(hud, "exceeded the time limit"), _until_logged(hud, "in hang_uninterruptibly"):
        (hud.data / "hang").touch()
        (hud.data / "hang_uninterruptibly").touch()
        send()


@contextmanager
def _until_logged(hud, words):
    before = hud.server.log.read_text().count(words)
    yield
    hud.wait(lambda: hud.server.log.read_text().count(words) > before, f"{words!r} in the log")


def flush_redis(hud, send, random):
    with in_mid_ingest(hud, send, random), redis.from_url(hud.env["REDIS_URL"]) as client:
        client.flushall()


def restart_redis(hud, send, random):
    """Pages work meanwhile."""
    with in_mid_ingest(hud, send, random):
        hud.redis.close()
    name = hud.world.name
    ((job, pull),) = hud.sql("SELECT min(id), min(pull) FROM hud_job WHERE failed")
    pages = [f"repos/{name}/{page}" for page in ("", "status", "flaky", "hosts")]
    pages += [f"hud/{name}/main", f"{name}/job/{job}", f"{name}/job/{job}/log", f"{name}/pull/{pull}"]
    for path in ("healthz", "metrics", f"api/v1/repos/{name}/jobs", *pages):
        assert requests.get(f"{hud.server.url}/{path}", timeout=60).status_code == 200, path
    hud.start_redis()


def restart_postgresql(hud, send, random):
    with in_mid_ingest(hud, send, random), hud.database_down():
        assert not requests.get(f"{hud.server.url}/healthz", timeout=60).ok


def refuse_stored_logs(hud, send, random):
    _refuse_writes(hud, send, "files")


def refuse_downloads(hud, send, random):
    _refuse_writes(hud, send, "scratch")


def _refuse_writes(hud, send, name):
    """A file takes the folder's place, since root can write whatever the permissions are."""

    def link_to(target):
        (hud.data / "link").symlink_to(target)
        (hud.data / "link").replace(hud.data / name)

    link_to(hud.server.log)
    send()
    hud.wait(
        lambda: "nothing can be stored" in hud.server.get(f"/repos/{hud.world.name}/status"), "the cause to be shown"
    )
    link_to(hud.folder / name)


def spoil_githubs_answers(hud, send, random):
    """Three in a row outlast the quick retries within one try."""
    plan = [
        (random.choice(ROUTES[::2]), HttpFault.BAD_GATEWAY, 3),
        (random.choice(ROUTES[::2]), HttpFault.SECONDARY_LIMIT, 1),
        (random.choice(ROUTES[::2]), HttpFault.STALLED, 1),
        ("log_blob", HttpFault.TRUNCATED, 3),
        ("artifact_blob", HttpFault.TRUNCATED, 1),
        ("artifact_blob", HttpFault.STALLED, 1),
        ("add_comment", HttpFault.ANSWER_LOST, 1),
    ]
    for route, fault, times in plan:
        hud.github.fail(route, fault, times)
    send()
    hud.wait(lambda: not hud.github.faults.waiting, "GitHub's faults to be met")


def spend_githubs_budget(hud, send, random):
    budget = hud.github.budget

    def spend():
        del hud.github.traps["jobs"]
        budget.used, budget.reset = budget.limit, int((timezone.now() + timedelta(seconds=2)).timestamp())

    hud.github.traps["jobs"] = spend
    send()
    hud.wait(lambda: "jobs" not in hud.github.traps, "the budget to be spent")


IN_A_WORKER = (freeze_a_worker_past_its_lease, hang_a_handler)
"""These need `traps.py`, which `--real-waits` does not load."""
ANYWHERE = (
    kill_the_processes_of_a_worker,
    kill_a_worker,
    kill_beat,
    kill_all_of_serve,
    kill_as_a_comment_is_posted,
    *IN_A_WORKER,
    refuse_stored_logs,
    refuse_downloads,
    spoil_githubs_answers,
    spend_githubs_budget,
)
OF_SERVERS = (flush_redis, restart_redis, restart_postgresql)
