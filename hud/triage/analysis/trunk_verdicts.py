"""Verdicts on the failures of trunk itself."""

from dataclasses import replace

from hud.core.analysis.formatting import count_text, on_gpu_text, short_sha
from hud.core.analysis.verdicts import Verdict
from hud.triage.analysis.cases import TriageCase
from hud.triage.analysis.flakiness import flake_history, flakes_elsewhere, roaming_verdict
from hud.triage.analysis.streaks import Breakage
from hud.triage.analysis.verdict_types import Cause, ExplainedVerdict


def trunk_failure_verdict(case: TriageCase) -> ExplainedVerdict:
    for breakage, cause in case.history.breakages(case.branch, case.sighting.digest):
        for streak in breakage.streaks:
            if any(point.job_id == case.job.id for point in streak.failing):
                good, fixed = (point.job if point else None for point in (streak.good, streak.fixed))
                return replace(_verdict(case, breakage, cause), good_job=good, fixed_job=fixed)
    if case.position is None:
        return ExplainedVerdict(Verdict.UNKNOWN, f"The commit is not among the stored commits of {case.branch}.")
    return ExplainedVerdict(Verdict.UNKNOWN, "This job is not compared with others, since it runs only disabled tests.")


def _verdict(case: TriageCase, breakage: Breakage, cause: Cause) -> ExplainedVerdict:
    if cause != Cause.FLAKE and breakage.size == 1 and (roaming := roaming_verdict(case)):
        return roaming
    if cause == Cause.REGRESSION:
        return _regression(case, breakage)
    around = [point.job for point in (breakage.good, breakage.fixed) if point]
    if case.sighting.generic:
        return ExplainedVerdict(
            Verdict.UNKNOWN, "The log names no cause, so this cannot be compared with other failures."
        )
    if cause == Cause.FLAKE and (record := flake_history(case, flakes_elsewhere(case))):
        return ExplainedVerdict(
            Verdict.FLAKY, f"It fails this way on and off: {record.text}.", Cause.FLAKE, record.flakes
        )
    if not breakage.ended:
        reason = "It has come and gone once before; the next run will show whether it stays."
        return ExplainedVerdict(Verdict.UNKNOWN, reason, jobs=around)
    reason = f"It passed again at {short_sha(around[-1].sha)}: a rare flake, or a fault that was mended at once."
    return ExplainedVerdict(Verdict.UNKNOWN, reason, Cause.LONE, around)


def _regression(case: TriageCase, breakage: Breakage) -> ExplainedVerdict:
    good = breakage.good
    first = breakage.first
    generic = case.sighting.generic
    fix = breakage.fix(case.line)
    ending = f"; fixed in {short_sha(fix.sha)}." if fix else "."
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
    elif good:
        verdict = Verdict.UNKNOWN
        cited = good.job
        reason = "It passed earlier on this very commit and has failed since, so the environment may have changed"
    else:
        verdict = Verdict.UNKNOWN
        cited = first.job
        reason = f"{case.branch} has no earlier result to compare with"
    return ExplainedVerdict(
        verdict, reason + ending, Cause.REGRESSION, [cited], [cited.sha], fixed_in=fix.sha if fix else None
    )
