"""The bad day's cases for verdicts and comments. `bad_day.py` runs them."""

import time
from collections import Counter
from collections.abc import Callable
from datetime import UTC, datetime
from itertools import pairwise
from statistics import median
from typing import Any, NamedTuple

from bad_day_data import NAME, BadDay, released, write_storm

REPEATS = 3
PULLS = 20


class Timing(NamedTuple):
    """The CPU seconds until something had happened, until all work was done, and of the longest work item."""

    reached: float
    total: float
    longest: float


def run_work(is_reached: Callable[[], bool] = lambda: True, *, with_github: bool = False) -> Timing:
    """Do all the work that is due, as one worker. `is_reached` is asked after each commit to the database."""
    from django.db import connection
    from django.db.models import Q

    run_next_work = released("hud.services.working:work_once")
    began = time.thread_time()
    reached: list[float] = []
    commit = connection.commit

    def commit_and_check() -> None:
        commit()
        if not reached and is_reached():
            reached.append(time.thread_time() - began)

    connection.commit = commit_and_check
    ends = [began]
    try:
        while run_next_work(Q(needs_github=False) | Q(kind="comment") if with_github else Q(needs_github=False)):
            ends.append(time.thread_time())
    finally:
        del connection.commit
    errors = released("hud.models:Work").objects.exclude(error="").values_list("kind", "error")
    if errors:
        raise RuntimeError(f"Some work has failed: {list(errors)}")
    if not reached:
        raise RuntimeError("All work is done, but what was to be timed has not happened.")
    return Timing(reached[0], ends[-1] - began, max(end - start for start, end in pairwise(ends)))


def judge(job_id: int) -> Timing:
    """Time one new job until it has its verdict."""
    from hud.models import JobVerdict

    return run_work(JobVerdict.objects.filter(job_id=job_id).exists)


def _medians(timings: list[Timing]) -> str:
    reached, total, _ = map(median, zip(*timings, strict=True))
    return f"judged in {reached:.2f} s; {total:.2f} s with all that follows"


def one_gpu_error(scale: int) -> str:
    """Time one more trunk job, after `10 * scale` in which the same 300 tests failed."""
    day = BadDay(tests=300, shards=1)
    for position in range(3 + 10 * scale):
        day.add_commit(broken=position >= 3)
    run_work()
    return f"after {10 * scale} jobs: {_medians([judge(*day.add_commit(broken=True)) for _ in range(REPEATS)])}"


def storm(scale: int) -> str:
    """Time an unrelated comment while the whole storm waits for triage, then single jobs of one more pull request."""
    from django.conf import settings

    from hud.models import BotSettings, PullThread
    from hud.simulator.github import LocalGitHub
    from hud.simulator.world import World

    tests = 500 * scale
    day = write_storm(tests, pulls=0)
    run_work()
    world = World(NAME)
    for _ in range(PULLS + 3):
        world.add_pull(datetime.now(UTC))
    bot = BotSettings.objects.create(mode="on", switched_on_at=datetime.now(UTC), sets_check=False, **day.owned)

    def comment_on(number: int) -> Timing:
        day.add_pull(number, broken=False, own_failure=True, shards=[number % day.shards])
        written = PullThread.objects.filter(number=number, comment_id__isnull=False)
        timing = run_work(written.exists, with_github=True)
        if "1 failure needs your attention" not in world.pulls[number].comments[0].body:
            raise RuntimeError(f"The comment on #{number} does not name its failure.")
        return timing

    with LocalGitHub(world) as github:
        settings.GITHUB_API_URL = github.url
        settings.GITHUB_TOKEN = github.token
        # The first comment also pays for imports.
        comment_on(PULLS + 3)
        alone = comment_on(PULLS + 1)
        for number in range(1, PULLS + 1):
            day.add_pull(number, broken=True)
        beside = comment_on(PULLS + 2)
    bot.delete()
    timings = [judge(*day.add_pull(PULLS + 4, broken=True, shards=[shard])) for shard in range(REPEATS)]
    return (
        f"{tests:,} tests: one more job {_medians(timings)}. An unrelated comment takes {beside.reached:.2f} s behind "
        f"all {PULLS} pull requests, {alone.reached:.2f} s alone. They take {beside.total:.0f} s, "
        f"in work items of at most {beside.longest:.1f} s"
    )


def inherited_failures(scale: int) -> str:
    """Judge a pull request that inherits `60 * scale` failures and has one of its own."""
    from django.test import Client

    day = write_storm(60 * scale, pulls=0, shards=1)
    run_work()
    [job_id] = day.add_pull(1, broken=True, own_failure=True)
    timing = judge(job_id)
    failures: list[Any] = Client(SERVER_NAME="localhost").get(f"/api/v1/repos/{NAME}/jobs/{job_id}").json()["failures"]
    verdicts = [failure["verdict"] for failure in failures]
    counts = ", ".join(f"{count} {verdict}" for verdict, count in Counter(verdicts).items())
    place = f"the API lists the new one at {verdicts.index('new') + 1}" if "new" in verdicts else "none is new"
    return f"judged in {timing.reached:.2f} s: {counts}; {place}"


CASES = {
    "300 tests keep failing with one GPU error, and one more job arrives": one_gpu_error,
    f"A storm: one commit breaks tests on 18 shards, and {PULLS} pull requests inherit it": storm,
    "A pull request inherits failures, and has one of its own": inherited_failures,
}
