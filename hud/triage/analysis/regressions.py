"""Groups a branch's failures into regressions, across tests, errors, lanes and GPU families.

Failures share an incident if they have one signature and overlapping suspects, began and ended in the same runs, or
have the same single suspect. What already failed in a lane's first stored run is one incident.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime

from hud.ci.analysis.branch_history import BranchHistory, TrunkCommitFacts
from hud.core.analysis.formatting import count_text, short_sha
from hud.core.analysis.grouping import group_by, split_at_gaps
from hud.triage.analysis.incidents import (
    IncidentDraft,
    IncidentMember,
    Resolution,
    impact_text,
    incident_title,
    member_jobs,
    member_tests,
    most_common_signature,
)
from hud.triage.analysis.streaks import Breakage, Streak, find_streaks, merge_breakages, trunk_result
from hud.triage.analysis.suspects import JobEnvironment, environment_changes, ranked_suspects
from hud.triage.analysis.thresholds import THRESHOLDS
from hud.triage.analysis.verdict_types import Cause

FAILING = "failing"


def find_regressions(
    mentions: Sequence[IncidentMember], line: BranchHistory
) -> Iterator[tuple[Breakage, list[IncidentMember]]]:
    """Yield each regression with its members, which include the pull requests and branches that inherited it.

    Streaks are joined first within a test, since a sparse lane's wide range could fit two regressions. Then those with
    one error are joined, and last those that began and ended together, whatever their errors.
    """
    members_of: dict[int, list[IncidentMember]] = {}
    by_error: dict[tuple[object, ...], list[Breakage]] = {}
    by_subject = group_by(mentions, _subject_key)
    for subject in sorted(by_subject, key=str):
        for chain in split_at_gaps(by_subject[subject], lambda member: member.at, THRESHOLDS.longest_pause):
            by_trunk_job = group_by(chain, lambda member: member.like_job_id or member.job.id)
            on_trunk = [member for member in chain if not member.like_job_id and member.job.sha in line.positions]
            tracks = group_by(on_trunk, lambda member: member.job.track).values()
            streaks = [streak for track in tracks for streak in _streaks(track, line)]
            for streak in streaks:
                streak.tests = chain[0].size
                members_of[id(streak)] = [member for result in streak.failing for member in by_trunk_job[result.job_id]]
            for part in merge_breakages(Breakage([streak]) for streak in streaks):
                first = next(member for member in by_trunk_job[part.first.job_id] if not member.like_job_id)
                by_error.setdefault(subject if first.generic else (first.signature,), []).append(part)

    def members(breakage: Breakage) -> list[IncidentMember]:
        return [member for streak in breakage.streaks for member in members_of[id(streak)]]

    def is_lone(breakage: Breakage) -> bool:
        return all(member.cause != Cause.REGRESSION for member in members(breakage))

    regressions = []
    for parts in by_error.values():
        regressions += merge_breakages((part for part in parts if not is_lone(part)), _may_share_culprit)
        # Those of one job are a burst at most. The same error in several jobs of one commit is more than chance.
        lone = group_by(filter(is_lone, parts), lambda part: part.first.position)
        for together in lone.values():
            if len({part.first.job_id for part in together}) > 1:
                regressions.append(Breakage([streak for part in together for streak in part.streaks]))
    for breakage in merge_breakages(regressions, _began_and_ended_together):
        # One failure with no pass before it does not show that anything broke.
        failures_by_subject = Counter(map(_subject_key, members(breakage)))
        if breakage.good or max(failures_by_subject.values()) > 1:
            yield breakage, members(breakage)


def _subject_key(member: IncidentMember) -> tuple[object, ...]:
    """Return what failed: a test or, outside any, an error. One that names no cause is the same only in one lane."""
    if member.test:
        return (member.test,)
    return member.signature, member.job.lane if member.generic else None


def _may_share_culprit(earlier: Breakage, later: Breakage) -> bool:
    """Return whether two breakages' ranges of suspects overlap, and the first was still seen when the second began."""
    return earlier.may_explain(later) and later.first.at - earlier.last.at <= THRESHOLDS.quiet


def _began_and_ended_together(earlier: Breakage, later: Breakage) -> bool:
    """Return whether two breakages began in the same range of commits, and ended in the same run or both go on.

    How they end does not matter if one commit alone can have caused both, or if a lane had both in its first stored
    run, so that nothing tells their causes apart.
    """
    if not _may_share_culprit(earlier, later):
        return False
    good, first, _ = _range(earlier)
    if _range(later)[:2] == (good, first) and good in (None, first - 1):
        return True
    return _range(earlier) == _range(later) or not earlier.bounds.isdisjoint(later.bounds)


def _range(breakage: Breakage) -> tuple[int | None, int, int | None]:
    """Return the positions of a breakage's last pass, its first failure and its next pass, over all its tracks."""
    return breakage.good and breakage.good.position, breakage.first.position, breakage.fixed and breakage.fixed.position


def _streaks(members: Sequence[IncidentMember], branch_history: BranchHistory) -> list[Streak]:
    """Rebuild one track's streaks from its failures and the passes around each.

    Each failure was judged on a few weeks only, and a streak can be longer.
    """
    passes = {
        job
        for member in members
        for job in (member.good_job, member.fixed_job)
        if job and job.sha in branch_history.positions
    }
    results = [trunk_result(job, branch_history) for job in passes]
    results += [trunk_result(job, branch_history, FAILING) for job in member_jobs(members)]
    return find_streaks(sorted(results), FAILING)


def regression_incident(
    breakage: Breakage,
    mentions: Sequence[IncidentMember],
    line: BranchHistory,
    files: Mapping[str, Sequence[str] | None],
    environments: Mapping[int, JobEnvironment],
    newest: datetime,
) -> IncidentDraft:
    """Draft a regression's incident, with its ranked suspects and its fix.

    `files` are the suspects' changed files, by SHA. `environments` are by job id.
    """
    tests = member_tests(mentions)
    suspects = breakage.suspects(line)
    has_gap = breakage.has_gap(line)
    revert = breakage.revert(line, line.tip)
    bounds = [(streak.good.job, streak.failing[0].job) for streak in breakage.streaks if streak.good]
    changes = environment_changes(bounds, environments)
    failed_pulls = {member.job.pull for member in mentions if member.job.pull and member.cause != Cause.REGRESSION}
    ranked = ranked_suspects(
        suspects, files, tests, most_common_signature(mentions), failed_pulls, revert, bool(changes)
    )
    fix = breakage.fix(line) or (revert.by if revert else None)
    on_other_branches = [member for member in mentions if member.job.on_trunk and member.like_job_id]
    details = {
        "branch": line.branch,
        "last_good_sha": breakage.good.job.sha if breakage.good else "",
        "first_bad_sha": breakage.first.job.sha,
        "suspects": [{"sha": sha, "why": why} for sha, why in ranked],
        "midpoint_sha": suspects[(len(suspects) - 1) // 2].sha if len(suspects) > 1 else "",
        "confirmed": len(suspects) == 1 and not has_gap,
        "suspects_incomplete": has_gap,
        "environment_changes": changes,
        "fix_sha": fix.sha if fix else "",
        "unfixed_branches": _unfixed_branches(on_other_branches),
        "awaits_files": len(suspects) > 1 and any(files.get(commit.sha, ()) is None for commit in suspects),
    }
    last_seen = max(member.job.at for member in mentions if member.job.on_trunk)
    return IncidentDraft(
        mentions,
        incident_title(_subject(tests, line.branch), mentions),
        _reason(breakage, mentions, len(suspects), has_gap),
        _resolution(breakage, fix, bool(revert), on_other_branches).or_resolved_by_silence(last_seen, newest),
        details,
    )


def _resolution(
    breakage: Breakage, fix: TrunkCommitFacts | None, is_revert: bool, on_other_branches: Sequence[IncidentMember]
) -> Resolution:
    """Return when a regression ended or, while it is open, what it waits for.

    It ends once each test has passed again in each lane and on each branch that failed it. The commit `fix` is only
    named, and ends nothing: it may revert the wrong suspect.
    """
    fixed_in = f"{'Reverted' if is_revert else 'Fixed'} in {short_sha(fix.sha)}" if fix else ""
    if not (breakage.ended and breakage.fixed):
        if not (fix or breakage.first_end):
            return Resolution()
        waiting = count_text(sum(streak.tests for streak in breakage.streaks if not streak.fixed), "more result")
        return Resolution(None, f"{fixed_in or 'Some runs pass again'}; waiting for {waiting}.")

    first_pass = breakage.fixed.job.sha
    if not fix:
        text = f"Passing again since {short_sha(first_pass)}"
    elif fix.sha == first_pass:
        text = f"{fixed_in}, and passing since then"
    else:
        text = f"{fixed_in}, and passing since {short_sha(first_pass)}"
    unfixed = _unfixed_branches(on_other_branches)
    if unfixed:
        return Resolution(None, f"{text}, but it still fails on {' and '.join(unfixed)}.")
    passes = [streak.fixed.job for streak in breakage.streaks if streak.fixed]
    passes += [member.fixed_job for member in on_other_branches if member.fixed_job]
    return Resolution(max(job.at for job in passes), f"{text}.")


def _unfixed_branches(members: Sequence[IncidentMember]) -> list[str]:
    """Return the branches on which some test has not passed since its latest failure among `members`."""
    tracks = group_by(members, lambda member: (member.job.branch, member.job.track, member.test)).values()
    latest = (max(track, key=lambda member: (member.job.at, member.job.id)) for track in tracks)
    return sorted({member.job.branch for member in latest if not member.fixed_job})


def _subject(tests: Sequence[str], branch: str) -> str:
    """Return the start of a regression's title: what broke, and on which branch."""
    if len(tests) == 1:
        return f"{tests[0].rpartition('::')[2]} broke on {branch}"
    return f"{len(tests):,} tests broke on {branch}" if tests else f"A job broke on {branch}"


def _reason(breakage: Breakage, members: Sequence[IncidentMember], suspects: int, has_gap: bool) -> str:
    """Say between which commits a regression began, and how many jobs it has hit."""
    jobs = member_jobs(members)
    first = short_sha(breakage.first.job.sha)
    hit = f"Hit {impact_text(jobs)}"
    if not breakage.good:
        return f"Failing at {first}, with no earlier pass stored. {hit}."
    if not suspects:
        return f"{first} passed and later failed, so the environment changed. {hit}."
    passed = f"Last good {short_sha(breakage.good.job.sha)}, first bad {first}"
    if has_gap:
        return f"{passed}; unreported commits may lie between. {hit}."
    if suspects == 1:
        return f"Confirmed: {first} fails and its parent passes. {hit}."
    return f"{passed}: {suspects} suspects. {hit}."
