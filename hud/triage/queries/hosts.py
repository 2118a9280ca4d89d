"""Hosts and pools, with their failures against what their mix of jobs predicts."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta

from hud.ci.queries.selections import Selection
from hud.core.analysis.formatting import count_text
from hud.core.analysis.grouping import group_by
from hud.triage.analysis.facts import JobFacts
from hud.triage.analysis.fleet import MachineWorkload, counts_for_fleet, machine_names, machine_workloads, pool_names
from hud.triage.analysis.hosts import HostState
from hud.triage.analysis.incidents import ProblemKey
from hud.triage.models import MachineFinding
from hud.triage.queries.cached_lists import CachedListName, cached_rows
from hud.triage.queries.job_facts import read_job_facts

STATE_ORDER = {state: rank for rank, state in enumerate(HostState)}


@dataclass(frozen=True)
class HostSummary:
    """A host, or a pool. A machine behind pods is named after the lowest UUID of its GPUs."""

    name: str
    pool: str | None
    """The one that most of its jobs asked for."""
    gpus: Sequence[str]
    gpu_uuids: Sequence[str]
    state: HostState
    reason: str
    jobs: int
    """Those that passed or failed."""
    failures: int
    expected_failures: float | None
    """Over the jobs whose lane others ran on the same day. None if there were no such jobs."""
    failed_job_ids: Sequence[int]
    """Newest first."""
    evidence_job_ids: Sequence[int]
    """For a suspect, the jobs that show its fault, newest first."""
    problem: str
    """Its incidents have this `problem`."""


def host_summaries(selection: Selection) -> list[HostSummary]:
    """Return the hosts: suspects first, then by failures beyond the expected."""
    return _listed(selection, CachedListName.HOSTS)


def pool_summaries(selection: Selection) -> list[HostSummary]:
    """Return the pools: suspects first, then by failures beyond the expected."""
    return _listed(selection, CachedListName.POOLS)


def _listed(selection: Selection, subject: CachedListName) -> list[HostSummary]:
    """Return the hosts or the pools, from the cache if it can."""
    rows = cached_rows(selection, subject)
    if rows is None:
        summaries = _summaries(selection, _passed_or_failed_jobs(selection), subject == CachedListName.POOLS)
    else:
        for row in rows:
            row["state"] = HostState(row["state"])
        summaries = [HostSummary(**row) for row in rows]
    return [item for item in summaries if not selection.gpu or selection.gpu in item.gpus]


def compute_fleet_summaries(selection: Selection) -> tuple[list[HostSummary], list[HostSummary]]:
    """Compute the summaries of the hosts and of the pools, without the cache."""
    jobs = _passed_or_failed_jobs(selection)
    return _summaries(selection, jobs, are_pools=False), _summaries(selection, jobs, are_pools=True)


def _passed_or_failed_jobs(selection: Selection) -> list[JobFacts]:
    """Return the window's passed and failed jobs, newest first."""
    jobs = selection.unfiltered.jobs()
    facts = read_job_facts(jobs.passed_or_failed(), streamed=True)
    return sorted(facts, key=lambda job: (job.at, job.id), reverse=True)


def _summaries(selection: Selection, jobs: Sequence[JobFacts], are_pools: bool) -> list[HostSummary]:
    """Summarize each host, or each pool, that ran these jobs."""
    names = pool_names(jobs) if are_pools else machine_names(jobs)
    loads = machine_workloads(filter(counts_for_fleet, jobs), names)
    weeks = selection.since.date() - timedelta(weeks=1), selection.last.date()
    findings = MachineFinding.objects.filter(repository=selection.repository, is_pool=are_pools, week__range=weeks)
    findings = findings.defer("blamed").order_by("week")
    accusations = {job_id: finding for finding in findings for job_id in finding.job_ids}
    summaries = []
    for name, machine_jobs in group_by((job for job in jobs if job.id in names), lambda job: names[job.id]).items():
        evidence = {job.id: accusations[job.id] for job in machine_jobs if job.id in accusations}
        summaries.append(_summary(name, machine_jobs, loads.get(name), evidence, are_pools))
    return sorted(
        summaries,
        key=lambda item: (STATE_ORDER[item.state], (item.expected_failures or 0) - item.failures, item.name),
    )


def _summary(
    name: str,
    jobs: Sequence[JobFacts],
    load: MachineWorkload | None,
    evidence: dict[int, MachineFinding],
    is_pool: bool,
) -> HostSummary:
    """Summarize one host or pool. `evidence` has the finding that each job supports, by id, newest first."""
    latest = next(iter(evidence.values()), None)
    if latest:
        state = HostState.SUSPECT
        reason = f"In the weeks around its latest fault it {latest.reason}."
    elif load:
        state = HostState.HEALTHY
        compared = count_text(len(load.chances), "comparable job")
        reason = f"It failed {len(load.failed)} of {compared}, against {load.expected:.1f} expected."
    else:
        state = HostState.NOT_COMPARABLE
        reason = f"No other {'pool' if is_pool else 'machine'} ran its lanes on the same days."
    pools = Counter(job.pool for job in jobs if job.pool)
    failed = [job.id for job in jobs if job.failed]
    return HostSummary(
        name=name,
        pool=min(pools, key=lambda pool: (-pools[pool], pool), default=None),
        gpus=sorted({job.gpu for job in jobs if job.gpu}),
        gpu_uuids=[] if is_pool else sorted({uuid for job in jobs if not job.from_fork for uuid in job.gpu_uuids}),
        state=state,
        reason=reason,
        jobs=len(jobs),
        failures=len(failed),
        expected_failures=round(load.expected, 2) if load else None,
        failed_job_ids=failed,
        evidence_job_ids=list(evidence),
        problem=latest.problem if latest else str(ProblemKey.of_machine(name, is_pool)),
    )
