"""The verdict on one failure, and on a job. The order of the rules is here."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from hud.core.analysis.formatting import count_text
from hud.core.analysis.verdicts import Verdict
from hud.triage.analysis.baselines import merge_base_verdict, untested_merge_base_verdict
from hud.triage.analysis.blame import adds_test, blame_verdict
from hud.triage.analysis.cases import TriageCase
from hud.triage.analysis.facts import JobFacts
from hud.triage.analysis.flakiness import flaky_verdict
from hud.triage.analysis.infrastructure import has_known_cause, known_cause_verdict, machine_verdict, outage_verdict
from hud.triage.analysis.trunk_verdicts import trunk_failure_verdict
from hud.triage.analysis.verdict_types import Cause, ExplainedVerdict, nearest_first
from hud.triage.analysis.waivers import WaiverFacts

RANK = {verdict: rank for rank, verdict in enumerate(Verdict)}
TOO_MANY_FAILURES = ExplainedVerdict(Verdict.UNKNOWN, "The job has too many failures for each to be judged.")


def judge_failure(case: TriageCase) -> ExplainedVerdict:
    """Before any waiver."""
    sighting = case.sighting
    found = machine_verdict(sighting, case.alike)
    if found:
        return found
    if sighting.recovered:
        return ExplainedVerdict(Verdict.FLAKY, "It passed on a retry in the same job.", Cause.FLAKE)
    if has_known_cause(sighting):
        return known_cause_verdict(sighting, case.alike, case.proposal, retried=bool(case.passing_rerun))
    return _host_specific(case) or (_on_trunk(case) if case.job.on_trunk else _on_pull(case))


def _on_trunk(case: TriageCase) -> ExplainedVerdict:
    own = trunk_failure_verdict(case)
    if own.cause == Cause.REGRESSION and own.verdict != Verdict.UNKNOWN and case.sighting.test:
        return own
    if own.cause == Cause.REGRESSION:
        return outage_verdict(case.sighting, case.alike) or own
    return outage_verdict(case.sighting, case.alike) or _rerun(case) or own


def _on_pull(case: TriageCase) -> ExplainedVerdict:
    outage = outage_verdict(case.sighting, case.alike)
    rerun = _rerun(case)
    if rerun:
        return outage or rerun
    found = None if case.sighting.generic else merge_base_verdict(case) or outage or _elsewhere(case)
    if case.passing_rerun and (found is None or found.verdict.blocks):
        return unexplained_job_verdict(case.passing_rerun)
    return found or blame_verdict(case)


def _elsewhere(case: TriageCase) -> ExplainedVerdict | None:
    untested = untested_merge_base_verdict(case)
    flaky = flaky_verdict(case)
    known_flake = flaky and flaky.verdict == Verdict.FLAKY and any(job.on_trunk for job in flaky.jobs)
    return flaky if known_flake else untested or flaky


def _rerun(case: TriageCase) -> ExplainedVerdict | None:
    """A job can pass by no longer running the test, so to count as a flake the test must be seen to pass."""
    passed = case.history.pass_on_same_code(case.job) if case.sighting.test else case.passing_rerun
    if not passed:
        return None
    warning = ", but this change seems to add the test, so it may be adding a flaky one" if adds_test(case) else ""
    return ExplainedVerdict(
        Verdict.FLAKY, f"It passed in another run on the same commit{warning}.", Cause.FLAKE, [passed]
    )


def _host_specific(case: TriageCase) -> ExplainedVerdict | None:
    found = case.history.host_specific.get(case.sighting.digest)
    if not found or case.job.machine != found.host or any(job.machine != found.host for job in case.repeats):
        return None
    reason = (
        f"This test fails this way in {len(found.failing)} of {count_text(found.runs, 'trunk run')} on {found.host}, "
        f"and in {found.other_failures} of {found.other_runs} on other hosts."
    )
    return ExplainedVerdict(
        Verdict.INFRA, reason, Cause.HOST, nearest_first(found.failing, case.job), machine=found.host
    )


def apply_waiver(
    found: ExplainedVerdict, waiver: WaiverFacts | None, unstable: bool, fixes: Collection[int] = ()
) -> ExplainedVerdict:
    """`unstable` is what the job's own name says. `fixes` are the issues that its pull request claims to fix."""
    if waiver and waiver.test and waiver.issue in fixes and found.cause in (Cause.FLAKE, Cause.REGRESSION):
        reason = f"This pull request says it fixes issue #{waiver.issue}, yet the test still fails."
        found = replace(found, verdict=Verdict.NEW, reason=reason, issue=waiver.issue)
    # An issue that disables a test names no error, so it cannot outweigh evidence against the change.
    if waiver and waiver.test and waiver.issue and (found.verdict == Verdict.NEW or waiver.issue in fixes):
        waiver = None
    if not found.verdict.blocks or not (waiver or unstable):
        return found
    if not waiver:
        cover = "The job's name marks it as unstable"
    elif waiver.issue:
        cover = f"Issue #{waiver.issue} {'disables this test' if waiver.test else 'marks this job as unstable'}"
    else:
        cover = f"A waiver owned by {waiver.owner} covers this {'test' if waiver.test else 'job'}"
    caution = ", although the evidence points to this change" if found.verdict == Verdict.NEW else ""
    issue, local = (waiver.issue, None if waiver.issue else waiver.id) if waiver else (None, None)
    return replace(found, verdict=Verdict.UNSTABLE, reason=f"{cover}{caution}.", issue=issue, waiver=local)


def unexplained_job_verdict(passing_rerun: JobFacts | None) -> ExplainedVerdict:
    """When nothing is known but how the job fared."""
    if passing_rerun:
        return ExplainedVerdict(Verdict.FLAKY, "It passed in another run on the same commit.", jobs=[passing_rerun])
    return ExplainedVerdict(Verdict.UNKNOWN, "No log or report says why this job failed.")


def deciding_failure(verdicts: Sequence[Verdict]) -> int:
    """The index of the failure whose verdict the job takes."""
    return min(range(len(verdicts)), key=lambda index: RANK[verdicts[index]])


def job_reason(reason: str, failures: int, stopped_early: bool, tests_not_run: int | None) -> str:
    """The deciding failure's reason, with what else a reader of the job must know."""
    text = reason.removesuffix(".") + (f" (one of {failures:,} failures)" if failures > 1 else "")
    if stopped_early and tests_not_run != 0:
        missed = f"about {count_text(tests_not_run, 'test')}" if tests_not_run else "its later tests"
        text += f"; the shard stopped early, so {missed} did not run"
    return f"{text}."
