"""Jobs that no report vouches for: they merely ran to their end without the failure that is being judged."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import datetime

from hud.core.analysis.grouping import group_by
from hud.triage.analysis.facts import JobFacts, TimeSpan

Shards = frozenset[int | None]


class PresumedPasses:
    """One lane's. Hundreds of histories read the same thousands of jobs, so what they share is worked out once."""

    def __init__(self, jobs: Iterable[JobFacts]) -> None:
        jobs = sorted((job for job in jobs if job.is_evidence), key=lambda job: (job.at, job.id))
        self._by_sha = group_by(jobs, lambda job: job.sha)
        self._by_pull = group_by((job for job in jobs if not job.on_trunk), lambda job: job.pull)
        on_trunk = group_by((job for job in jobs if job.on_trunk), lambda job: job.sha)
        self._on_trunk = {sha: _Commit(own) for sha, own in on_trunk.items()}
        self._usual: dict[Shards, list[tuple[str, datetime, datetime, JobFacts | None]]] = {}

    def covering(self, span: TimeSpan, sighted: Collection[JobFacts], failing: Sequence[JobFacts]) -> list[JobFacts]:
        """A commit passes only if every shard did that has ever shown the failure.

        Trunk's commits count, and those of the `sighted` jobs' changes. `failing` are the sighted jobs of this lane
        that say something about the code.
        """
        since, until = span
        seen = {job.id for job in sighted}
        commits = {job.sha for job in sighted}
        pulls = {job.pull for job in sighted if job.pull}
        shards = frozenset(job.shard for job in failing)
        failed = group_by(failing, lambda job: job.sha)
        unusual = commits | {job.sha for pull in pulls for job in self._by_pull.get(pull, ())}
        found = []
        for sha, first, last, job in self._on_trunk_with(shards):
            if since <= first and last < until:
                if job and sha not in unusual:
                    found.append(job)
            elif since <= last and first < until:
                unusual.add(sha)
        for sha in sorted(unusual & self._by_sha.keys()):
            jobs = [
                job
                for job in self._by_sha[sha]
                if since <= job.at < until
                and job.id not in seen
                and (job.on_trunk or job.pull in pulls or sha in commits)
            ]
            if sha in failed:
                failed_shards = {job.shard for job in failed[sha]}
                found += [job for job in jobs if job.shard in failed_shards]
            elif jobs and (job := _Commit(jobs).representative_job(shards)):
                found.append(job)
        return found

    def _on_trunk_with(self, shards: Shards) -> list[tuple[str, datetime, datetime, JobFacts | None]]:
        if shards not in self._usual:
            self._usual[shards] = [
                (sha, own.jobs[0].at, own.jobs[-1].at, own.representative_job(shards))
                for sha, own in self._on_trunk.items()
            ]
        return self._usual[shards]


class _Commit:
    """Its jobs in one lane, oldest first."""

    def __init__(self, jobs: Sequence[JobFacts]) -> None:
        self.jobs = jobs
        self.count = max(job.num_shards or 0 for job in jobs)
        self.places = {job.shard: place for place, job in reversed(list(enumerate(jobs)))}

    def representative_job(self, shards: Shards) -> JobFacts | None:
        """The first job in one of these shards, if it has them all."""
        first = None
        for shard in shards:
            if not (shard and self.count and shard > self.count):
                place = self.places.get(shard)
                if place is None:
                    return None
                first = place if first is None else min(first, place)
        return self.jobs[first or 0]


def presumed_passes_by_lane(jobs: Iterable[JobFacts]) -> Mapping[int, PresumedPasses]:
    return {lane: PresumedPasses(own) for lane, own in group_by(jobs, lambda job: job.lane).items()}
