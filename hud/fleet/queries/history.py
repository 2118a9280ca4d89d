"""One pool or host, day by day."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, time, timedelta

from django.db.models import Q, QuerySet, TextField
from django.db.models.functions import Cast

from hud.ci.models import Job
from hud.ci.queries.selections import Selection
from hud.core.analysis.grouping import group_by
from hud.fleet.analysis.pool_days import VERSION_FIELDS, PoolRollup, group_jobs, version_days
from hud.fleet.queries.host_timelines import Stint, job_intervals
from hud.fleet.queries.metric_rows import FigureRow, infra_failures, job_group_filter, metrics_of_job_groups
from hud.fleet.queries.pool_days import read_fleet_jobs, read_pool_rollups
from hud.triage.queries.hosts import HostSummary, host_summaries

HOUR = timedelta(hours=1)


@dataclass(frozen=True)
class DayRow:
    day: date
    figures: FigureRow


@dataclass(frozen=True)
class HourRow:
    hour: datetime
    most_at_once: int


@dataclass(frozen=True)
class Version:
    kind: str
    """`driver`, `rocm` or `image`."""
    value: str
    first_day: date
    last_day: date
    jobs: int
    daily_jobs: dict[str, int]
    """By ISO date."""


@dataclass(frozen=True)
class History:
    total: FigureRow
    days: list[DayRow]
    hours: list[HourRow]
    """Empty for a host."""
    versions: list[Version]
    """By kind, the most recently used first."""


def pool_history(selection: Selection, days: Sequence[PoolRollup] | None = None) -> History:
    """`days` are the selection's, if they have been read already."""
    days = read_pool_rollups(selection, "parts", "versions", "at_once") if days is None else days
    wanted = job_group_filter(selection)
    chosen = [replace(sums, parts=list(filter(wanted, sums.parts))) for sums in days]
    return _history(chosen, infra_failures(selection), _hours(days))


def host_history(selection: Selection, machine: Q) -> History:
    jobs = read_fleet_jobs(selection.jobs().filter(machine))
    days = [
        PoolRollup("", day, group_jobs(own), versions=version_days(own))
        for day, own in sorted(group_by(jobs, lambda job: job.created_at.date()).items())
    ]
    return _history(days, infra_failures(selection, machine), [])


def on_machine(selection: Selection, name: str, host: HostSummary | None) -> Q:
    """A machine behind pods is named after one of its GPUs, and known by any of them."""
    if not host or host.name not in host.gpu_uuids:
        return Q(host=host.name if host else name)
    any_card = Q(*(Q(cards__contains=f'"{uuid}"') for uuid in host.gpu_uuids), _connector=Q.OR)
    jobs = Job.objects.filter(repository=selection.repository, host=None, run__from_fork=False)
    jobs = jobs.filter(created_at__gte=selection.since, created_at__lt=selection.until)
    return Q(
        id__in=list(jobs.alias(cards=Cast("gpu_uuids", TextField())).filter(any_card).values_list("id", flat=True))
    )


def _history(days: Sequence[PoolRollup], infra: QuerySet[Job], hours: list[HourRow]) -> History:
    infra_on = Counter(at.date() for at in infra.values_list("created_at", flat=True))
    daily: dict[tuple[str, str], dict[date, int]] = {}
    for sums in days:
        for kind, value, jobs in sums.versions:
            daily.setdefault((kind, value), {})[sums.day] = jobs
    versions = [
        Version(*key, min(own), max(own), sum(own.values()), {day.isoformat(): jobs for day, jobs in own.items()})
        for key, own in daily.items()
    ]
    return History(
        total=metrics_of_job_groups([part for sums in days for part in sums.parts], infra_on.total()),
        days=[DayRow(sums.day, metrics_of_job_groups(sums.parts, infra_on[sums.day])) for sums in days if sums.parts],
        hours=hours,
        versions=sorted(
            versions, key=lambda item: (VERSION_FIELDS.index(item.kind), -item.last_day.toordinal(), -item.jobs)
        ),
    )


def _hours(days: Sequence[PoolRollup]) -> list[HourRow]:
    """From the first hour in which a job ran to the last. In one without any, there were none at once."""
    peaks: Mapping[datetime, int] = {
        datetime.combine(sums.day, time(hour), UTC): peak
        for sums in days
        for hour, peak in enumerate(sums.at_once)
        if peak
    }
    if not peaks:
        return []
    first = min(peaks)
    hours = (first + HOUR * offset for offset in range((max(peaks) - first) // HOUR + 1))
    return [HourRow(hour, peaks.get(hour, 0)) for hour in hours]


def pool_or_host_history(selection: Selection, subject: str, name: str) -> History:
    """`subject` is `pool` or `host`."""
    if subject == "pool":
        return pool_history(replace(selection, pool=name))
    host = find_host(host_summaries(selection.repository, selection.window), name)
    return host_history(selection, on_machine(selection, name, host))


def pool_or_host_timeline(selection: Selection, subject: str, name: str, most: int) -> list[Stint]:
    hosts = host_summaries(selection.repository, selection.window)
    if subject == "pool":
        return job_intervals(replace(selection, pool=name), hosts, most=most)
    return job_intervals(selection, hosts, on_machine(selection, name, find_host(hosts, name)), most)


def find_host(hosts: Sequence[HostSummary], name: str) -> HostSummary | None:
    """Any of its GPUs' UUIDs will do."""
    return next((host for host in hosts if name == host.name or name in host.gpu_uuids), None)
