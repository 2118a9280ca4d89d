"""A short way to write one test's history, and to ask for verdicts on it."""

from datetime import UTC, datetime, timedelta
from itertools import count
from typing import NamedTuple

from hud.ci.analysis.branch_history import BranchHistory, TrunkCommitFacts
from hud.triage.analysis.cases import TriageCase
from hud.triage.analysis.facts import FailureFacts, JobFacts, PullRequestFacts
from hud.triage.analysis.history import FailureHistory
from hud.triage.analysis.presumed_passes import presumed_passes_by_lane
from hud.triage.analysis.verdicts import judge_failure

START = datetime(2026, 3, 2, tzinfo=UTC)
TEST = "test_nn.py::TestNN::test_x"
ERROR = "error"
OTHER_ERROR = "other error"
MI200 = {"lane": 1, "gpu": "mi200"}
MI300 = {"lane": 2, "gpu": "mi300"}


def sha(position):
    return f"{position:07}".ljust(40, "a")


def hour(hours):
    return START + timedelta(hours=hours)


class Pass(NamedTuple):
    job: JobFacts
    presumed: bool


class Story:
    """Commit N lands in hour N, from pull request 1000 + N. Its short SHA is N with leading zeros."""

    def __init__(self, marks="", *, test=TEST, kind="test", generic=False, **options):
        self.failure_fields = {"test": test, "kind": kind, "generic": generic}
        self.commits = {n: TrunkCommitFacts(n, sha(n), hour(n), f"dev{n}", 1000 + n) for n in range(400)}
        self.failures = []
        self.passes = []
        self.ids = count(1)
        self.runs = self.trunk(marks, **options)

    def trunk(self, marks, *, start=0, **options):
        """One mark for each commit. `.` passes, `F` fails, `r` passes on a retry, `X` fails otherwise, `-` is not run.

        Returns the failures by position.
        """
        results = {
            position: self.result(mark, self.job(position, "trunk", sha(position), **options))
            for position, mark in enumerate(marks, start)
            if mark != "-"
        }
        return {position: failure for position, failure in results.items() if failure}

    def pull(self, base, marks="F", *, number=1, author=None, head=None, hours=None, **options):
        """One mark for each job, each on a push of its own unless `head` is given. Returns the last failure."""
        options = {"pull": number, "author": author or f"author{number}", "target": "main", **options}
        hours = (base or 0) + 1 if hours is None else hours
        jobs = [
            self.job(hours + push / 10, "pull", head or f"head{next(self.ids)}", **options)
            for push in range(len(marks))
        ]
        for job in jobs:
            job.base = None if base is None else sha(base)
        return [None, *filter(None, map(self.result, marks, jobs))][-1]

    def job(self, hours, origin, commit, **options):
        return JobFacts(
            next(self.ids), at=hour(hours), sha=commit, origin=origin, **{"branch": "main", **MI200, **options}
        )

    def result(self, mark, job):
        job.passed = mark in ".r"
        job.failed = mark in "FX"
        if mark == ".":
            self.passes.append(Pass(job, presumed=not self.failure_fields["test"]))
            return None
        error = OTHER_ERROR if mark == "X" else ERROR
        failure = FailureFacts(
            next(self.ids), job, digest=error, signature=error, recovered=mark == "r", **self.failure_fields
        )
        self.failures.append(failure)
        return failure

    def revert(self, culprit, at):
        message = f'Revert "Something"\n\nThis reverts commit {sha(culprit)}.'
        self.commits[at] = TrunkCommitFacts(at, sha(at), hour(at), "bot", None, message)

    @property
    def line(self):
        return BranchHistory("main", self.commits.values())

    def judge(self, failure, *, lines=None, **pull_facts):
        reported = [job for job, presumed in self.passes if not presumed]
        unreported = presumed_passes_by_lane(job for job, presumed in self.passes if presumed)
        history = FailureHistory(self.failures, reported, lines or {"main": self.line}, unreported)
        alike = [other for other in self.failures if other.digest == failure.digest and other is not failure]
        rerun = next((job for job, _ in self.passes if job.repeats(failure.job)), None)
        return judge_failure(TriageCase(failure, history, alike, PullRequestFacts(**pull_facts), rerun))

    def verdict(self, failure, **pull_facts):
        return self.judge(failure, **pull_facts).verdict

    def verdict_at(self, base, **options):
        """For a pull request that is alone in failing."""
        failure = self.pull(base, **options)
        verdict = self.verdict(failure)
        self.failures.remove(failure)
        return verdict

    def trunk_verdicts(self):
        return [self.verdict(failure) for failure in self.runs.values()]
