"""Presumes passes where there is no test report: the job ran to its end without the failure being judged."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import datetime

from hud.core.analysis.grouping import group_by
from hud.triage.analysis.facts import JobFacts, TimeSpan

Shards = frozenset[int | None]


class PresumedPasses:
    """One lane's jobs that ran to their end.

    Hundreds of histories read the same thousands of jobs, so what they share is computed once.
    """

    def __init__(self, jobs: Iterable[JobFacts]) -> None:
        jobs = sorted((job for job in jobs if job.is_evidence), key=lambda job: (job.at, job.id))
        self._by_sha = group_by(jobs, lambda job: job.sha)
        self._by_pull = group_by((job for job in jobs if not job.on_trunk), lambda job: job.pull)
        on_trunk = group_by((job for job in jobs if job.on_trunk), lambda job: job.sha)
        self._on_trunk = {sha: _Commit(commit_jobs) for sha, commit_jobs in on_trunk.items()}
        self._trunk_cache: dict[Shards, list[tuple[str, datetime, datetime, JobFacts | None]]] = {}

    def covering(self, span: TimeSpan, sighted: Collection[JobFacts], failing: Sequence[JobFacts]) -> list[JobFacts]:
        """Return the jobs in `span` that stand for a pass of the failure that the `sighted` jobs had.

        A commit passes only if every shard that has ever shown the failure passed. Trunk's commits count, and those of
        the failed jobs' changes. `failing` are this lane's failed jobs that say something about the code.
        """
        since, until = span
        seen = {job.id for job in sighted}
        commits = {job.sha for job in sighted}
        pulls = {job.pull for job in sighted if job.pull}
        shards = frozenset(job.shard for job in failing)
        failed = group_by(failing, lambda job: job.sha)
        # These commits are checked job by job; the others have a cached answer.
        to_check = commits | {job.sha for pull in pulls for job in self._by_pull.get(pull, ())}
        passes = []
        for sha, first, last, job in self._on_trunk_with(shards):
            if since <= first and last < until:
                if job and sha not in to_check:
                    passes.append(job)
            elif since <= last and first < until:
                to_check.add(sha)
        for sha in sorted(to_check & self._by_sha.keys()):
            jobs = [
                job
                for job in self._by_sha[sha]
                if since <= job.at < until
                and job.id not in seen
                and (job.on_trunk or job.pull in pulls or sha in commits)
            ]
            if sha in failed:
                failed_shards = {job.shard for job in failed[sha]}
                passes += [job for job in jobs if job.shard in failed_shards]
            elif jobs:
                job = _Commit(jobs).representative_job(shards)
                if job:
                    passes.append(job)
        return passes

    def _on_trunk_with(self, shards: Shards) -> list[tuple[str, datetime, datetime, JobFacts | None]]:
        """Return each trunk commit's SHA, its first and last job's times, and the job that stands for `shards`."""
        if shards not in self._trunk_cache:
            self._trunk_cache[shards] = [
                (sha, commit.jobs[0].at, commit.jobs[-1].at, commit.representative_job(shards))
                for sha, commit in self._on_trunk.items()
            ]
        return self._trunk_cache[shards]


class _Commit:
    """One commit's jobs in one lane, oldest first."""

    def __init__(self, jobs: Sequence[JobFacts]) -> None:
        self.jobs = jobs
        self.num_shards = max(job.num_shards or 0 for job in jobs)
        self.first_index = {job.shard: index for index, job in reversed(list(enumerate(jobs)))}

    def representative_job(self, shards: Shards) -> JobFacts | None:
        """Return the first job in one of these shards, or None if one of the shards did not run."""
        first = None
        for shard in shards:
            if not (shard and self.num_shards and shard > self.num_shards):
                index = self.first_index.get(shard)
                if index is None:
                    return None
                first = index if first is None else min(first, index)
        return self.jobs[first or 0]


def presumed_passes_by_lane(jobs: Iterable[JobFacts]) -> Mapping[int, PresumedPasses]:
    """Group jobs that ran to their end by lane."""
    return {lane: PresumedPasses(lane_jobs) for lane, lane_jobs in group_by(jobs, lambda job: job.lane).items()}
