"""The verdict on one failure, and on a job. The order of the rules is here."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from hud.core.analysis.formatting import count_text, short_sha
from hud.core.analysis.verdicts import Verdict
from hud.triage.analysis.baselines import merge_base_verdict, untested_merge_base_verdict
from hud.triage.analysis.blame import adds_test, blame_verdict
from hud.triage.analysis.cases import TriageCase
from hud.triage.analysis.facts import JobFacts
from hud.triage.analysis.flakiness import flaky_verdict, out_of_reach_verdict, pass_after_landing
from hud.triage.analysis.infrastructure import has_known_cause, known_cause_verdict, machine_verdict, outage_verdict
from hud.triage.analysis.thresholds import THRESHOLDS
from hud.triage.analysis.trunk_verdicts import trunk_failure_verdict
from hud.triage.analysis.verdict_types import Cause, ExplainedVerdict, nearest_first
from hud.triage.analysis.waivers import WaiverFacts
from ingest.records.failures import FailureKind

RANK = {verdict: rank for rank, verdict in enumerate(Verdict)}
TOO_MANY_FAILURES = ExplainedVerdict(Verdict.UNKNOWN, "The job has too many failures for each to be judged.")
"""No rule gives this verdict. The name was released, so it stays."""


def judge_failure(case: TriageCase) -> ExplainedVerdict:
    """Return the verdict on one failure, before any waiver is applied."""
    explained = _first_matching_rule(case)
    if explained.cause == Cause.FLAKE and case.sighting.edited:
        return replace(explained, cause=Cause.OWN_FLAKE)
    if explained.verdict == Verdict.FLAKY and explained.cause in (Cause.FLAKE, Cause.LONE):
        return _not_the_tests_fault(case, explained)
    return explained


def _not_the_tests_fault(case: TriageCase, flaky: ExplainedVerdict) -> ExplainedVerdict:
    """Put a failure that came and went down to the environment if it is a full disk, a roaming error or a burst."""
    failure = case.sighting
    if failure.kind == FailureKind.DISK and not failure.generic:
        cause = Cause.INFRA
        why = "The disk was full."
    elif case.hits_any_test:
        cause = Cause.ROAMING
        why = "This error hits different tests each time, so it comes from the machine or the environment."
    elif case.in_burst and not failure.recovered:
        cause = Cause.LONE
        why = "This error hit many tests at once."
    else:
        return flaky
    # A job that a retry saved needs no excuse, and its page lists the test as retried.
    verdict = Verdict.FLAKY if failure.recovered else Verdict.INFRA
    return replace(flaky, verdict=verdict, cause=cause, reason=f"{why} {flaky.reason}")


def _first_matching_rule(case: TriageCase) -> ExplainedVerdict:
    """Judge a failure by its machine, its retries and its plain cause, and then by the history of its test."""
    failure = case.sighting
    bad_machine = machine_verdict(failure, case.alike)
    if bad_machine:
        return bad_machine
    if failure.recovered:
        return ExplainedVerdict(Verdict.FLAKY, "Passed on a retry in the same job.", Cause.FLAKE)
    if has_known_cause(failure) or _is_full_disk(case):
        return known_cause_verdict(failure, case.alike, case.proposal, retried=bool(case.passing_rerun))
    host_specific = _host_specific(case)
    if host_specific:
        return host_specific
    return _on_trunk(case) if case.job.on_trunk else _on_pull(case)


def _is_full_disk(case: TriageCase) -> bool:
    """Return whether the disk filled up while the code ran, and stopped the job or failed several of its tests."""
    failure = case.sighting
    if failure.kind != FailureKind.DISK or failure.generic:
        return False
    return not failure.test or case.same_in_job >= THRESHOLDS.full_disk_tests


def _on_trunk(case: TriageCase) -> ExplainedVerdict:
    """Judge a trunk failure by its streak, unless an outage or a passing rerun explains it better."""
    by_streak = trunk_failure_verdict(case)
    if by_streak.cause == Cause.REGRESSION and by_streak.verdict != Verdict.UNKNOWN and case.sighting.test:
        return by_streak
    outage = outage_verdict(case.sighting, case.alike)
    rerun = _passed_on_same_code(case) if by_streak.cause != Cause.REGRESSION else None
    if rerun:
        rerun = replace(rerun, good_job=by_streak.good_job, fixed_job=by_streak.fixed_job)
    return outage or rerun or by_streak


def _on_pull(case: TriageCase) -> ExplainedVerdict:
    """Judge a pull request's failure: by a passing rerun, by what fails without the change, and only then by blame."""
    outage = outage_verdict(case.sighting, case.alike)
    rerun = _passed_on_same_code(case)
    if rerun:
        return outage or rerun
    explained = flaky_verdict(case) if case.sighting.generic else _without_the_change(case, outage)
    if explained and not explained.verdict.blocks:
        return explained
    if case.passing_rerun:
        return unexplained_job_verdict(case.passing_rerun)
    return _passed_once_landed(case) or out_of_reach_verdict(case) or explained or blame_verdict(case)


def _without_the_change(case: TriageCase, outage: ExplainedVerdict | None) -> ExplainedVerdict | None:
    """Judge by the same failure on trunk and on other people's pull requests."""
    at_base = merge_base_verdict(case)
    if at_base and at_base.verdict != Verdict.UNKNOWN:
        return at_base
    if outage and not at_base:
        return outage
    flaky = flaky_verdict(case)
    excused = flaky if flaky and not flaky.verdict.blocks else None
    if at_base:
        # Where trunk leaves it open, the file of a lint error still shows whose it is.
        untouched_lint = untested_merge_base_verdict(case) if case.sighting.kind == FailureKind.LINT else None
        return excused or untouched_lint or at_base
    # A flake that trunk has too explains the other pull requests better than a commit that nobody tested.
    if excused and any(job.on_trunk for job in excused.jobs):
        return excused
    return untested_merge_base_verdict(case) or flaky


def _passed_on_same_code(case: TriageCase) -> ExplainedVerdict | None:
    """Return `flaky` if another run passed on the same commit.

    A job can pass by no longer running the test, so to count as a flake the test must be seen to pass.
    """
    passed = case.history.pass_on_same_code(case.job) if case.sighting.test else case.passing_rerun
    if not passed:
        return None
    warning = ", but this change seems to add the test, so it may be adding a flaky one" if adds_test(case) else ""
    return ExplainedVerdict(Verdict.FLAKY, f"Passed in another run on the same commit{warning}.", Cause.FLAKE, [passed])


def _passed_once_landed(case: TriageCase) -> ExplainedVerdict | None:
    """Return `flaky` if the change landed as it was, and trunk's next run passed.

    A fix may have landed before that run, so it does not outweigh an edit to the failing file or a repeated failure.
    """
    if not case.sighting.test or case.edited_file or len(case.repeats) > 1:
        return None
    # The history's copy of the failure knows where it landed.
    failure = next((other for other in case.history.failures_with(case.error) if other.job is case.job), None)
    passed = failure and pass_after_landing(case, failure)
    if not passed:
        return None
    reason = f"This PR merged unchanged, and the test passed in {case.branch}'s next run, at {short_sha(passed.sha)}."
    return ExplainedVerdict(Verdict.FLAKY, reason, Cause.FLAKE, [passed], [passed.sha])


def _host_specific(case: TriageCase) -> ExplainedVerdict | None:
    """Return `infra` if trunk has this error on one host only, and this change failed only there too."""
    specific = case.history.host_specific.get(case.sighting.digest)
    if not specific or case.job.machine != specific.host or any(job.machine != specific.host for job in case.repeats):
        return None
    reason = (
        f"This test fails this way in {len(specific.failing)} of {count_text(specific.runs, 'trunk run')} "
        f"on {specific.host}, and in {specific.other_failures} of {specific.other_runs} on other hosts."
    )
    return ExplainedVerdict(
        Verdict.INFRA, reason, Cause.HOST, nearest_first(specific.failing, case.job), machine=specific.host
    )


def apply_waiver(
    found: ExplainedVerdict, waiver: WaiverFacts | None, unstable: bool, fixes: Collection[int] = ()
) -> ExplainedVerdict:
    """Turn the verdict `found` into `unstable` if it blocks and is waived.

    `unstable` is whether the job's name marks it so. `fixes` are the issues that its pull request claims to fix.
    """
    explained = found
    still_fails = explained.cause in (Cause.FLAKE, Cause.OWN_FLAKE, Cause.REGRESSION)
    if waiver and waiver.test and waiver.issue in fixes and still_fails:
        reason = f"This pull request says it fixes issue #{waiver.issue}, yet the test still fails."
        explained = replace(explained, verdict=Verdict.NEW, reason=reason, issue=waiver.issue)
    # An issue that disables a test names no error, so it cannot outweigh evidence against the change.
    if waiver and waiver.test and waiver.issue and (explained.verdict == Verdict.NEW or waiver.issue in fixes):
        waiver = None
    if not explained.verdict.blocks or not (waiver or unstable):
        return explained
    caution = ", but this change is the likely cause" if explained.verdict == Verdict.NEW else ""
    return replace(
        explained,
        verdict=Verdict.UNSTABLE,
        reason=f"{_waiver_text(waiver)}{caution}.",
        issue=waiver.issue if waiver else None,
        waiver=waiver.id if waiver and not waiver.issue else None,
    )


def _waiver_text(waiver: WaiverFacts | None) -> str:
    """Say what excuses a failure: an issue, a local waiver or, without either, the job's name."""
    if not waiver:
        return "Waived by “unstable” in the job's name"
    if waiver.issue:
        return f"Issue #{waiver.issue} {'disables this test' if waiver.test else 'waives this job'}"
    return f"A waiver owned by {waiver.owner} covers this {'test' if waiver.test else 'job'}"


def unexplained_job_verdict(passing_rerun: JobFacts | None) -> ExplainedVerdict:
    """Return the verdict on a job with no known failure: `flaky` if a rerun passed, otherwise `unknown`."""
    if passing_rerun:
        return ExplainedVerdict(Verdict.FLAKY, "Passed in another run on the same commit.", jobs=[passing_rerun])
    return ExplainedVerdict(Verdict.UNKNOWN, "No log or report says why this job failed.")


def deciding_failure(verdicts: Sequence[Verdict]) -> int:
    """Return the index of the most serious verdict, which the job takes."""
    return min(range(len(verdicts)), key=lambda index: RANK[verdicts[index]])


def job_reason(reason: str, failures: int, stopped_early: bool, tests_not_run: int | None) -> str:
    """Extend the deciding failure's reason with the number of failures, and of tests that did not run."""
    text = reason.removesuffix(".")
    if failures > 1:
        text += f" (one of {failures:,} failures)"
    if stopped_early and tests_not_run != 0:
        missed = f"about {count_text(tests_not_run, 'test')}" if tests_not_run else "its later tests"
        text += f"; the shard stopped early, so {missed} did not run"
    return f"{text}."
