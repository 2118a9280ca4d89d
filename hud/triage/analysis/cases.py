"""One failure, with all the evidence for and against it."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from statistics import median

from hud.ci.analysis.branch_history import BranchHistory
from hud.triage.analysis.edits import edited_file_in, edited_test_file, is_only_documentation
from hud.triage.analysis.facts import FailureFacts, JobFacts, PullRequestFacts
from hud.triage.analysis.history import FailureHistory
from hud.triage.analysis.similar_errors import ClassFailures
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
    class_failures: ClassFailures = field(default_factory=ClassFailures)
    """The failures of all the tests in its class."""
    traceback: str = ""
    same_in_job: int = 1
    """The number of its job's failures with its signature, if the error can hit any test."""
    tests_per_job: Mapping[int, int] = field(default_factory=dict)
    """By job id, how many tests its error failed in its job and in trunk's. Empty if that is few in its own."""
    default_branch: str = ""

    @property
    def job(self) -> JobFacts:
        """The job that failed."""
        return self.sighting.job

    @property
    def branch(self) -> str:
        """The trunk branch to compare with: the job's branch, or its pull request's target."""
        return self.job.branch if self.job.on_trunk else self.job.target

    @property
    def error(self) -> str:
        """The digest that stands for its error in the test's history."""
        return self.history.error_of(self.sighting.digest)

    @cached_property
    def edited_file(self) -> str | None:
        """A file that its pull request edits and that is the test's own, or is named in the error or its traceback."""
        files = self.proposal.files
        failure = self.sighting
        return edited_test_file(failure.test, files) or edited_file_in(f"{failure.signature}\n{self.traceback}", files)

    @property
    def is_out_of_reach(self) -> bool:
        """Whether it is a test that its pull request cannot have touched, since that edits only documentation."""
        return bool(self.sighting.test) and is_only_documentation(self.proposal.files) and not self.edited_file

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
        if self._may_be_stacked(other):
            return True
        position = self.line.positions.get(other.sha if other.on_trunk else other.base or "")
        return position is not None and any(merged_at <= position for merged_at in self.proposal.landings)

    def _may_be_stacked(self, other: JobFacts) -> bool:
        """Return whether a job is of this pull request, or of one by its author that may have files in common."""
        if self.job.on_trunk:
            return False
        if other.change == self.job.change:
            return True
        files = self.proposal.files
        is_separate = files and other.files and set(files).isdisjoint(other.files)
        return bool(self.job.author) and other.author == self.job.author and not is_separate

    def unrelated(self, jobs: Iterable[JobFacts]) -> list[JobFacts]:
        """Return those of the jobs with one failure that do not owe it to this pull request, nearest first.

        Jobs from after it landed count only if somebody else had the failure before, since it may have brought it.
        """
        others = {job for job in jobs if not self._may_be_stacked(job)}
        without_change = {job for job in others if not self.may_contain_change(job)}
        existed_before = any(job.source != self.job.source for job in without_change)
        return nearest_first(others if existed_before else without_change, self.job)

    @cached_property
    def other_pulls(self) -> list[JobFacts]:
        """One job from each author of an unrelated pull request that failed this way, and does not edit the test."""
        jobs = {
            failure.job.author: failure.job
            for failure in self.history.failures_with(self.error)
            if failure.job.author
            and not (failure.recovered or failure.edited)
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
    def hits_any_test(self) -> bool:
        """Whether it is a hang, crash or other fault that hits different tests, and this one no more than most."""
        own_jobs = {self.job}
        other_tests = []
        # A regression hits the same tests in each job, so one test stands for a job.
        first_tests: dict[JobFacts, str] = {}
        for failure in self.alike:
            test = failure.test
            job = failure.job
            if not test or not job.is_evidence or failure.fault:
                continue
            if test == self.sighting.test:
                own_jobs.add(job)
            else:
                other_tests.append(test)
                if first_tests.setdefault(job, test) > test:
                    first_tests[job] = test
        tests = set(first_tests.values())
        sources = {job.source for job in first_tests}
        if self.sighting.generic or min(len(tests), len(sources)) < THRESHOLDS.roaming_tests:
            return False
        hits = Counter(other_tests)
        return len(own_jobs) <= 2 * median(hits[test] for test in tests)

    @property
    def in_burst(self) -> bool:
        """Whether its error failed many tests of its job, and far fewer in the nearest trunk run that it passed."""
        tests = self.tests_per_job.get(self.job.id, 0)
        if tests < THRESHOLDS.burst_tests:
            return False
        passes = nearest_first((job for job in self.history.passes if job.on_trunk), self.job)
        return not passes or tests > THRESHOLDS.class_excess * self.tests_per_job.get(passes[0].id, 0)

    @cached_property
    def repeats(self) -> list[JobFacts]:
        """The jobs of this pull request that failed this way in a row, including this one."""
        job = self.job
        failing = [
            failure.job
            for failure in self.history.failures_with(self.error)
            if failure.job.change == job.change and not failure.recovered
        ]
        tracks = {other.track for other in failing}
        passes = [other.at for other in self.history.passes if other.change == job.change and other.track in tracks]
        return [
            other
            for other in failing
            if other.sha == job.sha or not any(min(other.at, job.at) <= at <= max(other.at, job.at) for at in passes)
        ] or [job]
