"""Which hosts and pools are suspect. It looks at facts alone, so that verdicts can rest on it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from enum import StrEnum

from hud.core.analysis.grouping import group_by
from hud.triage.analysis.facts import FailureFacts, JobFacts
from hud.triage.analysis.fleet import (
    FleetFinding,
    MachineNames,
    MachineWorkload,
    counts_for_fleet,
    lane_and_shard,
    machine_names,
    machine_workloads,
    pool_names,
)
from hud.triage.analysis.localized_errors import LocalizedErrorDetector
from hud.triage.analysis.setup_alarm import SetupAlarm
from hud.triage.analysis.stats import benjamini_hochberg, poisson_binomial_tail
from hud.triage.analysis.thresholds import THRESHOLDS


class HostState(StrEnum):
    SUSPECT = "suspect"
    HEALTHY = "healthy"
    NOT_COMPARABLE = "not_comparable"


def review_fleet(jobs: Sequence[JobFacts], sightings: Sequence[FailureFacts]) -> list[FleetFinding]:
    """At most one finding for each host and pool. A bad host's failures are not held against its pool."""
    counted = [job for job in jobs if counts_for_fleet(job)]
    sightings = sorted(sightings, key=lambda item: (item.job.id, item.test or "", item.digest))
    hosts = _review(counted, sightings, machine_names(jobs), are_pools=False)
    explained = {job.id for finding in hosts for job in finding.jobs}
    rest = [job for job in counted if job.id not in explained]
    left = [item for item in sightings if item.job.id not in explained]
    return [*hosts, *_review(rest, left, pool_names(jobs), are_pools=True)]


def _review(
    jobs: Sequence[JobFacts], sightings: Sequence[FailureFacts], names: MachineNames, are_pools: bool
) -> list[FleetFinding]:
    if len(set(names.values())) < (2 if are_pools else 1):
        return []
    failures = group_by((item for item in sightings if not item.recovered), lambda item: item.job.id)
    alarm = SetupAlarm(jobs, failures, names, needs_peers=are_pools)
    found = [*alarm.findings(), *_excesses(jobs, failures, names, alarm)]
    confined = LocalizedErrorDetector(jobs, names).findings(sightings, {finding.name for finding in found})
    found += sorted(confined, key=lambda finding: (-len(finding.jobs), finding.reason))
    by_name = group_by(found, lambda finding: finding.name)
    return [replace(_combined(by_name[name]), is_pool=are_pools) for name in sorted(by_name)]


def _combined(findings: Sequence[FleetFinding]) -> FleetFinding:
    """Where some failures are known to be the machine's, its other failed jobs are no evidence."""
    blamed = list(dict.fromkeys(item for finding in findings for item in finding.blamed))
    telling = [finding for finding in findings if finding.blamed] or findings
    jobs = sorted({job for finding in telling for job in finding.jobs}, key=lambda job: job.id)
    return FleetFinding(findings[0].name, findings[0].reason, jobs, blamed)


def _excesses(
    jobs: Sequence[JobFacts], failures: Mapping[int, Sequence[FailureFacts]], names: MachineNames, alarm: SetupAlarm
) -> Iterator[FleetFinding]:
    """More failures than its jobs predict. That must also hold by shard, without the failures that others shared."""
    loads = machine_workloads(jobs, names)
    chances = {name: _p_value(load) for name, load in loads.items()}
    accused = benjamini_hochberg(chances, THRESHOLDS.host_discovery_rate)
    if not accused:
        return
    shared = alarm.outage_jobs() | _reproduced_elsewhere((item for own in failures.values() for item in own), names)
    by_shard = machine_workloads((job for job in jobs if job.id not in shared), names, lane_and_shard)
    level = THRESHOLDS.host_discovery_rate * len(accused) / len(loads)
    for name in sorted(accused):
        load = loads[name]
        if name in by_shard and _p_value(by_shard[name]) <= level and _others_passed(name, load.failed, jobs, names):
            reason = f"failed {len(load.failed)} of {len(load.chances)} jobs, against {load.expected:.1f} expected"
            yield FleetFinding(name, reason, load.failed)


def _others_passed(name: str, failed: Sequence[JobFacts], jobs: Sequence[JobFacts], names: MachineNames) -> bool:
    """Meanwhile, that is: a lane that moved to this pool on the day it broke shows nothing."""
    first = min(job.at for job in failed)
    last = max(job.at for job in failed)
    lanes = {job.lane for job in failed}
    return any(
        job.passed and job.lane in lanes and first <= job.at <= last and names.get(job.id) != name for job in jobs
    )


def _p_value(load: MachineWorkload) -> float:
    failures = len(load.failed)
    if failures < max(THRESHOLDS.host_failures, THRESHOLDS.host_excess * load.expected):
        return 1.0
    if len({job.change for job in load.failed}) < THRESHOLDS.host_changes:
        return 1.0
    return poisson_binomial_tail(failures, load.chances)


def _reproduced_elsewhere(sightings: Iterable[FailureFacts], names: MachineNames) -> set[int]:
    """The jobs whose commit failed alike on another machine."""
    groups = group_by((item for item in sightings if not item.generic), lambda item: (item.job.sha, item.digest))
    return {
        item.job.id
        for alike in groups.values()
        if len({names.get(item.job.id, item.job.id) for item in alike}) > 1
        for item in alike
    }
