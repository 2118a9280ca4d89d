"""Decides whether the evidence points to the pull request, for a failure that nothing excuses."""

from hud.core.analysis.formatting import count_text, on_gpu_text, short_sha
from hud.core.analysis.verdicts import Verdict
from hud.triage.analysis.baselines import nearest_trunk_results
from hud.triage.analysis.cases import TriageCase
from hud.triage.analysis.edits import edited_test_file
from hud.triage.analysis.flakiness import failures_elsewhere, failures_in_class, other_errors, roaming_verdict
from hud.triage.analysis.infrastructure import (
    DETERMINISTIC_KINDS,
    ROAMING_KINDS,
    SERVICE_KINDS,
    is_infra_step,
    touches_ci_setup,
)
from hud.triage.analysis.thresholds import THRESHOLDS
from hud.triage.analysis.verdict_types import Cause, ExplainedVerdict, nearest_first
from ingest.records.failures import FailureKind

INFRA_KINDS = (*SERVICE_KINDS, FailureKind.DISK, FailureKind.RUNNER, FailureKind.SLOW_STEP, FailureKind.CANCELLED)


def blame_verdict(case: TriageCase) -> ExplainedVerdict:
    """Return `new` if the evidence points to the pull request and nothing casts doubt on it, otherwise `unknown`."""
    return _doubt(case) or _accusation(case) or ExplainedVerdict(Verdict.UNKNOWN, _what_is_missing(case))


def adds_test(case: TriageCase) -> bool:
    """Return whether the change edits the test's file, and trunk had not run the test by the merge base."""
    if not edited_test_file(case.sighting.test, case.proposal.files):
        return False
    base = case.position
    tracks = case.history.tracks(case.branch).values()
    return base is not None and not any(
        result.position <= base or not case.may_contain_change(result.job) for results in tracks for result in results
    )


def _doubt(case: TriageCase) -> ExplainedVerdict | None:
    """Return `unknown` if there are signs of another cause that are too weak to excuse the failure.

    Failing again and again, on different machines, outweighs them. An edit to the test or to a file in its traceback
    outweighs its few failures elsewhere.
    """
    failure = case.sighting
    job = case.job
    if failure.generic and not failure.test:
        return ExplainedVerdict(
            Verdict.UNKNOWN, "The log names no cause, so this cannot be compared with other failures."
        )
    if not failure.test and is_infra_step(job.failed_step) and not touches_ci_setup(case.proposal):
        return ExplainedVerdict(Verdict.UNKNOWN, f"Step '{job.failed_step}' failed for a cause that is not recognised.")
    if failure.generic and case.alike:
        reason = "The test gave no message, so its other failures cannot be told from this one."
        return ExplainedVerdict(Verdict.UNKNOWN, reason, jobs=nearest_first((other.job for other in case.alike), job))
    if len({other.machine or other.id for other in case.repeats}) > 1 and not case.other_pulls:
        return None
    if failure.kind in INFRA_KINDS:
        reason = "It looks like a fault of the machine or network, but it struck while the change's code was running."
        return ExplainedVerdict(Verdict.UNKNOWN, reason)
    seen = set() if case.edited_file else {*failures_elsewhere(case), *failures_in_class(case)}
    if seen:
        reason = (
            f"It also failed this way in {count_text(len(seen), 'unrelated job')}, which does not show it is flaky."
        )
        return ExplainedVerdict(Verdict.UNKNOWN, reason, jobs=nearest_first(seen, job))
    return _unsteady_doubt(case) or (_roaming_doubt(case) if failure.kind in ROAMING_KINDS else None)


def _unsteady_doubt(case: TriageCase) -> ExplainedVerdict | None:
    """Return `unknown` if the test fails for others in several ways, so that one more error is no surprise."""
    others = other_errors(case)
    errors = {other.digest for other in others}
    if case.edited_file or min(len(errors), len({other.job.source for other in others})) < THRESHOLDS.flakes:
        return None
    jobs = {other.job for other in others}
    reason = f"This error is new, but the test fails with {len(errors)} others in {len(jobs)} unrelated jobs."
    return ExplainedVerdict(Verdict.UNKNOWN, reason, jobs=nearest_first(jobs, case.job))


def _roaming_doubt(case: TriageCase) -> ExplainedVerdict | None:
    """Return `unknown` if a hang or crash mostly happens on this job's machine, or moves from test to test."""
    job = case.job
    others = [
        other_failure
        for other_failure in case.alike
        if not other_failure.fault and not case.may_contain_change(other_failure.job)
    ]
    here = [other_failure.job for other_failure in others if job.machine and other_failure.job.machine == job.machine]
    if len({other.change for other in here}) >= THRESHOLDS.host_changes and 2 * len(here) > len(others):
        reason = (
            f"{job.machine} gave the same error in {count_text(len(here), 'unrelated job')}, but is not proven bad."
        )
        return ExplainedVerdict(Verdict.UNKNOWN, reason, jobs=nearest_first(here, job))
    return roaming_verdict(case)


def _accusation(case: TriageCase) -> ExplainedVerdict | None:
    """Return `new` if trunk lacked this error near the merge base, or the change edits the failing test or file."""
    failure = case.sighting
    around = nearest_trunk_results(case)
    before = around.before
    if before and before.digest != case.error:
        presumed = before.job.passed and before.job.lane in case.history.unreported_lanes
        subject = "This test" if failure.test and not presumed else "This job"
        after = around.after if around.after and before.position != case.position else None
        relation = "the merge base" if before.position == case.position else "before the merge base"
        where = f"on {case.branch}{on_gpu_text(before.job.gpu)} at {short_sha(before.job.sha)}, {relation}"
        if before.digest:
            reason = f"{subject} fails with a different error {where}; this error is new."
        elif after and not after.digest:
            reason = f"{subject} passed {where}, and at {short_sha(after.job.sha)} after it."
        else:
            reason = f"{subject} passed {where}."
        cited = [result.job for result in (before, after) if result]
        return ExplainedVerdict(Verdict.NEW, reason, Cause.CHANGE, cited, [job.sha for job in cited])
    if adds_test(case):
        reason = f"This change edits the test's file, and {case.branch} has no run of the test."
        return ExplainedVerdict(Verdict.NEW, reason, Cause.CHANGE)
    if not case.edited_file or any(other.job.on_trunk for other in case.alike):
        return None
    _, _, name = case.edited_file.rpartition("/")
    if failure.kind in DETERMINISTIC_KINDS:
        return ExplainedVerdict(Verdict.NEW, f"The error is in {name}, which this change edits.", Cause.CHANGE)
    runs = [run for run in case.history.trunk_runs if run.gpu == case.job.gpu and not case.may_contain_change(run)]
    if runs and case.position is not None:
        reason = f"This change edits {name}, and the error is in none of {count_text(len(runs), 'trunk run')}."
        return ExplainedVerdict(Verdict.NEW, reason, Cause.CHANGE, nearest_first(runs, case.job))
    return None


def _what_is_missing(case: TriageCase) -> str:
    """Say which evidence is lacking for a verdict."""
    if not case.job.base:
        return "The merge base is not known, so there is nothing to compare with."
    if case.position is None:
        return f"The merge base {short_sha(case.job.base)} is not among the stored commits of {case.branch}."
    subject = "this test" if case.sighting.test else "this job"
    if nearest_trunk_results(case).before:
        return f"{case.branch} failed this way before the merge base, but may have been fixed by then."
    return f"{case.branch} has no result for {subject}{on_gpu_text(case.job.gpu)} near the merge base."
