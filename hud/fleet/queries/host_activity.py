"""Joins each host's failures with how much it worked, how fast, and whether it still does."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime
from typing import NamedTuple

from django.db.models import Count, Q
from django.utils import timezone

from hud.ci.queries.selections import Selection
from hud.fleet.analysis.host_states import PresentState, present_state
from hud.fleet.analysis.host_timing import HostSpeed, host_speed, jobs_missed
from hud.fleet.analysis.pool_days import HostDay, PoolRollup
from hud.fleet.queries.metric_rows import infra_failures
from hud.fleet.queries.pool_days import read_pool_rollups
from hud.triage.analysis.hosts import HostState
from hud.triage.models import Incident
from hud.triage.queries.cached_figures import CachedFigure, all_jobs
from hud.triage.queries.drains import drains_at
from hud.triage.queries.hosts import HostSummary, host_summaries
from hud.triage.queries.incidents import open_at_end


@dataclass(frozen=True)
class HostRow:
    """A host's failures, work and speed, as tables, the API and CSV files have them."""

    name: str
    pool: str | None
    gpus: list[str]
    gpu_uuids: list[str]
    state: HostState
    """Over the whole period, so a host that has recovered is still `suspect`."""
    reason: str
    evidence_job_ids: list[int]
    jobs: int
    failures: int
    expected_failures: float | None
    failure_rate: float | None
    infra_rate: float | None
    gpu_hours: float | None
    driver: str | None
    """The one that its newest log printed."""
    last_active: datetime | None
    silent: bool
    jobs_missed: int | None
    """For a silent host, the jobs that its pools have run without it."""
    pace: float | None
    """Its test time over that of other machines on the same shards and days."""
    paced_jobs: int
    slower_jobs: int
    slow: bool
    present_state: PresentState = PresentState.NOT_COMPARABLE
    node: str | None = None
    """The machine's own name, where a log or an upload gives one."""


class HostActivity(NamedTuple):
    """When a host last worked, and how fast. The fields are as in `HostRow`."""

    last_active: datetime | None
    driver: str | None
    jobs_missed: int | None
    speed: HostSpeed | None


def host_rows(
    selection: Selection, hosts: Sequence[HostSummary], days: Sequence[PoolRollup] | None = None
) -> list[HostRow]:
    """Return each host's failures, GPU hours, speed and last activity, in the order of `hosts`.

    `hosts` are narrowed to the selection. Speed and activity rest on all of a host's jobs in the period, whose rollups
    are `days`, if they have been read already.
    """
    activity = HOST_ACTIVITY.cached(selection.unfiltered) if days is None else None
    if activity is None or any(host.name not in activity for host in hosts):
        activity = _read_activity(selection.unfiltered, hosts, days)
    infra_ids = set(infra_failures(selection, _on_hosts(hosts)).values_list("id", flat=True))
    is_open = _open_by_problem(selection, hosts)
    drains = drains_at(selection.repository, selection.last if selection.pinned else timezone.now())
    out_of_service = {drain.host: drain for drain in drains}
    rows = []
    for host in hosts:
        infra = len(infra_ids.intersection(host.failed_job_ids))
        row = _host_row(host, activity[host.name], infra)
        quiet = selection.last - (row.last_active or selection.last)
        present = present_state(host.state, is_open.get(host.problem), silent=row.silent, slow=row.slow, quiet=quiet)
        drain = out_of_service.get(host.name)
        if drain:
            # It takes no jobs because it was told to.
            row = replace(row, silent=False, jobs_missed=None)
            present = PresentState.BURN_IN if drain.burn_in_at else PresentState.DRAINED
        rows.append(replace(row, present_state=present, node=host.node))
    return rows


def _open_by_problem(selection: Selection, hosts: Sequence[HostSummary]) -> dict[str, bool]:
    """Return, for each of the hosts' problems that has had an incident, whether one is open."""
    incidents = Incident.objects.filter(repository=selection.repository, withdrawn=False)
    incidents = incidents.filter(problem__in={host.problem for host in hosts}, first_seen__lt=selection.until)
    counts = incidents.values_list("problem").annotate(open_count=Count("id", filter=open_at_end(selection)))
    return {problem: open_count > 0 for problem, open_count in counts}


def _names_by_uuid(hosts: Sequence[HostSummary]) -> dict[str, str]:
    """Map the GPUs of each machine that runs pods to its name. It has no host name, and is named after one of them."""
    return {uuid: host.name for host in hosts if host.name in host.gpu_uuids for uuid in host.gpu_uuids}


def _on_hosts(hosts: Sequence[HostSummary]) -> Q:
    """Match the jobs of these hosts, or all jobs if one is named after a GPU, by which jobs cannot be filtered."""
    return Q() if _names_by_uuid(hosts) else Q(host__in=[host.name for host in hosts])


def _read_activity(
    period: Selection, hosts: Sequence[HostSummary], days: Sequence[PoolRollup] | None = None
) -> dict[str, HostActivity]:
    """Return each host's activity by its name, from the period's rollups. `days` are those, if they have been read."""
    if days is None:
        on_hosts = _on_hosts(hosts)
        pool_names = period.jobs().filter(on_hosts).values_list("pool", flat=True).distinct()
        days = read_pool_rollups(period, "hosts", among=Q(pool__in=list(pool_names)) if on_hosts else Q())
    names_by_uuid = _names_by_uuid(hosts)
    days_by_host: defaultdict[str, list[tuple[PoolRollup, HostDay]]] = defaultdict(list)
    jobs_by_pool: defaultdict[str, Counter[date]] = defaultdict(Counter)
    for rollup in days:
        for host_day in rollup.hosts:
            days_by_host[names_by_uuid.get(host_day.seat, host_day.seat)].append((rollup, host_day))
            jobs_by_pool[rollup.pool][rollup.day] += host_day.jobs
    latest = max((host_day.active_at for rollup in days for host_day in rollup.hosts), default=0)
    newest = datetime.fromtimestamp(latest, UTC)
    return {host.name: _activity(days_by_host[host.name], jobs_by_pool, newest) for host in hosts}


def _activity_of_all_hosts(window: Selection) -> dict[str, HostActivity]:
    return _read_activity(window, host_summaries(window))


HOST_ACTIVITY = CachedFigure("host activity", _activity_of_all_hosts, all_jobs)


def _activity(
    worked: Sequence[tuple[PoolRollup, HostDay]], pools: dict[str, Counter[date]], newest: datetime
) -> HostActivity:
    """Work out a host's activity from the days on which it `worked`.

    `pools` counts each pool's jobs by day, and `newest` is when any host was last active.
    """
    host_days = sorted((host_day for _, host_day in worked), key=lambda host_day: -host_day.active_at)
    last_active = datetime.fromtimestamp(host_days[0].active_at, UTC) if host_days else None
    jobs_by_day: Counter[date] = Counter()
    for rollup, host_day in worked:
        jobs_by_day[rollup.day] += host_day.jobs
    in_its_pools: Counter[date] = sum((pools[pool] for pool in {rollup.pool for rollup, _ in worked}), Counter())
    missed = jobs_missed(jobs_by_day, in_its_pools, newest - last_active) if last_active else None
    speed = host_speed([ratio for host_day in host_days for ratio in host_day.paces])
    driver = next((host_day.driver for host_day in host_days if host_day.driver), None)
    return HostActivity(last_active, driver, missed, speed)


def _host_row(host: HostSummary, activity: HostActivity, infra: int) -> HostRow:
    """Build the row of a host, of whose jobs `infra` failed on infrastructure."""
    last_active, driver, missed, speed = activity
    return HostRow(
        name=host.name,
        pool=host.pool,
        gpus=list(host.gpus),
        gpu_uuids=list(host.gpu_uuids),
        state=host.state,
        reason=host.reason,
        evidence_job_ids=list(host.evidence_job_ids),
        jobs=host.jobs,
        failures=host.failures,
        expected_failures=host.expected_failures,
        failure_rate=round(host.failures / host.jobs, 4) if host.jobs else None,
        infra_rate=round(infra / host.jobs, 4) if host.jobs else None,
        gpu_hours=None if host.gpu_hours is None else round(host.gpu_hours, 4),
        driver=driver,
        last_active=last_active,
        silent=missed is not None,
        jobs_missed=missed,
        pace=speed.ratio if speed else None,
        paced_jobs=speed.jobs if speed else 0,
        slower_jobs=speed.slower_jobs if speed else 0,
        slow=bool(speed and speed.is_slow),
    )
