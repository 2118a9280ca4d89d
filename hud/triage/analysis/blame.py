"""Decides whether the evidence points to the pull request, for a failure that nothing excuses."""

from itertools import islice

from hud.core.analysis.formatting import count_text, on_gpu_text, short_sha
from hud.core.analysis.verdicts import Verdict
from hud.triage.analysis.baselines import nearest_trunk_results
from hud.triage.analysis.cases import TriageCase
from hud.triage.analysis.edits import edited_test_file
from hud.triage.analysis.facts import JobFacts
from hud.triage.analysis.flakiness import failures_elsewhere, failures_in_class, other_errors
from hud.triage.analysis.infrastructure import (
    DETERMINISTIC_KINDS,
    ROAMING_KINDS,
    SERVICE_KINDS,
    is_infra_step,
    touches_ci_setup,
)
from hud.triage.analysis.thresholds import THRESHOLDS
from hud.triage.analysis.verdict_types import NO_CAUSE_NAMED, Cause, ExplainedVerdict, nearest_first
from ingest.records.failures import FailureKind

INFRA_KINDS = (*SERVICE_KINDS, FailureKind.DISK, FailureKind.RUNNER, FailureKind.SLOW_STEP, FailureKind.CANCELLED)


def blame_verdict(case: TriageCase) -> ExplainedVerdict:
    """Return `new` if the evidence points to the pull request and nothing casts doubt on it, otherwise `unknown`."""
    explained = _doubt(case) or _passed_without_change(case) or _edits_failing_file(case)
    return explained or ExplainedVerdict(Verdict.UNKNOWN, _what_is_missing(case))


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

    Failing again and again, on different machines and for nobody else, outweighs them.
    """
    failure = case.sighting
    job = case.job
    if failure.generic and (case.alike or not failure.test):
        return NO_CAUSE_NAMED
    if len({other.machine or other.id for other in case.repeats}) > 1 and not case.other_pulls:
        return None
    in_setup = not failure.test and is_infra_step(job.failed_step) and not touches_ci_setup(case.proposal)
    if in_setup or failure.kind in INFRA_KINDS:
        where = f" in step '{job.failed_step}'" if job.failed_step else ""
        reason = f"The failure{where} looks like a host or network error, but no other job confirms that."
        return ExplainedVerdict(Verdict.UNKNOWN, reason)
    similar = _similar_failures(case)
    if similar:
        counts = " and ".join(f"{what} {count_text(len(jobs), 'other job')}" for what, jobs in similar.items())
        reason = f"Neither a known flake nor clearly new: {counts}."
        return ExplainedVerdict(Verdict.UNKNOWN, reason, jobs=nearest_first(set().union(*similar.values()), job))
    return None


def _similar_failures(case: TriageCase) -> dict[str, set[JobFacts]]:
    """Return the unrelated jobs whose failures keep this one from being blamed, by a phrase for what they share.

    An edit to the test or to a file in its traceback outweighs the test's own record, but not a hang or crash that
    roams over tests or stays on this job's machine.
    """
    same_error = {*case.roaming, *_on_same_machine(case)} if case.sighting.kind in ROAMING_KINDS else set()
    same_test: set[JobFacts] = set()
    if not case.edited_file:
        same_error.update(failures_elsewhere(case), failures_in_class(case))
        others = other_errors(case)
        # A test that fails in one known way is still blamed for a second.
        if min(len({other.digest for other in others}), len({other.job.source for other in others})) > 1:
            same_test.update(other.job for other in others)
    similar = {"this error also failed": same_error, "this test had other errors in": same_test}
    return {what: jobs for what, jobs in similar.items() if jobs}


def _on_same_machine(case: TriageCase) -> list[JobFacts]:
    """Return the unrelated jobs that had this error on this job's machine, if those are most that had it."""
    machine = case.job.machine
    on_machine = (other.job for other in case.alike if machine and not other.fault and other.job.machine == machine)
    here = [job for job in on_machine if not case.may_contain_change(job)]
    if len({other.source for other in here}) < THRESHOLDS.host_changes:
        return []
    everywhere = (other for other in case.alike if not other.fault and not case.may_contain_change(other.job))
    # Counting stops as soon as they are too many, since a common error has thousands.
    return here if len(list(islice(everywhere, 2 * len(here)))) < 2 * len(here) else []


def _passed_without_change(case: TriageCase) -> ExplainedVerdict | None:
    """Return `new` if trunk did not have this error in its last run at or before the merge base."""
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
    return None


def _edits_failing_file(case: TriageCase) -> ExplainedVerdict | None:
    """Return `new` if the change edits the test or a file that the error names, and trunk never had the error."""
    if not case.edited_file:
        return None
    runs = [run for run in case.history.trunk_runs if run.gpu == case.job.gpu and not case.may_contain_change(run)]
    if not adds_test(case):
        has_baseline = case.sighting.kind in DETERMINISTIC_KINDS or (runs and case.position is not None)
        if not has_baseline or any(other.job.on_trunk for other in case.alike):
            return None
    _, _, name = case.edited_file.rpartition("/")
    reason = f"This change edits {name}, where the error occurs, and {case.branch} did not have that error before."
    return ExplainedVerdict(Verdict.NEW, reason, Cause.CHANGE, nearest_first(runs, case.job))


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
