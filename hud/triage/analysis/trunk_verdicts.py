"""Verdicts on the failures of trunk itself."""

from dataclasses import replace

from hud.core.analysis.formatting import count_text, on_gpu_text, short_sha
from hud.core.analysis.verdicts import Verdict
from hud.triage.analysis.cases import TriageCase
from hud.triage.analysis.flakiness import failures_elsewhere, flake_history, roaming_verdict
from hud.triage.analysis.infrastructure import DETERMINISTIC_KINDS
from hud.triage.analysis.streaks import Breakage
from hud.triage.analysis.verdict_types import NO_CAUSE_NAMED, Cause, ExplainedVerdict, nearest_first
from ingest.records.failures import FailureKind


def trunk_failure_verdict(case: TriageCase) -> ExplainedVerdict:
    """Judge a trunk failure by the breakage that it is part of, and record the passes around its streak."""
    failure = case.sighting
    # The log counts more failed tests than it names, which is no failure of its own.
    if failure.generic and failure.kind == FailureKind.TEST and not failure.test:
        return NO_CAUSE_NAMED
    for breakage, cause in case.history.breakages(case.branch, failure.digest):
        for streak in breakage.streaks:
            if any(result.job_id == case.job.id for result in streak.failing):
                good = streak.good.job if streak.good else None
                fixed = streak.fixed.job if streak.fixed else None
                return replace(_breakage_verdict(case, breakage, cause), good_job=good, fixed_job=fixed)
    why = f"its commit is not stored for {case.branch}" if case.position is None else "it runs only disabled tests"
    return ExplainedVerdict(Verdict.UNKNOWN, f"This job is not compared with others, since {why}.")


def _breakage_verdict(case: TriageCase, breakage: Breakage, cause: Cause) -> ExplainedVerdict:
    """Return the verdict on a failure in a breakage that has the given cause."""
    if cause == Cause.REGRESSION:
        roaming = roaming_verdict(case) if breakage.size == 1 else None
        return roaming or _from_default_branch(case, breakage) or _regression_verdict(case, breakage)
    if case.sighting.generic:
        return NO_CAUSE_NAMED
    record = flake_history(case, failures_elsewhere(case)) if cause == Cause.FLAKE else None
    if record:
        return ExplainedVerdict(Verdict.FLAKY, f"Known flake, seen {record.text}.", Cause.FLAKE, record.flakes)
    around = [result.job for result in (breakage.good, breakage.fixed) if result]
    could_be_real = case.sighting.kind in DETERMINISTIC_KINDS or not breakage.good or _pull_inherited(case, breakage)
    if could_be_real or not breakage.ended:
        outcome = f"Passed again at {short_sha(around[-1].sha)}" if breakage.ended else "No pass since"
        reason = f"{outcome}. Too little history to tell a rare flake from a real failure."
        return ExplainedVerdict(Verdict.UNKNOWN, reason, Cause.LONE if breakage.ended else Cause.UNEXPLAINED, around)
    reason = f"Passed again at {short_sha(around[-1].sha)}, with no suspect commit reverted."
    return ExplainedVerdict(Verdict.FLAKY, reason, Cause.LONE, around)


def _from_default_branch(case: TriageCase, breakage: Breakage) -> ExplainedVerdict | None:
    """Judge a release branch's failure as part of the default branch's regression, if it did not begin here.

    One that passed here and then failed, as after a backport, has a culprit of its own.
    """
    began_here = breakage.good and breakage.first.job.branch == case.branch
    if began_here or case.default_branch in ("", case.branch) or case.sighting.generic:
        return None
    for original, cause in reversed(case.history.breakages(case.default_branch, case.error)):
        if cause == Cause.REGRESSION and original.first.at <= breakage.first.at:
            failing = (result.job for streak in original.streaks for result in streak.failing)
            on_default = nearest_first((job for job in failing if job.branch == case.default_branch), case.job)
            if on_default:
                first = original.first.job
                reason = (
                    f"{case.default_branch} was already failing this way at {short_sha(first.sha)}, "
                    f"and {case.branch} had no pass of its own."
                )
                return ExplainedVerdict(
                    Verdict.BROKEN_TRUNK, reason, Cause.REGRESSION, [first], [first.sha], like_job=on_default[0]
                )
    return None


def _pull_inherited(case: TriageCase, breakage: Breakage) -> bool:
    """Return whether a pull request that is based on the breakage's commits failed the same way."""
    bases = (case.line.positions.get(job.base or "") for job in case.other_pulls)
    return any(base is not None and breakage.may_include(base, case.line) for base in bases)


def _regression_verdict(case: TriageCase, breakage: Breakage) -> ExplainedVerdict:
    """Return `new` for a regression's first failing commit and `broken_trunk` for later ones, if that is known."""
    good = breakage.good
    first = breakage.first
    generic = case.sighting.generic
    fix = breakage.fix(case.line)
    suffix = f"; fixed in {short_sha(fix.sha)}." if fix else "."
    if case.position != first.position:
        verdict = Verdict.UNKNOWN if generic else Verdict.BROKEN_TRUNK
        cited = first.job
        how = "with no cause named" if generic else "this way"
        reason = f"{case.branch} was already failing {how}{on_gpu_text(first.job.gpu)} at {short_sha(first.job.sha)}"
    elif good and good.position < first.position:
        verdict = Verdict.NEW
        cited = good.job
        distance = count_text(first.position - good.position, "commit")
        reason = f"First run with this failure; last passed at {short_sha(good.job.sha)}, {distance} earlier"
        if breakage.has_gap(case.line):
            reason += " or more: unreported commits may lie between"
    elif good:
        verdict = Verdict.UNKNOWN
        cited = good.job
        reason = "This commit passed earlier and now fails, so the environment may have changed"
    else:
        verdict = Verdict.UNKNOWN
        cited = first.job
        reason = f"{case.branch} has no earlier pass to compare with"
    return ExplainedVerdict(
        verdict, reason + suffix, Cause.REGRESSION, [cited], [cited.sha], fixed_in=fix.sha if fix else None
    )
