"""Fills the database with the history, and with what the workers compute from it."""

import random
import time
from collections import Counter
from datetime import UTC, datetime, timedelta
from pathlib import Path

from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from hud.bot.models import BotCommand
from hud.ci.models import Job, JobLog
from hud.ci.services.log_storage import store_log_text
from hud.ci.services.usage import store_usage
from hud.core.models import Repository, Work
from hud.core.services import queue
from hud.core.services.garbage_collection import fewer_collections
from hud.mail.models import AlertChannel, ReportFilter, Subscription
from hud.mail.services.reports import default_week, fill_report, weekly_report
from hud.releases.services.scheduling import backports_changed
from hud.site.worker import run_next_work
from hud.triage.services.changes import request_reanalysis
from ingest.records.usage import GpuUsage, Segment, Usage, UsageState
from tests.support.scale.history import History

USAGE_DAYS = 14


def write_facts(share: float, days: float, seed: int, name: str) -> Repository:
    """Create a repository with a simulated history, as syncing would have stored it, and return it."""
    end = datetime.now(UTC).replace(microsecond=0)
    with fewer_collections(), transaction.atomic():
        about = {"full_name": name, "slug": name, "private": False, "simulated": True, "focus": ["mi200"]}
        times = {"since": end - timedelta(days=days), "polled_at": end, "next_poll_at": end + timedelta(days=3650)}
        repository = Repository.objects.create(**about, **times)
        History(repository, end, share, days, seed).write()
    return repository


def write_extras(repository: Repository, folder: Path, log_bytes: int, samples: int) -> None:
    """Add a log, usage logs, readers of mail and an answered command."""
    write_log(repository, folder, log_bytes)
    write_usage(repository, samples)
    write_readers(repository)
    answered = {"word": "help", "answered": True, "created_at": repository.polled_at}
    BotCommand.objects.create(repository=repository, comment_id=1, pull=1, author="admin", **answered)


def write_readers(repository: Repository) -> None:
    """Add a subscription that is not confirmed and a channel without topics, so that nothing is ever sent."""
    now = repository.polled_at
    owner = User.objects.get_or_create(username="admin", defaults={"is_superuser": True})[0]
    shared = {"repository": repository, "address": "reader@example.com", "owner": owner}
    Subscription.objects.create(weekday=0, hour=9, time_zone="UTC", created_at=now, **shared, **ReportFilter().fields)
    AlertChannel.objects.create(topics=[], news_from=now, awake_since=now, **shared)


def write_log(repository: Repository, folder: Path, size: int) -> None:
    """Store a log of `size` bytes for the newest failed job. Each log is a separate file, so one is enough."""
    source = folder / "job.log"
    rng = random.Random(0)
    with source.open("w") as file:
        while file.tell() < size:
            case = f"test_ops.py::TestCommonCUDA::test_op{rng.randrange(10**6)}_cuda_float32"
            file.write(f"2026-01-01T00:00:00.0000000Z {case} \x1b[32mPASSED\x1b[0m [{rng.random():.4f}s]\n" * 5)
    log = JobLog.objects.filter(job__repository=repository, job__failed=True).latest("job__created_at")
    store_log_text(log, source)
    log.save()
    source.unlink()


def write_usage(repository: Repository, samples: int) -> None:
    """Store usage logs for the last two weeks' jobs that have reports."""
    rng = random.Random(0)
    since = repository.polled_at - timedelta(days=USAGE_DAYS)
    series = [[round(rng.uniform(0, level), 1) for _ in range(samples)] for level in (5, 30, 60, 100)]
    for job in Job.objects.filter(repository=repository, report__isnull=False, created_at__gte=since).iterator():
        start = job.started_at.timestamp()
        step = job.duration_seconds / samples
        times = [round(start + step * number) for number in range(samples)]
        paths = list(job.report.packs.values_list("file__path", flat=True))
        each = job.duration_seconds / max(len(paths), 1)
        segments = [Segment(path, start + each * n, start + each * (n + 1)) for n, path in enumerate(paths)]
        gpus = [GpuUsage(uuid, *[rng.choice(series)] * 2, series[1]) for uuid in job.gpu_uuids]
        usage = Usage(UsageState.OK, times, series[1], series[1], gpus, segments, 0)
        store_usage(repository, job, usage)


def conclude(repository: Repository) -> Counter[str]:
    """Do all the work that needs no GitHub, skipping its pauses. Return the CPU seconds by kind of work."""
    backports_changed(repository)
    request_reanalysis(repository)
    offline = Q(repository=repository, needs_github=False)
    seconds = Counter[str]()
    soon = offline & Q(set_aside=False, error="")
    for turn in range(3):
        if turn == 1:
            fill_report(weekly_report(repository, default_week(repository), ReportFilter("mi200"))).save()
        Work.objects.filter(soon, due_at__lt=timezone.now() + timedelta(hours=1)).update(due_at=timezone.now())
        while work := queue.due_work(timezone.now()).filter(offline).order_by("priority").first():
            began = time.process_time()
            run_next_work(Q(pk=work.pk))
            seconds[work.kind] += time.process_time() - began
    failed = Work.objects.filter(offline).exclude(error="").first()
    if failed:
        raise RuntimeError(f"{failed.label} failed: {failed.error}")
    Work.objects.filter(repository=repository, needs_github=True).delete()
    return seconds
