"""What a repository with PyTorch's volume costs of GitHub's 5,000 requests an hour. Repository and clock are simulated.

The first sync starts from nothing, with the built-in preset and no S3 copies. Then the clock runs on, and the hours in
which nothing is left to backfill give the cost of staying current.
"""

import argparse
import tempfile
from collections import Counter
from datetime import UTC, datetime, timedelta
from pathlib import Path

import time_machine
from scratch import start_django

from hud.simulator.github import LocalGitHub
from hud.simulator.volume import pytorch_volume_world
from hud.simulator.world import World

START = datetime(2026, 3, 18, 9, tzinfo=UTC)
HOUR = timedelta(hours=1)
DAY = timedelta(days=1)
TICK = timedelta(seconds=30)
SECONDS_PER_REQUEST = 0.3
MI200_LABELS = ("mi210", "mi250", "linux.rocm.gpu.2", "linux.rocm.gpu.4")


def recent_mi200_failures(world: World, since: datetime) -> set[int]:
    """Return the ids of the MI200 jobs that failed in the day before the start, in the runs that a sync reads."""
    runs = [run.filled() for run in world.runs.values() if max(since, START - 2 * DAY) <= run.created_at <= START]
    return {
        job.id
        for run in runs
        for job in run.jobs
        if job.conclusion == "failure"
        and START - DAY < job.completed_at <= START
        and any(name in label for name in MI200_LABELS for label in job.labels)
    }


def requests_used(github: LocalGitHub) -> int:
    """Return how many requests have counted against the rate limit."""
    return sum(request.counted for request in github.requests)


def first_sync(world: World, github: LocalGitHub, clock: time_machine.Traveller, days: float) -> None:
    """Sync from nothing until the last day's MI200 failures show, and print how many requests that took."""
    from hud.ci.models import Failure
    from hud.site.worker import run_next_work
    from hud.sync.services.repositories import add_repository, request_sync

    since = START - days * DAY
    wanted = recent_mi200_failures(world, since)
    request_sync(add_repository(world.name, since), since)
    shown = Failure.objects.filter(job_id__in=wanted, recovered=False).values("job_id").distinct()
    while shown.count() < len(wanted) and run_next_work():
        clock.move_to(START + timedelta(seconds=requests_used(github) * SECONDS_PER_REQUEST))
    print(f"{shown.count()} of the last day's {len(wanted)} MI200 failures show after {requests_used(github)} requests")


def switch_bot_on() -> None:
    from hud.bot.services.settings import save_bot_settings
    from hud.core.models import Repository

    save_bot_settings(Repository.objects.get(), mode="on", reruns_infra=True, keeps_issues=True)


def stay_current(github: LocalGitHub, clock: time_machine.Traveller, hours: int) -> None:
    """Run the clock, and print the requests of each hour."""
    from django.utils import timezone

    from hud.ci.models import Job
    from hud.core.models import Work
    from hud.core.models.work import BACKFILL_PENALTY
    from hud.site.worker import run_next_work
    from hud.sync.services.polling import schedule_polls

    for hour in range(1, hours + 1):
        backfilling = (
            hour == 1 or Work.objects.filter(priority__gte=BACKFILL_PENALTY, due_at__lte=timezone.now()).exists()
        )
        github.requests.clear()
        # The hours are those of GitHub's rate limit, which began with the first request.
        while timezone.now() < START + hour * HOUR:
            schedule_polls()
            while run_next_work():
                pass
            clock.shift(TICK)
        free = sum(request.status == 304 for request in github.requests)
        refused = sum(request.status == 403 for request in github.requests)
        routes = Counter(request.route for request in github.requests if request.counted).most_common(8)
        state = "backfilling" if backfilling else "current"
        print(
            f"hour {hour} ({state}): {requests_used(github):,} requests, {free} more"
            f" answered 304, {refused} refused; {Job.objects.count():,} jobs stored; most on {dict(routes)}",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--days", type=float, default=14, help="of history to backfill")
    parser.add_argument("--hours", type=int, default=10, help="to run the clock for")
    parser.add_argument("--bot", action="store_true", help="with comments, checks, commands and automation on")
    options = parser.parse_args()
    world = pytorch_volume_world(START + (options.hours + 1) * HOUR, days=options.days + 1)
    with (
        tempfile.TemporaryDirectory() as scratch,
        time_machine.travel(START, tick=False) as clock,
        LocalGitHub(world, clock=lambda: datetime.now(UTC)) as github,
    ):
        unpaced = {"HUD_GITHUB_WRITES_PER_MINUTE": "1000000"}
        start_django(Path(scratch), GITHUB_API_URL=github.url, GITHUB_TOKEN=github.token, **unpaced)
        first_sync(world, github, clock, options.days)
        if options.bot:
            switch_bot_on()
        stay_current(github, clock, options.hours)


if __name__ == "__main__":
    main()
