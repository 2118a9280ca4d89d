"""Hosts and pools, with their failures against what their mix of jobs predicts."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from math import fsum
from typing import NamedTuple

from django.db.models import Sum

from hud.ci.models import Job, conditions
from hud.ci.queries.gpu_hours import gpu_seconds
from hud.ci.queries.selections import Selection
from hud.core.analysis.formatting import count_text
from hud.core.analysis.grouping import group_by
from hud.triage.analysis.facts import JobFacts
from hud.triage.analysis.fleet import (
    MachineNames,
    counts_for_fleet,
    lane_and_day,
    machine_names,
    machine_workloads,
    pool_names,
)
from hud.triage.analysis.hosts import HostState
from hud.triage.analysis.incidents import ProblemKey
from hud.triage.models import MachineFinding
from hud.triage.queries.cached_lists import CachedListName, cached_rows
from hud.triage.queries.job_facts import read_job_facts
from hud.triage.queries.nodes import nodes_of_jobs

STATE_ORDER = {state: rank for rank, state in enumerate(HostState)}
GroupKey = tuple[int, str | None, str, str | None]
"""The first four fields of a `HostGroup`."""


class HostGroup(NamedTuple):
    """A machine's jobs of one lane, GPU family, branch and pool, which are what can be filtered on."""

    lane: int
    gpu: str | None
    branch: str
    """Empty for pull requests."""
    pool: str | None
    jobs: int
    """Those that passed or failed."""
    failed_job_ids: Sequence[int]
    expected_failures: float | None
    gpu_seconds: int | None
    """Of cancelled jobs too."""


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
    groups: Sequence[HostGroup] = ()
    node: str | None = None
    """The one that its newest job names."""

    @property
    def gpu_hours(self) -> float | None:
        """The GPU-hours of its jobs, or None if it finished none on a GPU."""
        seconds = [group.gpu_seconds for group in self.groups if group.gpu_seconds is not None]
        return sum(seconds) / 3600 if seconds else None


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
            row["groups"] = list(map(HostGroup._make, row["groups"]))
        summaries = [HostSummary(**row) for row in rows]
    return narrow_summaries(summaries, selection)


def narrow_summaries(summaries: Sequence[HostSummary], selection: Selection) -> list[HostSummary]:
    """Return the machines that ran selected jobs, with the counts of those jobs alone.

    A machine's state and its reason rest on all of its jobs, so no filter changes them.
    """
    if not selection.filters():
        return list(summaries)
    is_selected = selection.group_filter()
    narrowed = []
    for summary in summaries:
        groups = [group for group in summary.groups if is_selected(group) and selection.pool in ("", group.pool)]
        if any(group.jobs for group in groups):
            failed = {job_id for group in groups for job_id in group.failed_job_ids}
            narrowed.append(
                replace(
                    summary,
                    groups=groups,
                    jobs=sum(group.jobs for group in groups),
                    failures=len(failed),
                    expected_failures=_expected_failures(groups),
                    failed_job_ids=[job_id for job_id in summary.failed_job_ids if job_id in failed],
                )
            )
    return sorted(narrowed, key=_rank)


def compute_fleet_summaries(selection: Selection) -> tuple[list[HostSummary], list[HostSummary]]:
    """Compute the summaries of the hosts and of the pools, without the cache."""
    jobs = _passed_or_failed_jobs(selection)
    return _summaries(selection, jobs, are_pools=False), _summaries(selection, jobs, are_pools=True)


def _passed_or_failed_jobs(selection: Selection) -> list[JobFacts]:
    """Return the window's passed and failed jobs, newest first."""
    jobs = selection.unfiltered.jobs().exclude(conditions.ends_before_start())
    facts = read_job_facts(jobs.passed_or_failed(), streamed=True)
    return sorted(facts, key=lambda job: (job.at, job.id), reverse=True)


def _summaries(selection: Selection, jobs: Sequence[JobFacts], are_pools: bool) -> list[HostSummary]:
    """Summarize each host, or each pool, that ran these jobs."""
    names = pool_names(jobs) if are_pools else machine_names(jobs)
    chances = _chances_of_failing(jobs, names)
    weeks = selection.since.date() - timedelta(weeks=1), selection.last.date()
    findings = MachineFinding.objects.filter(repository=selection.repository, is_pool=are_pools, week__range=weeks)
    findings = findings.defer("blamed").order_by("week")
    accusations = {job_id: finding for finding in findings for job_id in finding.job_ids}
    by_name = group_by((job for job in jobs if job.id in names), lambda job: names[job.id])
    seconds = {} if are_pools else _gpu_seconds(selection, by_name)
    nodes = {} if are_pools else nodes_of_jobs(selection.unfiltered.jobs())
    summaries = []
    for name, machine_jobs in by_name.items():
        evidence = {job.id: accusations[job.id] for job in machine_jobs if job.id in accusations}
        groups = _groups(machine_jobs, chances, seconds.get(name, {}))
        node = next((nodes[job.id] for job in machine_jobs if job.id in nodes), None)
        summaries.append(replace(_summary(name, machine_jobs, groups, chances, evidence, are_pools), node=node))
    return sorted(summaries, key=_rank)


def _rank(item: HostSummary) -> tuple[int, float, str]:
    return STATE_ORDER[item.state], (item.expected_failures or 0) - item.failures, item.name


def _chances_of_failing(jobs: Sequence[JobFacts], names: MachineNames) -> dict[int, float]:
    """Return the probability that each job fails on a healthy machine, by id, where other machines ran its like."""
    chances: dict[int, float] = {}
    for peers in group_by(filter(counts_for_fleet, jobs), lane_and_day).values():
        loads = machine_workloads(peers, names)
        chances |= {job.id: loads[names[job.id]].chances[0] for job in peers if names.get(job.id) in loads}
    return chances


def _group_key(lane: int, gpu: str | None, origin: str, branch: str, pool: str | None) -> GroupKey:
    return lane, gpu, branch if origin in conditions.BRANCH_ORIGINS else "", pool


def _cards(jobs: Iterable[JobFacts]) -> list[str]:
    """Return the UUIDs of the GPUs that the jobs saw. A fork can print any that it likes."""
    return sorted({uuid for job in jobs if not job.from_fork for uuid in job.gpu_uuids})


def _gpu_seconds(selection: Selection, by_name: Mapping[str, Sequence[JobFacts]]) -> dict[str, Counter[GroupKey]]:
    """Return each machine's GPU-seconds in each group, given the jobs that it passed or failed."""
    behind_pods: dict[tuple[str | None, str], str] = {}
    for name, jobs in by_name.items():
        in_pods = [job for job in jobs if not job.host]
        pools = {job.pool for job in in_pods}
        behind_pods |= {(pool, uuid): name for uuid in _cards(in_pods) for pool in pools}
    on_machines = selection.unfiltered.jobs().exclude(host=None, gpu_uuids=[]) if by_name else Job.objects.none()
    rows = on_machines.values_list("host", "gpu_uuids", "lane_id", "gpu", "origin", "branch", "pool")
    seconds: defaultdict[str, Counter[GroupKey]] = defaultdict(Counter)
    for host, uuids, lane, gpu, origin, branch, pool, total in rows.annotate(total=Sum(gpu_seconds())):
        machine = host or next((behind_pods[pool, uuid] for uuid in uuids if (pool, uuid) in behind_pods), None)
        if machine and total is not None:
            seconds[machine][_group_key(lane, gpu, origin, branch, pool)] += total
    return seconds


def _groups(jobs: Sequence[JobFacts], chances: Mapping[int, float], seconds: Mapping[GroupKey, int]) -> list[HostGroup]:
    """Aggregate one machine's jobs into groups."""
    by_key = group_by(jobs, lambda job: _group_key(job.lane, job.gpu, job.origin, job.branch, job.pool))
    groups = []
    for key in sorted({*by_key, *seconds}, key=str):
        members = by_key.get(key, [])
        compared = [chances[job.id] for job in members if job.id in chances]
        failed = [job.id for job in members if job.failed]
        groups.append(HostGroup(*key, len(members), failed, fsum(compared) if compared else None, seconds.get(key)))
    return groups


def _expected_failures(groups: Sequence[HostGroup]) -> float | None:
    expected = [group.expected_failures for group in groups if group.expected_failures is not None]
    return round(fsum(expected), 2) if expected else None


def _summary(
    name: str,
    jobs: Sequence[JobFacts],
    groups: Sequence[HostGroup],
    chances: Mapping[int, float],
    evidence: dict[int, MachineFinding],
    is_pool: bool,
) -> HostSummary:
    """Summarize one host or pool. `evidence` has the finding that each job supports, by id, newest first."""
    latest = next(iter(evidence.values()), None)
    expected = _expected_failures(groups)
    if latest:
        state = HostState.SUSPECT
        reason = f"{latest.reason[:1].upper()}{latest.reason[1:]}."
    elif expected is not None:
        state = HostState.HEALTHY
        compared = [job.failed for job in jobs if job.id in chances]
        counts = f"{sum(compared)} of {count_text(len(compared), 'comparable job')}"
        reason = f"Failed {counts} ({expected:.1f} expected)."
    else:
        state = HostState.NOT_COMPARABLE
        reason = f"No other {'pool' if is_pool else 'machine'} ran the same lanes on the same days."
    pools = Counter(job.pool for job in jobs if job.pool)
    failed = [job.id for job in jobs if job.failed]
    return HostSummary(
        name=name,
        pool=min(pools, key=lambda pool: (-pools[pool], pool), default=None),
        gpus=sorted({job.gpu for job in jobs if job.gpu}),
        gpu_uuids=[] if is_pool else _cards(jobs),
        state=state,
        reason=reason,
        jobs=len(jobs),
        failures=len(failed),
        expected_failures=expected,
        failed_job_ids=failed,
        evidence_job_ids=list(evidence),
        problem=latest.problem if latest else str(ProblemKey.of_machine(name, is_pool)),
        groups=groups,
    )
