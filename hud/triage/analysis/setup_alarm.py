"""The immediate alarm for a host or pool that fails job after job before any code of the change runs."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from itertools import groupby
from statistics import median

from hud.core.analysis.formatting import dates_text
from hud.core.analysis.grouping import group_by
from hud.triage.analysis.facts import FailureFacts, JobFacts
from hud.triage.analysis.fleet import FleetFinding, MachineNames
from hud.triage.analysis.infrastructure import has_known_cause, is_infra_step
from hud.triage.analysis.thresholds import THRESHOLDS
from ingest.records.failures import FailureKind

CONCURRENT_WINDOW = timedelta(hours=1)
LOCAL_KINDS = (FailureKind.DISK, FailureKind.RUNNER, FailureKind.GPU_FAULT)
ELSEWHERE = "elsewhere"
"""Stands for every kind whose cause may lie off the machine."""


class SetupAlarm:
    """Finds the machines with a streak of set-up failures that no wider outage explains.

    `failures` are by job id. With `needs_peers`, a streak counts only if another machine passed during it.
    """

    def __init__(
        self,
        jobs: Sequence[JobFacts],
        failures: Mapping[int, Sequence[FailureFacts]],
        names: MachineNames,
        *,
        needs_peers: bool,
    ) -> None:
        self.jobs = sorted(jobs, key=lambda job: (job.began, job.id))
        self.times = [job.began for job in self.jobs]
        self.failures = failures
        self.names = names
        self.needs_peers = needs_peers
        kinds = {job.id: self._set_up_kind(job) for job in jobs if job.failed}
        self.kinds = {job_id: kind for job_id, kind in kinds.items() if kind}
        """The kind of failure of each job that failed in set-up, by job id."""

    def _set_up_kind(self, job: JobFacts) -> str | None:
        """Return one of `LOCAL_KINDS`, or `ELSEWHERE`, or None if the job did not fail in set-up."""
        known = [failure.kind for failure in self.failures.get(job.id, ()) if has_known_cause(failure)]
        local = [kind for kind in known if kind in LOCAL_KINDS]
        if local:
            return min(local)
        return ELSEWHERE if known or is_infra_step(job.failed_step) else None

    def findings(self) -> Iterator[FleetFinding]:
        """Yield a finding for each machine that has an alarming streak."""
        if len(self.kinds) < THRESHOLDS.host_failures:
            return
        by_name = group_by((job for job in self.jobs if job.id in self.names), lambda job: self.names[job.id])
        isolated = self.kinds.keys() - self.outage_jobs()
        rates = {name: sum(job.id in isolated for job in jobs) / len(jobs) for name, jobs in by_name.items()}
        for name, jobs in by_name.items():
            if sum(job.id in self.kinds for job in jobs) < THRESHOLDS.host_failures:
                continue
            usual_rate = median([rate for other, rate in rates.items() if other != name] or [0])
            without_outages = (job for job in jobs if not (job.id in self.kinds and self._is_outage(job, name)))
            streaks = [
                list(run) for failed, run in groupby(without_outages, lambda job: job.id in self.kinds) if failed
            ]
            alarming = [streak for streak in streaks if self._is_alarming(streak, name, usual_rate)]
            if alarming:
                hit = [job for streak in alarming for job in streak]
                blamed = [failure for job in hit for failure in self.failures.get(job.id, ()) if not failure.test]
                longest = max(alarming, key=len)
                reason = f"failed {len(longest)} jobs in a row in set-up, {dates_text([job.at for job in longest])}"
                yield FleetFinding(name, reason, hit, [failure for failure in blamed if not failure.generic])

    def outage_jobs(self) -> set[int]:
        """Return the ids of the jobs that failed in set-up while other machines did too."""
        return {
            job.id for job in self.jobs if job.id in self.kinds and self._is_outage(job, self.names.get(job.id, ""))
        }

    def _others(self, name: str, gpu: str | None, since: datetime, until: datetime) -> list[JobFacts]:
        """Return the jobs that began on other machines in a period: GPU jobs if `gpu` is set, otherwise CPU jobs."""
        jobs = self.jobs[bisect_left(self.times, since) : bisect_right(self.times, until)]
        return [job for job in jobs if self.names.get(job.id) != name and (job.gpu is None) == (gpu is None)]

    def _is_outage(self, job: JobFacts, name: str) -> bool:
        """Return whether other machines failed this way at the time: any of them or, for a local kind, most."""
        others = self._others(name, job.gpu, job.began - CONCURRENT_WINDOW, job.began + CONCURRENT_WINDOW)
        hit = [other for other in others if self.kinds.get(other.id) == self.kinds[job.id]]
        if self.kinds[job.id] == ELSEWHERE:
            return bool(hit)
        machines = {self.names.get(other.id, other.id) for other in others}
        hit_machines = {self.names.get(other.id, other.id) for other in hit}
        return len(hit_machines) > 1 and 2 * len(hit_machines) > len(machines)

    def _is_alarming(self, streak: Sequence[JobFacts], name: str, usual_rate: float) -> bool:
        """Return whether a streak is too long for chance, and points to the machine rather than to one change."""
        if len(streak) < THRESHOLDS.host_failures:
            return False
        if len({job.source for job in streak}) < THRESHOLDS.host_changes and not streak[0].on_trunk:
            return False
        # Where set-up fails now and then on every machine, a short streak is bound to turn up somewhere.
        if usual_rate ** len(streak) * len(self.jobs) >= THRESHOLDS.confined_chance:
            return False
        local = sum(self.kinds[job.id] != ELSEWHERE for job in streak)
        if local >= THRESHOLDS.host_failures and not self.needs_peers:
            return True
        first = streak[0]
        last = streak[-1]
        return any(
            job.passed and job.gpu == first.gpu for job in self._others(name, first.gpu, first.began, last.began)
        )
