"""Verdicts on the failures of trunk itself."""

from dataclasses import replace

from hud.core.analysis.formatting import count_text, on_gpu_text, short_sha
from hud.core.analysis.verdicts import Verdict
from hud.triage.analysis.cases import TriageCase
from hud.triage.analysis.flakiness import failures_elsewhere, flake_history, roaming_verdict
from hud.triage.analysis.infrastructure import DETERMINISTIC_KINDS
from hud.triage.analysis.streaks import Breakage
from hud.triage.analysis.verdict_types import Cause, ExplainedVerdict
from ingest.records.failures import FailureKind


def trunk_failure_verdict(case: TriageCase) -> ExplainedVerdict:
    """Judge a trunk failure by the breakage that it is part of, and record the passes around its streak."""
    failure = case.sighting
    if failure.generic and failure.kind == FailureKind.TEST and not failure.test:
        return ExplainedVerdict(Verdict.UNKNOWN, "The log counts more failed tests than it names.")
    for breakage, cause in case.history.breakages(case.branch, failure.digest):
        for streak in breakage.streaks:
            if any(result.job_id == case.job.id for result in streak.failing):
                good = streak.good.job if streak.good else None
                fixed = streak.fixed.job if streak.fixed else None
                return replace(_breakage_verdict(case, breakage, cause), good_job=good, fixed_job=fixed)
    if case.position is None:
        return ExplainedVerdict(Verdict.UNKNOWN, f"The commit is not among the stored commits of {case.branch}.")
    return ExplainedVerdict(Verdict.UNKNOWN, "This job is not compared with others, since it runs only disabled tests.")


def _breakage_verdict(case: TriageCase, breakage: Breakage, cause: Cause) -> ExplainedVerdict:
    """Return the verdict on a failure in a breakage that has the given cause."""
    roaming = roaming_verdict(case) if cause != Cause.FLAKE and breakage.size == 1 else None
    if roaming:
        return replace(roaming, verdict=Verdict.INFRA) if cause == Cause.LONE else roaming
    if cause == Cause.REGRESSION:
        return _regression_verdict(case, breakage)
    if case.sighting.generic:
        return ExplainedVerdict(
            Verdict.UNKNOWN, "The log names no cause, so this cannot be compared with other failures."
        )
    record = flake_history(case, failures_elsewhere(case)) if cause == Cause.FLAKE else None
    if record:
        return ExplainedVerdict(
            Verdict.FLAKY, f"It fails this way on and off: {record.text}.", Cause.FLAKE, record.flakes
        )
    around = [result.job for result in (breakage.good, breakage.fixed) if result]
    if not breakage.ended:
        reason = "It has come and gone once before; the next run will show whether it stays."
        return ExplainedVerdict(Verdict.UNKNOWN, reason, jobs=around)
    passed_again = f"It passed again at {short_sha(around[-1].sha)}"
    if case.sighting.kind in DETERMINISTIC_KINDS or not breakage.good or _pull_inherited(case, breakage):
        reason = f"{passed_again}: a rare flake, or a fault that was fixed at once."
        return ExplainedVerdict(Verdict.UNKNOWN, reason, Cause.LONE, around)
    reason = f"{passed_again}, and no commit that could have caused it was reverted."
    return ExplainedVerdict(Verdict.FLAKY, reason, Cause.LONE, around)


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
        reason = f"This is the first run to fail this way; it passed at {short_sha(good.job.sha)}, {distance} earlier"
        if breakage.has_gap(case.line):
            reason += " or more: commits that were never reported may lie between"
    elif good:
        verdict = Verdict.UNKNOWN
        cited = good.job
        reason = "It passed earlier on this very commit and has failed since, so the environment may have changed"
    else:
        verdict = Verdict.UNKNOWN
        cited = first.job
        reason = f"{case.branch} has no earlier result to compare with"
    return ExplainedVerdict(
        verdict, reason + suffix, Cause.REGRESSION, [cited], [cited.sha], fixed_in=fix.sha if fix else None
    )
