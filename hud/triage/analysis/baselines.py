"""Compares a pull request's failure with trunk at its merge base, a commit that trunk has seldom tested itself."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, replace

from hud.ci.analysis.branch_history import TrunkCommitFacts
from hud.core.analysis.formatting import count_text, on_gpu_text, short_sha
from hud.core.analysis.verdicts import Verdict
from hud.triage.analysis.cases import TriageCase
from hud.triage.analysis.edits import names_a_line
from hud.triage.analysis.infrastructure import DETERMINISTIC_KINDS
from hud.triage.analysis.streaks import Breakage, TrunkResult
from hud.triage.analysis.thresholds import THRESHOLDS
from hud.triage.analysis.verdict_types import Cause, ExplainedVerdict, nearest_first
from ingest.records.failures import FailureKind


@dataclass(frozen=True)
class NearestTrunkResults:
    """Trunk's nearest results at or before the merge base, and after it."""

    before: TrunkResult | None = None
    after: TrunkResult | None = None


def nearest_trunk_results(case: TriageCase, *, own_track: bool = False) -> NearestTrunkResults:
    """Return trunk's results on either side of the merge base.

    They come from the job's lane. If trunk has not run that lane nearby, they come from any lane of its GPU family,
    unless `own_track` is set.
    """
    base = case.position
    job = case.job
    if base is None:
        return NearestTrunkResults()
    tracks = case.history.tracks(case.branch)
    in_lane = _nearby_results(case, tracks.get(job.track, ()), base)
    if in_lane.before or own_track:
        return in_lane
    family = (results for (_, gpu), results in tracks.items() if gpu == job.gpu)
    nearest = (result for results in family for result in _neighbours(results, base) if result)
    return _nearby_results(case, sorted(nearest), base)


def _neighbours(results: Sequence[TrunkResult], base: int) -> tuple[TrunkResult | None, TrunkResult | None]:
    """Return the last of the sorted results at or before position `base`, and the first after it."""
    index = bisect_right(results, base, key=lambda result: result.position)
    before = results[index - 1] if index else None
    after = results[index] if index < len(results) else None
    return before, after


def _nearby_results(case: TriageCase, results: Sequence[TrunkResult], base: int) -> NearestTrunkResults:
    """Return the results on either side of position `base`, without an earlier one that is too old."""
    before, after = _neighbours(results, base)
    return NearestTrunkResults(before if before and _is_near(case, before.position, base) else None, after)


def _is_near(case: TriageCase, position: int, base: int) -> bool:
    """Return whether the commits at two positions landed close enough in time for one to speak for the other."""
    commits = case.line.at_position
    return abs(commits[base].at - commits[position].at) <= THRESHOLDS.nearby


def merge_base_verdict(case: TriageCase) -> ExplainedVerdict | None:
    """Return `broken_trunk` if the merge base had this failure; `new` or `unknown` if this change may be its cause."""
    base = case.position
    if base is None:
        return None
    verdicts = []
    for breakage, cause in case.history.breakages(case.branch, case.sighting.digest):
        if cause == Cause.FLAKE:
            continue
        explained = _breakage_verdict(case, breakage, base)
        if explained:
            verdicts.append(replace(explained, like_job=breakage.first.job))
    return min(verdicts, key=lambda explained: explained.verdict != Verdict.BROKEN_TRUNK, default=None)


def _breakage_verdict(case: TriageCase, breakage: Breakage, base: int) -> ExplainedVerdict | None:
    """Judge the failure by where its merge base lies in one trunk breakage. Return None if that says nothing."""
    revert = breakage.revert(case.line, base)
    fixed = breakage.fixed
    suspects = [revert.culprit] if revert and fixed else breakage.suspects(case.line)
    start = suspects[0].position if suspects else breakage.first.position
    end = None
    if revert:
        end = revert.by.position
    elif fixed:
        end = fixed.position
    inside = start <= base and (end is None or base < end or base == breakage.last.position)
    merged_commit = next((commit for commit in suspects if commit.position in case.proposal.landings), None)
    if merged_commit:
        alone = len(suspects) == 1 and bool(revert or not breakage.has_gap(case.line))
        return _merged_suspect_verdict(case, breakage, merged_commit, alone=alone or not inside)
    if revert and fixed and revert.by.position <= base < fixed.position:
        reason = (
            f"{case.branch} had this failure until the revert {short_sha(revert.by.sha)}, already in the merge base."
        )
        return ExplainedVerdict(Verdict.NEW, reason, Cause.CHANGE, [fixed.job], [revert.by.sha])
    if not inside or _lane_kept_passing(case, breakage):
        return None
    if suspects and base < suspects[-1].position:
        return _gap_verdict(case, breakage, base, range(start, base + 1), "began")
    if base > breakage.last.position and not revert:
        if not _is_near(case, breakage.last.position, base):
            return None
        unexplained_revert = not suspects and any(
            commit.is_revert for commit in case.line.between(breakage.last.position, base)
        )
        if fixed or unexplained_revert:
            return _gap_verdict(case, breakage, base, range(base, end or base + 1), "ended")
    return _inherited_verdict(case, breakage, base)


def _gap_verdict(case: TriageCase, breakage: Breakage, base: int, deciding: range, event: str) -> ExplainedVerdict:
    """Judge a failure that began or ended (`event`) among untested commits around the merge base.

    It is inherited if an unrelated pull request, based on one of the `deciding` positions, has it too.
    """
    suspects = breakage.suspects(case.line)
    involved = {commit.author for commit in suspects} | {commit.pull for commit in suspects}
    witnesses = [
        job
        for job in case.other_pulls
        if case.line.positions.get(job.base or "") in deciding and involved.isdisjoint((job.author, job.pull))
    ]
    if witnesses and case.job.author not in involved:
        inherited = _inherited_verdict(case, breakage, base)
        return replace(inherited, jobs=[*inherited.jobs, *nearest_first(witnesses, case.job)])
    result = breakage.first if event == "began" else breakage.last
    reason = (
        f"{case.branch} failed the same way at {short_sha(result.job.sha)}, "
        f"but no run shows whether that {event} before the merge base or after it."
    )
    return ExplainedVerdict(Verdict.UNKNOWN, reason, jobs=[result.job], commits=[result.job.sha])


def _merged_suspect_verdict(
    case: TriageCase, breakage: Breakage, commit: TrunkCommitFacts, alone: bool
) -> ExplainedVerdict:
    """Judge a pull request whose merged commit is a suspect of the breakage: `new` if it is the only one."""
    reason = f"{case.branch} began to fail this way when this pull request landed in {short_sha(commit.sha)}"
    if alone:
        return ExplainedVerdict(Verdict.NEW, f"{reason}.", Cause.CHANGE, [breakage.first.job], [commit.sha])
    reason += ", or with a neighbouring commit."
    return ExplainedVerdict(Verdict.UNKNOWN, reason, jobs=[breakage.first.job], commits=[commit.sha])


def _lane_kept_passing(case: TriageCase, breakage: Breakage) -> bool:
    """Return whether the job's lane passed on trunk while the other lanes were failing."""
    nearest = nearest_trunk_results(case, own_track=True)
    if nearest.before and nearest.before.digest == case.error:
        return False
    if nearest.after and nearest.after.digest == case.error:
        return bool(nearest.before and not nearest.before.digest and nearest.before.position == case.position)
    span = range(breakage.first.position, breakage.last.position + 1)
    return any(result and not result.digest and result.position in span for result in (nearest.before, nearest.after))


def _inherited_verdict(case: TriageCase, breakage: Breakage, base: int) -> ExplainedVerdict:
    """Return `broken_trunk`, citing the trunk failure nearest to the merge base and the fix, if any."""
    failing = [result for streak in breakage.streaks for result in streak.failing]
    nearest = min(
        failing, key=lambda result: (result.job.gpu != case.job.gpu, abs(result.position - base), result.sort_key)
    )
    distance = nearest.position - base
    where = "the merge base"
    if distance:
        noun = "commits" if abs(distance) > 1 else "commit"
        side = "after" if distance > 0 else "before"
        where = f"{abs(distance)} {noun} {side} the merge base"
    reason = f"{case.branch} failed the same way{on_gpu_text(nearest.job.gpu)} at {short_sha(nearest.job.sha)}, {where}"
    fix = breakage.fix(case.line)
    fixed_in = None
    if fix:
        fixed_in = fix.sha
    elif breakage.fixed:
        fixed_in = breakage.fixed.job.sha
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
    """Return `broken_trunk` if unrelated pull requests fail alike on nearby commits, and trunk has not passed there.

    One is enough for a lint error in a file that neither edits. Anything else may be a mistake that several made.
    """
    failure = case.sighting
    base = case.position
    if base is None:
        return None
    results = case.history.tracks(case.branch).get(case.job.track, ())
    passes = [result.position for result in results if not result.digest]
    bases = {job: case.line.positions[job.base] for job in case.other_pulls if job.base in case.line.positions}
    witnesses = [
        job
        for job, other in bases.items()
        if _is_near(case, other, base) and not any(min(base, other) <= at <= max(base, other) for at in passes)
    ]
    if failure.kind in DETERMINISTIC_KINDS:
        is_lint = failure.kind == FailureKind.LINT and names_a_line(failure.signature)
        is_shown = bool(witnesses and is_lint and case.proposal.files and not case.edited_file)
    else:
        before = nearest_trunk_results(case).before
        is_untested = bool(before and before.position < base)
        began_earlier = any(bases[job] <= base for job in witnesses)
        is_shown = is_untested and began_earlier and len(witnesses) >= THRESHOLDS.other_authors
    if not is_shown:
        return None
    reason = (
        f"{count_text(len(witnesses), 'other PR')} failed the same way on commits near the merge base, "
        f"which {case.branch} has not tested."
    )
    return ExplainedVerdict(Verdict.BROKEN_TRUNK, reason, jobs=nearest_first(witnesses, case.job))
