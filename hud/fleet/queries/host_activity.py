"""Each host's failures, joined with how much it worked, how fast, and whether it still does."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime

from django.db.models import Q

from hud.ci.queries.selections import Selection
from hud.fleet.analysis.host_timing import host_speed, jobs_missed
from hud.fleet.analysis.pool_days import HostDay, PoolRollup, sum_known
from hud.fleet.queries.metric_rows import infra_failures
from hud.fleet.queries.pool_days import read_machine_names, read_pool_rollups
from hud.triage.analysis.hosts import HostState
from hud.triage.queries.hosts import HostSummary


@dataclass(frozen=True)
class HostRow:
    name: str
    pool: str | None
    gpus: list[str]
    gpu_uuids: list[str]
    state: HostState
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


def host_rows(
    selection: Selection, hosts: Sequence[HostSummary], days: Sequence[PoolRollup] | None = None
) -> list[HostRow]:
    """In the order of `hosts`. Only the selection's times count. `days` are theirs, if they have been read already."""
    names = {uuid: host.name for host in hosts if host.name in host.gpu_uuids for uuid in host.gpu_uuids}
    everything = Selection(selection.repository, selection.since, selection.until)
    worked: defaultdict[str, list[tuple[PoolRollup, HostDay]]] = defaultdict(list)
    pools: defaultdict[str, Counter[date]] = defaultdict(Counter)
    # Only a machine behind pods cannot be found by its name.
    own = Q() if names else Q(host__in=[host.name for host in hosts])
    its_pools = (
        Q() if names else Q(pool__in=list(everything.jobs().filter(own).values_list("pool", flat=True).distinct()))
    )
    for sums in read_pool_rollups(everything, "hosts", among=its_pools) if days is None else days:
        for seat in sums.hosts:
            worked[names.get(seat.seat, seat.seat)].append((sums, seat))
            pools[sums.pool][sums.day] += seat.jobs
    infra = Counter(names.get(seat or "", seat) for seat in read_machine_names(infra_failures(everything, own)))
    newest = max((seat.active_at for seats in worked.values() for _, seat in seats), default=0)
    return [
        _row(host, worked[host.name], pools, infra[host.name], datetime.fromtimestamp(newest, UTC)) for host in hosts
    ]


def _row(
    host: HostSummary,
    worked: Sequence[tuple[PoolRollup, HostDay]],
    pools: dict[str, Counter[date]],
    infra: int,
    newest: datetime,
) -> HostRow:
    seats = sorted((seat for _, seat in worked), key=lambda seat: -seat.active_at)
    last_active = datetime.fromtimestamp(seats[0].active_at, UTC) if seats else None
    own: Counter[date] = Counter()
    for sums, seat in worked:
        own[sums.day] += seat.jobs
    in_its_pools: Counter[date] = sum((pools[pool] for pool in {sums.pool for sums, _ in worked}), Counter())
    missed = jobs_missed(own, in_its_pools, newest - last_active) if last_active else None
    pace = host_speed([ratio for seat in seats for ratio in seat.paces])
    seconds = sum_known(seat.gpu_seconds for seat in seats)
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
        gpu_hours=None if seconds is None else round(seconds / 3600, 4),
        driver=next((seat.driver for seat in seats if seat.driver), None),
        last_active=last_active,
        silent=missed is not None,
        jobs_missed=missed,
        pace=pace.ratio if pace else None,
        paced_jobs=pace.jobs if pace else 0,
        slower_jobs=pace.slower_jobs if pace else 0,
        slow=bool(pace and pace.is_slow),
    )
