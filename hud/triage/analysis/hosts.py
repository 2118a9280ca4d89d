"""Which hosts and pools are suspect. It looks at facts alone, so that verdicts can rest on it.

A machine's failures are compared with what other machines' rates in the same lane and day predict, by the
Poisson-binomial tail, with the Benjamini-Hochberg correction across machines. One author alone makes nothing suspect.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from enum import StrEnum
from itertools import chain

from hud.core.analysis.formatting import dates_text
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
    """How a host compares with the others that run the same jobs."""

    SUSPECT = "suspect"
    HEALTHY = "healthy"
    NOT_COMPARABLE = "not_comparable"


def review_fleet(jobs: Sequence[JobFacts], sightings: Sequence[FailureFacts]) -> list[FleetFinding]:
    """Return the suspect hosts and pools, with one finding for each.

    A bad host's failures are not held against its pool.
    """
    counted = [job for job in jobs if counts_for_fleet(job)]
    failures = sorted(sightings, key=lambda failure: (failure.job.id, failure.test or "", failure.digest))
    hosts = _review(counted, failures, machine_names(jobs), are_pools=False)
    explained = {job.id for finding in hosts for job in finding.jobs}
    other_jobs = [job for job in counted if job.id not in explained]
    other_failures = [failure for failure in failures if failure.job.id not in explained]
    return [*hosts, *_review(other_jobs, other_failures, pool_names(jobs), are_pools=True)]


def _review(
    jobs: Sequence[JobFacts], all_failures: Sequence[FailureFacts], names: MachineNames, are_pools: bool
) -> list[FleetFinding]:
    """Run the three checks (set-up streaks, failure rate, localized errors) on either hosts or pools."""
    if len(set(names.values())) < (2 if are_pools else 1):
        return []
    failures = group_by((failure for failure in all_failures if not failure.recovered), lambda failure: failure.job.id)
    alarm = SetupAlarm(jobs, failures, names, needs_peers=are_pools)
    findings = [*alarm.findings(), *_excess_failure_findings(jobs, failures, names, alarm)]
    localized = LocalizedErrorDetector(jobs, names).findings(all_failures, {finding.name for finding in findings})
    findings += sorted(localized, key=lambda finding: (-len(finding.jobs), finding.reason))
    by_name = group_by(findings, lambda finding: finding.name)
    return [replace(_combined(by_name[name]), is_pool=are_pools) for name in sorted(by_name)]


def _combined(findings: Sequence[FleetFinding]) -> FleetFinding:
    """Merge one machine's findings.

    Where some failures are known to be the machine's, its other failed jobs are no evidence.
    """
    blamed = list(dict.fromkeys(failure for finding in findings for failure in finding.blamed))
    deciding = [finding for finding in findings if finding.blamed] or findings
    jobs = sorted({job for finding in deciding for job in finding.jobs}, key=lambda job: job.id)
    return FleetFinding(findings[0].name, findings[0].reason, jobs, blamed)


def _excess_failure_findings(
    jobs: Sequence[JobFacts], failures: Mapping[int, Sequence[FailureFacts]], names: MachineNames, alarm: SetupAlarm
) -> Iterator[FleetFinding]:
    """Yield the machines that fail more often than their mix of jobs predicts.

    That must also hold by shard, without the failures that other machines shared.
    """
    loads = machine_workloads(jobs, names)
    p_values = {name: _p_value(load) for name, load in loads.items()}
    accused = benjamini_hochberg(p_values, THRESHOLDS.host_discovery_rate)
    if not accused:
        return
    shared = alarm.outage_jobs() | _reproduced_elsewhere(chain.from_iterable(failures.values()), names)
    by_shard = machine_workloads((job for job in jobs if job.id not in shared), names, lane_and_shard)
    level = THRESHOLDS.host_discovery_rate * len(accused) / len(loads)
    for name in sorted(accused):
        load = loads[name]
        if name in by_shard and _p_value(by_shard[name]) <= level and _others_passed(name, load.failed, jobs, names):
            dates = dates_text([job.at for job in jobs if names.get(job.id) == name])
            counts = f"{len(load.failed)} of {len(load.chances)} comparable jobs"
            reason = f"failed {counts} ({load.expected:.1f} expected), {dates}"
            yield FleetFinding(name, reason, load.failed)


def _others_passed(name: str, failed: Sequence[JobFacts], jobs: Sequence[JobFacts], names: MachineNames) -> bool:
    """Return whether another machine passed in the same lanes while this one was failing.

    A lane that moved to this pool on the day it broke shows nothing.
    """
    first = min(job.at for job in failed)
    last = max(job.at for job in failed)
    lanes = {job.lane for job in failed}
    return any(
        job.passed and job.lane in lanes and first <= job.at <= last and names.get(job.id) != name for job in jobs
    )


def _p_value(load: MachineWorkload) -> float:
    """Return the probability of this many failures on a healthy machine, or 1 if they are too few to matter."""
    failures = len(load.failed)
    if failures < max(THRESHOLDS.host_failures, THRESHOLDS.host_excess * load.expected):
        return 1.0
    if len({job.source for job in load.failed}) < THRESHOLDS.host_changes:
        return 1.0
    return poisson_binomial_tail(failures, load.chances)


def _reproduced_elsewhere(failures: Iterable[FailureFacts], names: MachineNames) -> set[int]:
    """Return the ids of the jobs whose commit failed the same way on another machine."""
    groups = group_by(
        (failure for failure in failures if not failure.generic), lambda failure: (failure.job.sha, failure.digest)
    )
    return {
        failure.job.id
        for same_error in groups.values()
        if len({names.get(failure.job.id, failure.job.id) for failure in same_error}) > 1
        for failure in same_error
    }
