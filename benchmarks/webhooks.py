"""Webhooks through a real `hud serve` on PostgreSQL and Redis, over loopback. The repository is simulated.

First, on an idle system: the time from a failed job's webhook to the edit of the comment. Then a steady stream, beside
the same stream to /healthz, the barest view of the same server. Each request has a new connection, and is timed
from when it was due, so a server that falls behind cannot hide it.
"""

import argparse
import http.client
import statistics
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from pathlib import Path
from urllib.parse import urlsplit

from scratch import machine, start_django

from hud.simulator.formats import job_log
from hud.simulator.github import LocalGitHub
from hud.simulator.github.webhooks import Webhook, Webhooks
from hud.simulator.world import Step, World
from tests.support.processes import environment, serving
from tests.support.servers import free_port, postgres_server, redis_server, wait_until

SECRET = "benchmark"
JOBS_PER_RUN = 49
STEPS = [Step(f"Step {number} of a job that has as many as PyTorch's", 1) for number in range(50)]
SENDERS = 64
GITHUB_PATIENCE_SECONDS = 10


def send(url: str, webhook: Webhook | None) -> int:
    """Post a webhook, or without one request the bare view. Return the status, or 0 for no response."""
    connection = http.client.HTTPConnection(urlsplit(url).netloc, timeout=GITHUB_PATIENCE_SECONDS)
    try:
        if webhook:
            connection.request("POST", "/webhooks/github", webhook.body, webhook.headers(SECRET))
        else:
            connection.request("GET", "/healthz")
        response = connection.getresponse()
        response.read()
        return response.status
    except (OSError, http.client.HTTPException):
        return 0
    finally:
        connection.close()


def stream(name: str, url: str, webhooks: Sequence[Webhook | None], rate: int) -> Counter[int]:
    """Send the webhooks at `rate` a second, print their latencies, and return how often each status came."""

    def timed(webhook: Webhook | None, due: float) -> tuple[int, float]:
        return send(url, webhook), time.monotonic() - due

    began = time.monotonic()
    sent = []
    with ThreadPoolExecutor(SENDERS) as senders:
        for number, webhook in enumerate(webhooks):
            due = began + number / rate
            time.sleep(max(due - time.monotonic(), 0))
            sent.append(senders.submit(timed, webhook, due))
    seconds = time.monotonic() - began
    results = [item.result() for item in sent]
    statuses = Counter(status for status, _ in results)
    percentiles = dict(enumerate(statistics.quantiles([1000 * delay for _, delay in results], n=100), 1))
    median = percentiles[50]
    p99 = percentiles[99]
    print(
        f"{name}: {len(results):,} in {seconds:.1f} s, {len(results) / seconds:.0f} a second; "
        f"median {median:.0f} ms, p99 {p99:.0f} ms; answers {dict(statuses)}"
    )
    return statuses


def unlisted_work(github: LocalGitHub, count: int) -> tuple[list[Webhook], set[int], set[int]]:
    """Return webhooks that each bring one run or job, then the ids of those runs and of those jobs.

    GitHub lists none of the jobs, so polling cannot make up for a lost webhook.
    """
    world = github.world
    hooks = Webhooks(github)
    at = datetime.now(UTC) - timedelta(minutes=5)
    webhooks: list[Webhook] = []
    runs = set()
    jobs = set()
    while len(webhooks) < count:
        run = world.add_run(world.add_commit(at), workflow="trunk", status="in_progress")
        runs.add(run.id)
        webhooks.append(hooks.run(run))
        for shard in range(1, min(JOBS_PER_RUN, count - len(webhooks)) + 1):
            status = ("queued", "in_progress", None)[shard % 3]
            job = world.add_job(run, f"linux / test (default, {shard}, {JOBS_PER_RUN})", steps=STEPS, status=status)
            jobs.add(job.id)
            webhooks.append(hooks.job(job))
        run.jobs.clear()
    return webhooks, runs, jobs


def measure_stream(url: str, github: LocalGitHub, rate: int, seconds: int) -> bool:
    """Time a steady stream of webhooks, and return whether all were accepted and stored."""
    from hud.ci.models import Job, Run
    from hud.sync.models import Delivery

    stream("bare view", url, [None] * rate * seconds, rate)
    webhooks, runs, jobs = unlisted_work(github, rate * seconds)
    size = statistics.mean(len(webhook.body) for webhook in webhooks) / 1024
    statuses = stream(f"webhooks of {size:.0f} KB", url, webhooks, rate)
    ended = time.monotonic()
    wait_until(lambda: not Delivery.objects.exists(), "the workers", seconds=600)
    lost = len(runs - set(Run.objects.values_list("id", flat=True)))
    lost += len(jobs - set(Job.objects.values_list("id", flat=True)))
    print(f"all processed {time.monotonic() - ended:.1f} s after the last answer; {lost} lost")
    return not lost and set(statuses) == {202}


def measure_comment(url: str, github: LocalGitHub, rounds: int) -> None:
    """Time how long a failed job's webhook takes to reach the bot's comment."""
    world = github.world
    hooks = Webhooks(github)
    delays = []

    def written(text: str) -> Callable[[], datetime | None]:
        seen = len(github.requests)
        return lambda: next(
            (item.at for item in github.requests[seen:] if "comments" in item.path and text in str(item.body)), None
        )

    for number in range(rounds):
        at = datetime.now(UTC) - timedelta(minutes=5)
        pull = world.add_pull(at)
        run = world.add_run(pull.head, pull=pull)
        log = job_log(f"ValueError: fault{number}", exit_code=1)
        job = world.add_job(run, "test", conclusion="failure", log=log, status="in_progress")
        world.add_job(run, "slow test", status="in_progress")
        first_comment = written(pull.head.sha[:7])
        for webhook in (hooks.pull(pull, "opened"), hooks.run(run), *map(hooks.job, run.jobs)):
            send(url, webhook)
        wait_until(first_comment, "the first comment")
        wait_for_idle()
        # Each round meets the scheduler at another point of its beat.
        time.sleep(1 + number * 0.7 % 3)
        job.status = None
        edit = written(f"fault{number}")
        sent_at = datetime.now(UTC)
        send(url, hooks.job(job))
        delays.append((wait_until(edit, "the edited comment") - sent_at).total_seconds())
    print(
        f"failed job's webhook to the comment with its error, {rounds} times: "
        f"median {statistics.median(delays):.2f} s, slowest {max(delays):.2f} s"
    )


def wait_for_idle() -> None:
    from hud.core.models import Work

    wait_until(lambda: not Work.objects.filter(due_at__lte=datetime.now(UTC), set_aside=False).exists(), "idleness")


def add_repository_with_bot(world: World) -> None:
    from hud.bot.services.settings import save_bot_settings
    from hud.sync.services.repositories import add_repository

    repository = add_repository(world.name)
    # As for PyTorch, passing jobs on other hardware are stored but their logs are not read.
    repository.focus = ["mi200"]
    repository.save()
    save_bot_settings(repository, mode="on")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rate", type=int, default=200, help="webhooks a second")
    parser.add_argument("--seconds", type=int, default=30, help="0 leaves the stream out")
    parser.add_argument("--rounds", type=int, default=10, help="failed jobs to time; 0 leaves them out")
    options = parser.parse_args()
    world = World()
    world.add_job(world.add_run(world.add_commit(datetime.now(UTC) - timedelta(hours=1))), "test")
    with (
        tempfile.TemporaryDirectory() as name,
        postgres_server(free_port(), durable=True) as database,
        redis_server(free_port()) as broker,
        LocalGitHub(world) as github,
    ):
        folder = Path(name)
        settings = {"DATABASE_URL": database, "REDIS_URL": broker, "GITHUB_WEBHOOK_SECRET": SECRET}
        settings["HUD_GITHUB_WRITES_PER_MINUTE"] = "1000000"
        start_django(folder, GITHUB_API_URL=github.url, GITHUB_TOKEN=github.token, **settings)
        add_repository_with_bot(world)
        with serving(env=environment(folder, github, **settings), log=folder / "log") as server:
            print(f"{machine()}; PostgreSQL with fsync, Redis, the server and the sender all on it")
            wait_for_idle()
            if options.rounds:
                measure_comment(server.url, github, options.rounds)
            if options.seconds and not measure_stream(server.url, github, options.rate, options.seconds):
                sys.exit(f"Some webhooks were refused or lost. The server said:\n{server.output}")


if __name__ == "__main__":
    main()
