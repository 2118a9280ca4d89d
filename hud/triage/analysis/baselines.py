"""What trunk did at a pull request's merge base, which it has seldom run itself."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, replace

from hud.ci.analysis.branch_history import TrunkCommitFacts
from hud.core.analysis.formatting import on_gpu_text, short_sha
from hud.core.analysis.verdicts import Verdict
from hud.triage.analysis.cases import TriageCase
from hud.triage.analysis.flakiness import DETERMINISTIC_KINDS
from hud.triage.analysis.streaks import Breakage, TrunkResult
from hud.triage.analysis.thresholds import THRESHOLDS
from hud.triage.analysis.verdict_types import Cause, ExplainedVerdict, nearest_first


@dataclass(frozen=True)
class NearestTrunkResults:
    """Trunk's nearest results at or before the merge base, and after it."""

    before: TrunkResult | None = None
    after: TrunkResult | None = None


def nearest_trunk_results(case: TriageCase, *, own_track: bool = False) -> NearestTrunkResults:
    """From the job's own lane; if trunk has not run that nearby, from its GPU family."""
    base = case.position
    job = case.job
    if base is None:
        return NearestTrunkResults()
    tracks = case.history.tracks(case.branch)
    found = _around(case, tracks.get(job.track, ()), base)
    if found.before or own_track:
        return found
    family = (points for (_, gpu), points in tracks.items() if gpu == job.gpu)
    nearest = (point for points in family for point in _beside(points, base) if point)
    return _around(case, sorted(nearest), base)


def _beside(points: Sequence[TrunkResult], base: int) -> tuple[TrunkResult | None, TrunkResult | None]:
    index = bisect_right(points, base, key=lambda point: point.position)
    return points[index - 1] if index else None, points[index] if index < len(points) else None


def _around(case: TriageCase, points: Sequence[TrunkResult], base: int) -> NearestTrunkResults:
    before, after = _beside(points, base)
    return NearestTrunkResults(before if before and _is_near(case, before.position, base) else None, after)


def _is_near(case: TriageCase, position: int, base: int) -> bool:
    commits = case.line.at_position
    return abs(commits[base].at - commits[position].at) <= THRESHOLDS.nearby


def merge_base_verdict(case: TriageCase) -> ExplainedVerdict | None:
    """`broken_trunk` if the merge base had this failure; `new` or `unknown` if this change may have put it there."""
    base = case.position
    if base is None:
        return None
    found = []
    for breakage, cause in case.history.breakages(case.branch, case.sighting.digest):
        if cause != Cause.FLAKE and (judgement := _against(case, breakage, base)):
            found.append(replace(judgement, like_job=breakage.first.job))
    return min(found, key=lambda item: item.verdict != Verdict.BROKEN_TRUNK, default=None)


def _against(case: TriageCase, breakage: Breakage, base: int) -> ExplainedVerdict | None:
    revert = breakage.revert(case.line, base)
    fixed = breakage.fixed
    possible = [revert.culprit] if revert and fixed else breakage.suspects(case.line)
    start = possible[0].position if possible else breakage.first.position
    end = revert.by.position if revert else fixed.position if fixed else None
    inside = start <= base and (end is None or base < end or base == breakage.last.position)
    own = next((commit for commit in possible if commit.position in case.proposal.landings), None)
    if own:
        return _own_landing(case, breakage, own, alone=len(possible) == 1 or not inside)
    if revert and fixed and revert.by.position <= base < fixed.position:
        reason = (
            f"{case.branch} had this failure until the revert {short_sha(revert.by.sha)}, which the merge base holds."
        )
        return ExplainedVerdict(Verdict.NEW, reason, Cause.CHANGE, [fixed.job], [revert.by.sha])
    if not inside or _own_lane_was_spared(case, breakage):
        return None
    if possible and base < possible[-1].position:
        return _in_gap(case, breakage, base, range(start, base + 1), "began")
    if base > breakage.last.position and not revert:
        if not _is_near(case, breakage.last.position, base):
            return None
        unexplained_revert = not possible and any(c.is_revert for c in case.line.between(breakage.last.position, base))
        if fixed or unexplained_revert:
            return _in_gap(case, breakage, base, range(base, end or base + 1), "ended")
    return _inherited(case, breakage, base)


def _in_gap(case: TriageCase, breakage: Breakage, base: int, telling: range, event: str) -> ExplainedVerdict:
    """The failure began or ended among untested commits. An unrelated pull request on a `telling` one settles it."""
    suspects = breakage.suspects(case.line)
    involved = {commit.author for commit in suspects} | {commit.pull for commit in suspects}
    witnesses = [
        job
        for job in case.other_pulls
        if case.line.positions.get(job.base or "") in telling
        and not job.from_fork
        and involved.isdisjoint((job.author, job.pull))
    ]
    if witnesses and case.job.author not in involved:
        found = _inherited(case, breakage, base)
        return replace(found, jobs=[*found.jobs, *nearest_first(witnesses, case.job)])
    point = breakage.first if event == "began" else breakage.last
    reason = (
        f"{case.branch} failed the same way at {short_sha(point.job.sha)}, "
        f"but no run shows whether that {event} before the merge base or after it."
    )
    return ExplainedVerdict(Verdict.UNKNOWN, reason, jobs=[point.job], commits=[point.job.sha])


def _own_landing(case: TriageCase, breakage: Breakage, landing: TrunkCommitFacts, alone: bool) -> ExplainedVerdict:
    reason = f"{case.branch} began to fail this way when this pull request landed in {short_sha(landing.sha)}"
    if alone:
        return ExplainedVerdict(Verdict.NEW, f"{reason}.", Cause.CHANGE, [breakage.first.job], [landing.sha])
    reason += ", or with a commit beside it."
    return ExplainedVerdict(Verdict.UNKNOWN, reason, jobs=[breakage.first.job], commits=[landing.sha])


def _own_lane_was_spared(case: TriageCase, breakage: Breakage) -> bool:
    """The job's own lane passed while the others were failing."""
    own = nearest_trunk_results(case, own_track=True)
    if own.before and own.before.digest == case.sighting.digest:
        return False
    if own.after and own.after.digest == case.sighting.digest:
        return bool(own.before and not own.before.digest and own.before.position == case.position)
    span = range(breakage.first.position, breakage.last.position + 1)
    return any(point and not point.digest and point.position in span for point in (own.before, own.after))


def _inherited(case: TriageCase, breakage: Breakage, base: int) -> ExplainedVerdict:
    failing = [point for streak in breakage.streaks for point in streak.failing]
    nearest = min(failing, key=lambda point: (point.job.gpu != case.job.gpu, abs(point.position - base), point[:3]))
    distance = nearest.position - base
    where = "the merge base"
    if distance:
        where = f"{abs(distance)} commit{'s' * (abs(distance) > 1)} {'after' if distance > 0 else 'before'} {where}"
    reason = f"{case.branch} failed the same way{on_gpu_text(nearest.job.gpu)} at {short_sha(nearest.job.sha)}, {where}"
    fix = breakage.fix(case.line)
    fixed_in = fix.sha if fix else breakage.fixed.job.sha if breakage.fixed else None
    if fixed_in:
        reason += f"; fixed on {case.branch} {'in' if fix else 'by'} {short_sha(fixed_in)}, so rebase"
    return ExplainedVerdict(
        Verdict.BROKEN_TRUNK,
        f"{reason}.",
        Cause.REGRESSION,
        [nearest.job, breakage.first.job],
        [nearest.job.sha],
        fixed_in=fixed_in,
    )


def untested_merge_base_verdict(case: TriageCase) -> ExplainedVerdict | None:
    """Trunk has not run since the base, but unrelated pull requests on the same untested commits fail alike."""
    around = nearest_trunk_results(case)
    base = case.position
    if base is None or not around.before or around.before.position == base or case.sighting.kind in DETERMINISTIC_KINDS:
        return None
    untested = range(around.before.position + 1, around.after.position if around.after else case.line.tip + 1)
    witnesses = [job for job in case.other_pulls if case.line.positions.get(job.base or "") in untested]
    if len(witnesses) < THRESHOLDS.other_authors or all(job.from_fork for job in witnesses):
        return None
    if min(case.line.positions[job.base or ""] for job in witnesses) > base:
        return None
    reason = (
        f"Pull requests of {len(witnesses)} other authors fail the same way on commits near the merge base, "
        f"which {case.branch} has not tested."
    )
    return ExplainedVerdict(Verdict.BROKEN_TRUNK, reason, jobs=nearest_first(witnesses, case.job))
