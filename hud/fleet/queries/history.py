"""Reads the history of one pool or host, day by day."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime, time, timedelta
from typing import NamedTuple

from django.db.models import Q, QuerySet, TextField
from django.db.models.functions import Cast
from django.db.models.lookups import Contains

from hud.ci.models import Job, Lane
from hud.ci.queries.selections import Selection
from hud.core.analysis.grouping import group_by
from hud.fleet.analysis.pool_days import (
    VERSION_FIELDS,
    JobGroup,
    PoolRollup,
    group_jobs,
    merge_job_groups,
    version_days,
)
from hud.fleet.queries.host_timelines import Stint, job_intervals
from hud.fleet.queries.metric_rows import FigureRow, infra_failures, metrics_of_job_groups
from hud.fleet.queries.pool_days import read_any_jobs, read_pool_rollups
from hud.fleet.queries.pools import ALL_POOLS
from hud.triage.queries.cached_figures import CachedFigure
from hud.triage.queries.hosts import HostSummary, host_summaries

HOUR = timedelta(hours=1)
MIN_JOBS_TO_CACHE = 5000
"""The history of a pool with fewer jobs in the window is quick to compute."""


@dataclass(frozen=True)
class DayRow:
    """The metrics of one UTC day."""

    day: date
    figures: FigureRow


@dataclass(frozen=True)
class ConfigRow:
    """The metrics of the jobs with one config."""

    config: str | None
    """None for the jobs that have none, such as builds."""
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
    """A pool's or host's metrics in all, by day and by config, its concurrent jobs by hour, and its versions."""

    total: FigureRow
    days: list[DayRow]
    hours: list[HourRow]
    """Empty for a host."""
    versions: list[Version]
    """By kind, the most recently used first."""
    configs: list[ConfigRow] = field(default_factory=list)
    """The most jobs first."""


class PoolActivity(NamedTuple):
    """A pool's history, and the ids of all the lanes that used it in the period."""

    history: History
    lanes: set[int]


def pool_history(selection: Selection, days: Sequence[PoolRollup] | None = None) -> History:
    """Return the history of the selection's pool. `days` are its rollups, if they have been read already."""
    if days is None:
        return POOL_ACTIVITY.get(selection).history
    wanted = selection.group_filter()
    chosen = [replace(rollup, parts=list(filter(wanted, rollup.parts))) for rollup in days]
    return _build_history(chosen, infra_failures(selection), _hourly_concurrency(days))


def _pool_activity(selection: Selection) -> PoolActivity:
    days = read_pool_rollups(selection, "parts", "versions", "at_once")
    return PoolActivity(pool_history(selection, days), {group.lane for rollup in days for group in rollup.parts})


def _each_busy_pool(window: Selection) -> list[Selection]:
    pools = ALL_POOLS.get(window).pools
    return [replace(window, pool=pool.name) for pool in pools if pool.figures.jobs >= MIN_JOBS_TO_CACHE]


POOL_ACTIVITY = CachedFigure("pool activity", _pool_activity, _each_busy_pool)


def host_history(selection: Selection, machine: Q) -> History:
    """Return the history of the selected jobs that match `machine`, a filter from `on_machine`."""
    jobs = read_any_jobs(selection.jobs().filter(machine))
    days = [
        PoolRollup("", day, group_jobs(day_jobs), versions=version_days(day_jobs))
        for day, day_jobs in sorted(group_by(jobs, lambda job: job.created_at.date()).items())
    ]
    return _build_history(days, infra_failures(selection, machine), [])


def on_machine(selection: Selection, name: str, host: HostSummary | None) -> Q:
    """Return a filter for the period's jobs that ran on the named host, which is quick to use several times."""
    if not host or host.name not in host.gpu_uuids:
        return Q(host=host.name if host else name)
    return Q(id__in=list(selection.unfiltered.jobs().filter(_on_its_gpus(host)).values_list("id", flat=True)))


def on_host(selection: Selection, name: str) -> Q:
    """Return a filter for the jobs of any time that ran on a host, named as in the period's list of hosts."""
    if Job.objects.filter(repository=selection.repository, host=name).exists():
        return Q(host=name)
    host = find_host(host_summaries(selection.unfiltered), name)
    if not host:
        return _saw_gpus([name])
    return _on_its_gpus(host) if host.name in host.gpu_uuids else Q(host=host.name)


def _on_its_gpus(host: HostSummary) -> Q:
    """Match the jobs of a machine behind pods, which is named after one of its GPUs and known by any of them."""
    return _saw_gpus(host.gpu_uuids) & Q(
        *(Q(pool=pool) for pool in {group.pool for group in host.groups}), _connector=Q.OR
    )


def _saw_gpus(uuids: Sequence[str]) -> Q:
    cards = Cast("gpu_uuids", TextField())
    return Q(*(Contains(cards, f'"{uuid}"') for uuid in uuids), _connector=Q.OR) & Q(host=None)


def _build_history(days: Sequence[PoolRollup], infra: QuerySet[Job], hours: list[HourRow]) -> History:
    """Build a history from daily rollups and the jobs among them that failed on infrastructure."""
    infra_jobs = list(infra.values_list("created_at", "lane__config"))
    infra_by_day = Counter(at.date() for at, _ in infra_jobs)
    infra_by_config = Counter(config for _, config in infra_jobs)
    lanes = Lane.objects.filter(pk__in={group.lane for rollup in days for group in rollup.parts})
    configs = dict(lanes.values_list("id", "config"))
    # Each time is sorted once here, and then only merged.
    by_day: defaultdict[date, list[JobGroup]] = defaultdict(list)
    by_config: defaultdict[str | None, list[JobGroup]] = defaultdict(list)
    for rollup in days:
        for config, groups in group_by(rollup.parts, lambda group: configs.get(group.lane)).items():
            merged = merge_job_groups(groups)
            by_day[rollup.day].append(merged)
            by_config[config].append(merged)
    totals = {config: merge_job_groups(groups) for config, groups in by_config.items()}
    rows = [
        ConfigRow(config, metrics_of_job_groups([total], infra_by_config[config])) for config, total in totals.items()
    ]
    return History(
        total=metrics_of_job_groups(list(totals.values()), len(infra_jobs)),
        days=[DayRow(day, metrics_of_job_groups(groups, infra_by_day[day])) for day, groups in by_day.items()],
        hours=hours,
        versions=_versions(days),
        configs=sorted(rows, key=lambda row: (-row.figures.jobs, row.config or "")),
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
    """Return the host that has this name or a GPU with this UUID, or else the first on the node of this name."""
    named = (host for host in hosts if name == host.name or name in host.gpu_uuids)
    return next(named, None) or next((host for host in hosts if name == host.node), None)
