"""Finds an error that keeps to one host or pool, while others that run the same jobs are spared."""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Collection, Iterator, Sequence

from hud.core.analysis.grouping import group_by
from hud.triage.analysis.facts import FailureFacts, JobFacts
from hud.triage.analysis.fleet import FleetFinding, MachineNames, lane_and_day, lane_and_shard
from hud.triage.analysis.stats import poisson_binomial_tail
from hud.triage.analysis.thresholds import THRESHOLDS


class LocalizedErrorDetector:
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
        """A machine among `suspects` is under suspicion already, so its errors need no correction."""
        errors = []
        for alike in group_by((item for item in sightings if not item.generic), lambda item: item.digest).values():
            # A common error can still be confined in one test.
            by_test = group_by(alike, lambda item: item.test)
            errors += [alike, *(by_test.values() if len(by_test) > 1 else ())]
        errors = [alike for alike in errors if len(alike) >= THRESHOLDS.host_failures]
        for alike in errors:
            jobs = sorted({item.job for item in alike if item.job.id in self.counted}, key=lambda job: job.id)
            by_name = group_by(jobs, lambda job: self.names.get(job.id, ""))
            total = len(jobs)
            for name, own in sorted(by_name.items(), key=lambda pair: (-len(pair[1]), pair[0])):
                trials = 1 if name in suspects else len(errors) * self.machines
                if name and self._chance(name, own, jobs) * trials < THRESHOLDS.confined_chance:
                    blamed = [item for item in alike if self.names.get(item.job.id) == name]
                    reason = f"ran {len(own)} of the {total} jobs in which one error appeared"
                    yield FleetFinding(name, reason, [item.job for item in blamed], blamed)
                    # Or a worse machine would hide the next.
                    jobs = [job for job in jobs if self.names.get(job.id) != name]

    def _chance(self, name: str, own: Sequence[JobFacts], jobs: Sequence[JobFacts]) -> float:
        """That so many of the error's jobs land on this machine, given its share of the jobs like them."""
        if len(own) < THRESHOLDS.host_failures or len({job.change for job in own}) < THRESHOLDS.host_changes:
            return 1.0
        days = [self.by_day[lane_and_day(job)] for job in jobs]
        daily = [counts[name] / size for counts, size in days]
        if sum(daily) > len(own) - 1:
            return 1.0
        first = min(job.at for job in own)
        last = max(job.at for job in own)
        meanwhile = {}
        for shard in {lane_and_shard(job) for job in jobs}:
            times, names = self.by_shard[shard]
            peers = names[bisect_left(times, first) : bisect_right(times, last)]
            meanwhile[shard] = peers.count(name) / len(peers) if peers else 0.0
        shares = [max(share, meanwhile[lane_and_shard(job)]) for share, job in zip(daily, jobs, strict=True)]
        rest = len(jobs) - len(own)
        if len(own) / sum(shares) < THRESHOLDS.host_excess * rest / max(len(jobs) - sum(shares), 1):
            return 1.0
        return poisson_binomial_tail(len(own), shares)
