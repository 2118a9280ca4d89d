"""One failure, with all that may be held for or against it."""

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
    sighting: FailureFacts
    history: FailureHistory
    alike: Sequence[FailureFacts] = ()
    """The other sightings of its signature: in any test if it can strike any, and otherwise in its own."""
    proposal: PullRequestFacts = field(default_factory=PullRequestFacts)
    passing_rerun: JobFacts | None = None
    """The same job, on the same commit."""

    @property
    def job(self) -> JobFacts:
        return self.sighting.job

    @property
    def branch(self) -> str:
        return self.job.branch if self.job.on_trunk else self.job.target

    @cached_property
    def line(self) -> BranchHistory:
        return self.history.line(self.branch)

    @cached_property
    def position(self) -> int | None:
        """Of the job's commit on trunk, or of its pull request's merge base."""
        return self.line.positions.get(self.job.sha if self.job.on_trunk else self.job.base or "")

    def may_contain_change(self, other: JobFacts) -> bool:
        """Whether another job's code may hold this pull request, which makes it no witness."""
        if self.job.on_trunk:
            return False
        if other.change == self.job.change or (self.job.author and other.author == self.job.author):
            return True
        position = self.line.positions.get(other.sha if other.on_trunk else other.base or "")
        return position is not None and any(landing <= position for landing in self.proposal.landings)

    @cached_property
    def other_pulls(self) -> list[JobFacts]:
        """One job from each other author whose pull request failed this way."""
        jobs = {
            item.job.author: item.job
            for item in self.history.sightings
            if item.digest == self.sighting.digest
            and item.job.author
            and not item.recovered
            and not self.may_contain_change(item.job)
        }
        return list(jobs.values())

    @cached_property
    def roaming(self) -> list[JobFacts]:
        """Trunk jobs in which this error struck other tests, if it strikes each about once. A regression's stay."""
        struck = [
            item
            for item in self.alike
            if item.job.on_trunk and item.job.gpu == self.job.gpu and item.test not in (None, self.sighting.test)
            if not item.fault and not self.may_contain_change(item.job)
        ]
        tests = len({item.test for item in struck})
        commits = len({item.job.sha for item in struck})
        roams = min(tests, commits) >= THRESHOLDS.roaming_tests and 2 * tests > len(struck)
        return nearest_first({item.job for item in struck}, self.job) if roams else []

    @cached_property
    def repeats(self) -> list[JobFacts]:
        """This pull request's jobs that failed this way in a row, this one among them."""
        job = self.job
        failing = [
            item.job
            for item in self.history.sightings
            if item.digest == self.sighting.digest and item.job.change == job.change and not item.recovered
        ]
        tracks = {other.track for other in failing}
        passes = [other.at for other in self.history.passes if other.track in tracks and other.change == job.change]
        return [
            other
            for other in failing
            if other.sha == job.sha or not any(min(other.at, job.at) <= at <= max(other.at, job.at) for at in passes)
        ] or [job]
