"""Reads the history of one pool or host, day by day."""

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
    """The metrics of one UTC day."""

    day: date
    figures: FigureRow


@dataclass(frozen=True)
class HourRow:
    """The most jobs that ran concurrently in one hour."""

    hour: datetime
    most_at_once: int


@dataclass(frozen=True)
class Version:
    """A driver, ROCm or image version, and the days on which jobs used it."""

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
    """A pool's or host's metrics in all and by day, its concurrent jobs by hour, and its versions."""

    total: FigureRow
    days: list[DayRow]
    hours: list[HourRow]
    """Empty for a host."""
    versions: list[Version]
    """By kind, the most recently used first."""


def pool_history(selection: Selection, days: Sequence[PoolRollup] | None = None) -> History:
    """Return the history of the selection's pool. `days` are its rollups, if they have been read already."""
    days = read_pool_rollups(selection, "parts", "versions", "at_once") if days is None else days
    wanted = job_group_filter(selection)
    chosen = [replace(rollup, parts=list(filter(wanted, rollup.parts))) for rollup in days]
    return _build_history(chosen, infra_failures(selection), _hourly_concurrency(days))


def host_history(selection: Selection, machine: Q) -> History:
    """Return the history of the selected jobs that match `machine`, a filter from `on_machine`."""
    jobs = read_fleet_jobs(selection.jobs().filter(machine))
    days = [
        PoolRollup("", day, group_jobs(day_jobs), versions=version_days(day_jobs))
        for day, day_jobs in sorted(group_by(jobs, lambda job: job.created_at.date()).items())
    ]
    return _build_history(days, infra_failures(selection, machine), [])


def on_machine(selection: Selection, name: str, host: HostSummary | None) -> Q:
    """Return a filter for the jobs that ran on the named host.

    A machine behind pods is named after one of its GPUs, and known by any of them.
    """
    if not host or host.name not in host.gpu_uuids:
        return Q(host=host.name if host else name)
    any_card = Q(*(Q(cards__contains=f'"{uuid}"') for uuid in host.gpu_uuids), _connector=Q.OR)
    jobs = Job.objects.filter(repository=selection.repository, host=None).not_from_fork()
    jobs = jobs.filter(created_at__gte=selection.since, created_at__lt=selection.until)
    on_its_gpus = jobs.alias(cards=Cast("gpu_uuids", TextField())).filter(any_card)
    return Q(id__in=list(on_its_gpus.values_list("id", flat=True)))


def _build_history(days: Sequence[PoolRollup], infra: QuerySet[Job], hours: list[HourRow]) -> History:
    """Build a history from daily rollups and the jobs among them that failed on infrastructure."""
    infra_by_day = Counter(at.date() for at in infra.values_list("created_at", flat=True))
    return History(
        total=metrics_of_job_groups([group for rollup in days for group in rollup.parts], infra_by_day.total()),
        days=[
            DayRow(rollup.day, metrics_of_job_groups(rollup.parts, infra_by_day[rollup.day]))
            for rollup in days
            if rollup.parts
        ],
        hours=hours,
        versions=_versions(days),
    )


def _versions(days: Sequence[PoolRollup]) -> list[Version]:
    """Return the versions in these rollups by kind, the most recently used first."""
    daily: dict[tuple[str, str], dict[date, int]] = {}
    for rollup in days:
        for kind, value, jobs in rollup.versions:
            daily.setdefault((kind, value), {})[rollup.day] = jobs
    versions = [
        Version(
            kind=kind,
            value=value,
            first_day=min(counts),
            last_day=max(counts),
            jobs=sum(counts.values()),
            daily_jobs={day.isoformat(): jobs for day, jobs in counts.items()},
        )
        for (kind, value), counts in daily.items()
    ]
    versions.sort(
        key=lambda version: (VERSION_FIELDS.index(version.kind), -version.last_day.toordinal(), -version.jobs)
    )
    return versions


def _hourly_concurrency(days: Sequence[PoolRollup]) -> list[HourRow]:
    """Return a row for every hour from the first in which a job ran to the last, with zero for an idle one."""
    peaks: Mapping[datetime, int] = {
        datetime.combine(rollup.day, time(hour), UTC): peak
        for rollup in days
        for hour, peak in enumerate(rollup.at_once)
        if peak
    }
    if not peaks:
        return []
    first = min(peaks)
    hours = (first + HOUR * offset for offset in range((max(peaks) - first) // HOUR + 1))
    return [HourRow(hour, peaks.get(hour, 0)) for hour in hours]


def pool_or_host_history(selection: Selection, subject: str, name: str) -> History:
    """Return the history of the named pool or host. `subject` is `pool` or `host`."""
    if subject == "pool":
        return pool_history(replace(selection, pool=name))
    host = find_host(host_summaries(selection.unfiltered), name)
    return host_history(selection, on_machine(selection, name, host))


def pool_or_host_timeline(selection: Selection, subject: str, name: str, most: int) -> list[Stint]:
    """Return up to `most` of the newest jobs of the named pool or host. `subject` is `pool` or `host`."""
    hosts = host_summaries(selection.unfiltered)
    if subject == "pool":
        return job_intervals(replace(selection, pool=name), hosts, most=most)
    return job_intervals(selection, hosts, on_machine(selection, name, find_host(hosts, name)), most)


def find_host(hosts: Sequence[HostSummary], name: str) -> HostSummary | None:
    """Return the host that has this name, or a GPU with this UUID."""
    return next((host for host in hosts if name == host.name or name in host.gpu_uuids), None)
