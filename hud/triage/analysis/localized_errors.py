"""Finds an error that stays on one host or pool, while others that run the same jobs do not have it."""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Collection, Iterator, Sequence

from hud.core.analysis.formatting import dates_text
from hud.core.analysis.grouping import group_by
from hud.triage.analysis.facts import FailureFacts, JobFacts
from hud.triage.analysis.fleet import FleetFinding, MachineNames, lane_and_day, lane_and_shard
from hud.triage.analysis.stats import poisson_binomial_tail
from hud.triage.analysis.thresholds import THRESHOLDS


class LocalizedErrorDetector:
    """Compares where each error appeared with where the jobs like it ran."""

    def __init__(self, jobs: Sequence[JobFacts], names: MachineNames) -> None:
        self.names = names
        self.counted = {job.id for job in jobs}
        self.by_shard = {
            shard: ([job.at for job in peers], [names.get(job.id) for job in peers])
            for shard, peers in group_by(sorted(jobs, key=lambda job: job.at), lane_and_shard).items()
        }
        self.by_day = {
            day: (Counter(names.get(job.id) for job in peers), len(peers))
            for day, peers in group_by(jobs, lane_and_day).items()
        }
        self.machines = len({names[job.id] for job in jobs if job.id in names})

    def findings(self, sightings: Sequence[FailureFacts], suspects: Collection[str]) -> Iterator[FleetFinding]:
        """Yield a finding for each machine that has significantly more than its share of one error.

        A machine among `suspects` is under suspicion already, so its p-values need no correction for multiple tests.
        """
        errors = []  # Each with the number of comparisons that it stands for.
        for same_error in group_by(
            (failure for failure in sightings if not failure.generic), lambda failure: failure.digest
        ).values():
            # A common error can still be confined in one test.
            by_test = group_by(same_error, lambda failure: failure.test)
            errors.append((same_error, 1))
            if len(by_test) > 1 or same_error[0].equal_tests:
                errors += [(same_test, 1 + len(same_test[0].equal_tests)) for same_test in by_test.values()]
        errors = [error for error in errors if len(_jobs_of(*error)) >= THRESHOLDS.host_failures]
        comparisons = sum(copies for _, copies in errors)
        for same_error, copies in errors:
            jobs = sorted(
                {failure.job for failure in same_error if failure.job.id in self.counted}, key=lambda job: job.id
            )
            by_name = group_by(jobs, lambda job: self.names.get(job.id, ""))
            total = len(jobs)
            dates = dates_text([job.at for job in jobs]) if jobs else ""
            for name in sorted(by_name, key=lambda name: (-len(by_name[name]), name)):
                machine_jobs = by_name[name]
                trials = 1 if name in suspects else comparisons * self.machines
                if name and self._p_value(name, machine_jobs, jobs) * trials < THRESHOLDS.confined_chance:
                    blamed = [failure for failure in same_error if self.names.get(failure.job.id) == name]
                    reason = f"ran {len(machine_jobs)} of the {total} jobs with the same error, {dates}"
                    yield FleetFinding(name, reason, _jobs_of(blamed, copies), blamed)
                    # Leave its jobs out from here on, or the worst machine would hide the next.
                    jobs = [job for job in jobs if self.names.get(job.id) != name]

    def _p_value(self, name: str, machine_jobs: Sequence[JobFacts], jobs: Sequence[JobFacts]) -> float:
        """Return the probability that so many of an error's `jobs` ran on this machine, given its share of the work."""
        if (
            len(machine_jobs) < THRESHOLDS.host_failures
            or len({job.source for job in machine_jobs}) < THRESHOLDS.host_changes
        ):
            return 1.0
        days = [self.by_day[lane_and_day(job)] for job in jobs]
        daily_shares = [counts[name] / size for counts, size in days]
        if sum(daily_shares) > len(machine_jobs) - 1:
            return 1.0
        first = min(job.at for job in machine_jobs)
        last = max(job.at for job in machine_jobs)
        shard_shares = {}
        for shard in {lane_and_shard(job) for job in jobs}:
            times, names = self.by_shard[shard]
            peers = names[bisect_left(times, first) : bisect_right(times, last)]
            shard_shares[shard] = peers.count(name) / len(peers) if peers else 0.0
        shares = [max(share, shard_shares[lane_and_shard(job)]) for share, job in zip(daily_shares, jobs, strict=True)]
        rest = len(jobs) - len(machine_jobs)
        if len(machine_jobs) / sum(shares) < THRESHOLDS.host_excess * rest / max(len(jobs) - sum(shares), 1):
            return 1.0
        return poisson_binomial_tail(len(machine_jobs), shares)


def _jobs_of(failures: Sequence[FailureFacts], copies: int) -> list[JobFacts]:
    """Return a job for each failure of one comparison, counting those of equal tests."""
    return [job for failure in failures for job in [failure.job] * ((1 + len(failure.equal_tests)) // copies)]
