"""One failure, with all the evidence for and against it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from hud.ci.analysis.branch_history import BranchHistory
from hud.triage.analysis.facts import FailureFacts, JobFacts, PullRequestFacts
from hud.triage.analysis.history import FailureHistory
from hud.triage.analysis.thresholds import THRESHOLDS
from hud.triage.analysis.verdict_types import nearest_first


@dataclass
class TriageCase:
    """The failure to judge (`sighting`), its test's history, and its pull request (`proposal`)."""

    sighting: FailureFacts
    history: FailureHistory
    alike: Sequence[FailureFacts] = ()
    """The other failures with its signature: in any test if the error can hit any, and otherwise in the same test."""
    proposal: PullRequestFacts = field(default_factory=PullRequestFacts)
    passing_rerun: JobFacts | None = None
    """A run of the same job, on the same commit, that passed."""

    @property
    def job(self) -> JobFacts:
        """The job that failed."""
        return self.sighting.job

    @property
    def branch(self) -> str:
        """The trunk branch to compare with: the job's branch, or its pull request's target."""
        return self.job.branch if self.job.on_trunk else self.job.target

    @cached_property
    def line(self) -> BranchHistory:
        """The commit history of that branch."""
        return self.history.line(self.branch)

    @cached_property
    def position(self) -> int | None:
        """The position on the branch of the job's commit, or of its pull request's merge base."""
        return self.line.positions.get(self.job.sha if self.job.on_trunk else self.job.base or "")

    def may_contain_change(self, other: JobFacts) -> bool:
        """Return whether another job's code may contain this pull request, so that it is no independent evidence."""
        if self.job.on_trunk:
            return False
        if other.change == self.job.change or (self.job.author and other.author == self.job.author):
            return True
        position = self.line.positions.get(other.sha if other.on_trunk else other.base or "")
        return position is not None and any(merged_at <= position for merged_at in self.proposal.landings)

    @cached_property
    def other_pulls(self) -> list[JobFacts]:
        """One job from each other author whose pull request failed this way."""
        jobs = {
            failure.job.author: failure.job
            for failure in self.history.sightings
            if failure.digest == self.sighting.digest
            and failure.job.author
            and not failure.recovered
            and not self.may_contain_change(failure.job)
        }
        return list(jobs.values())

    @cached_property
    def roaming(self) -> list[JobFacts]:
        """The trunk jobs in which this error hit other tests, if it hits each about once.

        A regression, in contrast, hits the same tests again and again.
        """
        in_other_tests = [
            failure
            for failure in self.alike
            if failure.job.on_trunk
            and failure.job.gpu == self.job.gpu
            and failure.test not in (None, self.sighting.test)
            if not failure.fault and not self.may_contain_change(failure.job)
        ]
        tests = len({failure.test for failure in in_other_tests})
        commits = len({failure.job.sha for failure in in_other_tests})
        roams = min(tests, commits) >= THRESHOLDS.roaming_tests and 2 * tests > len(in_other_tests)
        return nearest_first({failure.job for failure in in_other_tests}, self.job) if roams else []

    @cached_property
    def repeats(self) -> list[JobFacts]:
        """The jobs of this pull request that failed this way in a row, including this one."""
        job = self.job
        failing = [
            failure.job
            for failure in self.history.sightings
            if failure.digest == self.sighting.digest and failure.job.change == job.change and not failure.recovered
        ]
        tracks = {other.track for other in failing}
        passes = [other.at for other in self.history.passes if other.track in tracks and other.change == job.change]
        return [
            other
            for other in failing
            if other.sha == job.sha or not any(min(other.at, job.at) <= at <= max(other.at, job.at) for at in passes)
        ] or [job]
