"""Whether a CI job may pass although tests failed: only if waivers cover them all, and the run is known to be whole."""

from collections.abc import Sequence
from dataclasses import dataclass

from hud.triage.analysis.waivers import NO_LANE, LaneName, WaiverFacts, matches_error, matches_platforms
from ingest.parsers.logs.causes import SCORER_RULE
from ingest.records.failures import Failure, FailureKind
from ingest.records.results import Outcome, TestReport

TESTS_FAILED_STATUSES = (1, 8)
"""The exit statuses with which test runners say that tests failed. 8 is ctest's."""


@dataclass(frozen=True)
class GatedJob:
    """What a CI job's reports and logs show, and where it ran."""

    report: TestReport | None
    failures: Sequence[Failure]
    unreadable: Sequence[str] = ()
    stopped_early: bool = False
    status: int | None = None
    """The test runner's exit status."""
    gpu: str | None = None
    lane: LaneName = NO_LANE
    shard: int | None = None


@dataclass(frozen=True)
class GatedFailure:
    """A failure with the waiver that covers it, or else with why none does."""

    failure: Failure
    waiver: WaiverFacts | None = None
    objection: str = ""


@dataclass(frozen=True)
class GateResult:
    """The gate's decision on each failure, and the reasons why the run is not known to be whole."""

    failures: Sequence[GatedFailure]
    problems: Sequence[str]

    @property
    def blocking(self) -> list[GatedFailure]:
        """The failures that no waiver covers."""
        return [item for item in self.failures if not item.waiver]

    @property
    def passes(self) -> bool:
        """Whether the job may pass."""
        return not (self.problems or self.blocking)


def decide_gate(job: GatedJob, waivers: Sequence[WaiverFacts]) -> GateResult:
    """Judge a job's failures against the open waivers."""
    reported = {error.test for error in job.report.errors} if job.report else set()
    # A log in which no rule matched gives its most alarming line, also when the job passed.
    failures = [failure for failure in job.failures if failure.rule != SCORER_RULE]
    return GateResult([_judge(job, failure, reported, waivers) for failure in failures], _problems(job, failures))


def _problems(job: GatedJob, failures: Sequence[Failure]) -> list[str]:
    """Return the reasons to doubt that the job ran all its tests and reported them."""
    problems = list(job.unreadable)
    if not job.report:
        problems.append("there is no JUnit report, so the tests may not have finished")
    elif not any(max(file.outcomes, default=0) >= Outcome.PASSED for file in job.report.files):
        problems.append("no test ran, according to the reports")
    if job.stopped_early:
        problems.append("the test runner stopped early, so later tests did not run")
    if job.status and not (failures and job.status in TESTS_FAILED_STATUSES):
        problems.append(f"the test runner exited with status {job.status}, which failed tests do not explain")
    return problems


def _judge(job: GatedJob, failure: Failure, reported: set[str], waivers: Sequence[WaiverFacts]) -> GatedFailure:
    """Find the waiver that covers a failure, or the first condition that all waivers miss."""
    test = failure.test
    if failure.kind == FailureKind.CRASH:
        return GatedFailure(failure, objection="No waiver covers a crash.")
    if not test:
        return GatedFailure(failure, objection="Not a test failure.")
    # ctest's report names only the program in which a test failed.
    if test not in reported and failure.target not in reported:
        return GatedFailure(failure, objection="Not in any report, so the test runner may have crashed.")
    named = [waiver for waiver in waivers if waiver.names(job.lane, job.shard, test)]
    if not named:
        return GatedFailure(failure, objection="No waiver.")
    here = [waiver for waiver in named if matches_platforms(waiver.platforms, job.lane, job.gpu)]
    if not here:
        families = ", ".join(sorted({platform for waiver in named for platform in waiver.platforms}))
        remedy = "" if job.gpu else " Give the GPU family with --gpu."
        return GatedFailure(failure, objection=f"Waived only on {families}.{remedy}")
    waiver = next((item for item in here if matches_error(item.signatures, failure.signature, test)), None)
    return GatedFailure(failure, waiver, "" if waiver else "The waiver covers other errors.")
