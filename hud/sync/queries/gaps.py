"""Finds what syncing has missed of a period, and whether it is still catching up."""

from datetime import datetime, timedelta

from django.db.models import Count, Q
from django.db.models.functions import TruncDate
from django.utils import timezone

from hud.ci.models import Job, Run
from hud.ci.queries.selections import Selection
from hud.core.analysis.formatting import count_text
from hud.core.models import Repository, Work
from hud.core.models.work import BACKFILL_PENALTY, ROUND_STEPS, WorkKind
from hud.github.queries import latest_budget

EVIDENCE_KINDS = (WorkKind.LOG, WorkKind.ARTIFACTS, WorkKind.ARTIFACT)
LISTING_KINDS = (WorkKind.POLL, WorkKind.RUNS, WorkKind.COMMITS, WorkKind.ISSUES)
READING_KINDS = (WorkKind.JOBS, *EVIDENCE_KINDS)
BUSY_DAY_JOBS = 20
"""With this many jobs on every other day, a day without one is more likely a gap than a quiet day."""


def is_catching_up(repository: Repository, until: datetime) -> bool:
    """Return whether waiting would make the data before `until` more complete."""
    if not repository.local:
        budget = latest_budget(repository)
        if budget and budget.problem:
            return False
        if repository.polled_at is None or repository.polled_at < until:
            return True
    work = Work.objects.filter(repository=repository, set_aside=False, due_at__lte=timezone.now())
    if work.filter(Q(kind__in=LISTING_KINDS) | Q(kind__in=READING_KINDS, happened_at__lt=until)).exists():
        return True
    # While newer jobs keep coming, triage is always asked for. It matters only if it has not reached this time.
    unjudged = Job.objects.filter(repository=repository, failed=True, created_at__lt=until, judgement=None)
    is_busy = work.filter(kind__in=READING_KINDS).exists()
    is_judging = work.filter(kind__in=(WorkKind.TRIAGE, *ROUND_STEPS)).exclude(kind=WorkKind.KEPT_LISTS).exists()
    return is_judging and (not is_busy or unjudged.exists())


def is_backfilling(repository: Repository) -> bool:
    """Return whether old history is still being read from GitHub, or the first poll has not finished."""
    old = Q(priority__gte=BACKFILL_PENALTY, needs_github=True) | Q(kind=WorkKind.POLL, key="all")
    unpolled = not repository.local and repository.polled_at is None
    return unpolled or Work.objects.filter(old, repository=repository, set_aside=False).exists()


def sync_gaps(selection: Selection) -> list[str]:
    """Return one sentence for each reason why the metrics of this window may be incomplete."""
    repository = selection.repository
    now = timezone.now()
    polled_at = repository.polled_at
    gaps = []
    start = max(selection.since, repository.since)
    end = min(selection.last, now)
    if not repository.local and repository.since > selection.since:
        gaps.append(f"Nothing before {_time_text(repository.since)} has been synced.")
    if selection.last > now:
        gaps.append(f"The week is not over: this report ends at {_time_text(now)}.")
    if not repository.local and (polled_at is None or polled_at < end - timedelta(minutes=15)):
        gaps.append(f"Syncing stopped at {_time_text(polled_at)}." if polled_at else "The first sync has not finished.")
    work = Work.objects.filter(repository=repository)
    listings = work.filter(_behind(), kind=WorkKind.RUNS, happened_at__gte=selection.since)
    listing_starts = (
        datetime.fromisoformat(payload["since"]) for payload in listings.values_list("payload", flat=True)
    )
    if any(since < end - timedelta(days=1) for since in listing_starts):
        gaps.append("Syncing has not finished listing the runs of this time.")
    runs = Run.objects.filter(repository=repository, **selection.during("created_at"), listed_version="")
    unlisted = work.filter(kind=WorkKind.JOBS).values_list("key", flat=True)
    missing = len({str(key) for key in runs.values_list("id", flat=True)} & set(unlisted))
    if missing:
        gaps.append(f"Syncing has not read the jobs of {count_text(missing, 'run')}.")
    unread = work.filter(kind__in=EVIDENCE_KINDS, **selection.during("happened_at")).count()
    if unread:
        gaps.append(f"Syncing has not read {unread:,} of the logs and test reports.")
    silent = _silent_days(Selection.through(repository, start, min(end, polled_at or end)))
    if silent:
        gaps.append(f"No job is stored for {', '.join(silent)}, so syncing may have missed that time.")
    return gaps


def _behind() -> Q:
    """Match work that has failed or is backfill, as opposed to the routine relisting of stored runs."""
    return Q(set_aside=True) | ~Q(error="") | Q(priority__gte=BACKFILL_PENALTY)


def _silent_days(selection: Selection) -> list[str]:
    """Return the labels of the weekdays with no job, if the other days are busy enough for that to be suspicious."""
    jobs = selection.unfiltered.jobs()
    counts = dict(jobs.values_list(TruncDate("created_at")).annotate(Count("id")))
    is_busy = counts and sum(counts.values()) >= BUSY_DAY_JOBS * len(counts)
    if not is_busy:
        return []
    # Only a day that lies wholly inside the window can be called silent.
    day_before = (selection.since - timedelta(microseconds=1)).date()
    day_after = selection.until.date()
    weekdays = [day for day in selection.dates if day.weekday() < 5 and day_before < day < day_after]
    return [f"{day:%a} {day.day} {day:%b}" for day in weekdays if day not in counts]


def _time_text(at: datetime) -> str:
    """Format a time like `Mon 3 Aug 14:05 UTC`."""
    return f"{at:%a} {at.day} {at:%b %H:%M} UTC"
