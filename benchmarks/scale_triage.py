"""Triage on top of the full history, by real Celery workers. Each function changes its database, so give it a copy."""

import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from hashlib import sha256
from pathlib import Path
from statistics import median
from typing import Any

from scale_fill import NAME
from scale_workers import is_idle, running_workers
from scratch import peak_memory, start_django

from hud.simulator.github import LocalGitHub
from hud.simulator.world import World
from tests.support.processes import environment
from tests.support.servers import free_port, redis_server, wait_until

JOBS_PER_ORIGIN = 3
POLL_SECONDS = 0.02
SAMPLE_SECONDS = 0.05
MAX_WAIT_SECONDS = 900


@dataclass
class Drain:
    """How long some workers took for a backlog. `conclusions` has a hash of each kind."""

    workers: int
    jobs: int
    seconds: float
    peak_megabytes: float
    conclusions: dict[str, str]

    def __str__(self) -> str:
        workers = f"{self.workers} workers" if self.workers > 1 else "1 worker"
        return f"{workers}: a backlog of {self.jobs:,} jobs in {self.seconds:.1f} s; peak {self.peak_megabytes:.0f} MB"


@contextmanager
def _site(database: str, folder: Path, workers: int) -> Iterator[Any]:
    """Set Django up, and yield the process of idle workers."""
    with LocalGitHub(World(NAME)) as github, redis_server(free_port()) as broker:
        settings = {"DATABASE_URL": database, "REDIS_URL": broker}
        start_django(folder, **settings)
        from hud.core.models import Work

        with running_workers(environment(folder, github, **settings), workers) as worker:
            yield worker
        errors = list(Work.objects.filter(needs_github=False).exclude(error="").values_list("kind", "error"))
        if errors:
            raise RuntimeError(f"Work has failed: {errors}")


def _finished_jobs() -> Any:
    """Return the finished jobs, newest first."""
    from hud.ci.models import Job

    return Job.objects.filter(repository__slug=NAME).finished().order_by("-created_at")


def arrive_again(job_ids: list[int]) -> None:
    """Delete what triage knows of the jobs, and mark them as ingest does."""
    from django.db import transaction

    from hud.core.models import Repository
    from hud.triage.models import FailureVerdict, Footprint
    from hud.triage.services.changes import jobs_changed

    with transaction.atomic():
        FailureVerdict.objects.filter(failure__job__in=job_ids).delete()
        Footprint.objects.filter(job__in=job_ids).delete()
        jobs_changed(Repository.objects.get(slug=NAME), job_ids)


def _seconds_until_judged(job_id: int) -> float:
    from hud.core.tasks.notify import notify_workers
    from hud.triage.models import JobVerdict

    arrive_again([job_id])
    began = time.monotonic()
    notify_workers()
    while not JobVerdict.objects.filter(job_id=job_id).exists():
        if time.monotonic() > began + MAX_WAIT_SECONDS:
            raise RuntimeError(f"Job {job_id} got no verdict.")
        time.sleep(POLL_SECONDS)
    return time.monotonic() - began


def _is_drained() -> bool:
    """Return whether verdicts, hosts, incidents and rollups are current, but for what has a pace of its own."""
    from django.db.models import Q

    from hud.core.models import Work
    from hud.core.models.work import ROUND_STEPS, WorkKind
    from hud.triage.services.changes import TRIAGE_KEY
    from hud.triage.services.pacing import paused

    of_round = Q(kind__in=ROUND_STEPS) | Q(kind=WorkKind.TRIAGE, key=TRIAGE_KEY)
    return not Work.objects.filter(of_round, set_aside=False).exclude(Q(kind=WorkKind.KEPT_LISTS) | paused()).exists()


def _has_done_paced_work() -> bool:
    """Start the paused work, which would come due during another job's round, and return whether all is done."""
    from django.db.models import Q

    from hud.core.tasks.notify import notify_workers
    from hud.triage.services.pacing import end_pauses

    was_idle = is_idle()
    if end_pauses(Q()):
        notify_workers()
        return False
    return was_idle


def _seconds_by_kind(is_done: Callable[[], bool]) -> Counter[str]:
    """Wait until `is_done`, and return how long each kind of work was seen running meanwhile."""
    from hud.core.models import Work

    seconds = Counter[str]()
    began = last = time.monotonic()
    while not is_done():
        if last > began + MAX_WAIT_SECONDS:
            raise RuntimeError("The work does not end.")
        time.sleep(SAMPLE_SECONDS)
        kind = Work.objects.exclude(leased_until=None).values_list("kind", flat=True).first()
        now = time.monotonic()
        seconds[kind or "none"] += now - last
        last = now
    return seconds


def _means_text(timings: Sequence[Counter[str]]) -> str:
    means = ((kind, seconds / len(timings)) for kind, seconds in sum(timings, Counter()).most_common())
    return ", ".join(f"{kind} {seconds:.1f}" for kind, seconds in means if seconds >= SAMPLE_SECONDS)


def time_one_job(database: str, folder: Path) -> str:
    """Time the newest failed test jobs of pull requests and of trunk, one at a time, with one worker."""
    judged = []
    rests = []
    paced = []
    with _site(database, folder, workers=1):
        failed = _finished_jobs().filter(failed=True, failures__test__isnull=False).distinct()
        for origin in ("pull", "trunk"):
            for job in failed.filter(origin=origin)[:JOBS_PER_ORIGIN]:
                judged.append(_seconds_until_judged(job.id))
                rests.append(_seconds_by_kind(_is_drained))
                paced.append(_seconds_by_kind(_has_done_paced_work))
    rounds = [first + rest.total() for first, rest in zip(judged, rests, strict=True)]
    return (
        f"one more failed job, of {len(judged)}: judged in {median(judged):.2f} s, at most {max(judged):.2f} s; "
        f"with hosts, other verdicts, incidents and rollups {median(rounds):.1f} s, at most {max(rounds):.1f} s\n"
        f"  seconds until each verdict: {', '.join(f'{seconds:.2f}' for seconds in judged)}\n"
        f"  mean seconds after the verdict, by kind of work: {_means_text(rests)}\n"
        f"  and of the work that is paced, and so shared by many jobs: {_means_text(paced)}"
    )


def drain_backlog(database: str, folder: Path, days: float, workers: int) -> Drain:
    """Time triage of all jobs of the last days, as after an outage of the workers."""
    with _site(database, folder, workers) as worker:
        from hud.core.tasks.notify import notify_workers

        jobs = _finished_jobs()
        job_ids = list(jobs.filter(created_at__gt=jobs[0].created_at - timedelta(days)).values_list("id", flat=True))
        arrive_again(job_ids)
        began = time.monotonic()
        notify_workers()
        wait_until(_is_drained, "the backlog", seconds=MAX_WAIT_SECONDS)
        seconds = time.monotonic() - began
        return Drain(workers, len(job_ids), seconds, peak_memory(worker.pid), _conclusions())


def _conclusions() -> dict[str, str]:
    """Return a hash of each kind of conclusion, without the ids that depend on the order of work."""
    from hud.triage.models import FailureVerdict, Incident, JobVerdict, MachineFinding

    incidents = Incident.objects.filter(withdrawn=False)
    tables = {
        "job verdicts": JobVerdict.objects.values_list("pk", "verdict", "reason"),
        "failure verdicts": FailureVerdict.objects.values_list("pk", "verdict", "reason", "incident__problem"),
        "incidents": incidents.values_list("problem", "first_seen", "title", "job_count", "resolved_at"),
        "findings": MachineFinding.objects.values_list("week", "name", "reason", "blamed"),
    }
    return {name: sha256("".join(sorted(map(repr, rows))).encode()).hexdigest() for name, rows in tables.items()}
