"""Groups one signature's trunk failures into regressions, across tests, lanes and GPU families."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime

from hud.ci.analysis.branch_history import BranchHistory
from hud.core.analysis.formatting import count_text, short_sha
from hud.core.analysis.grouping import group_by
from hud.triage.analysis.incidents import (
    IncidentDraft,
    IncidentMember,
    Resolution,
    impact_text,
    incident_title,
    member_jobs,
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
    """Yield each regression with its members, which include the pull requests that failed the same way."""
    on_trunk = [member for member in mentions if member.job.on_trunk and member.job.sha in line.positions]
    streak_tests: dict[int, str | None] = {}
    parts: list[Breakage] = []
    # A sparse lane's wide range could fit two regressions; its own test says which.
    by_test = group_by(on_trunk, lambda member: member.test)
    for test in sorted(by_test, key=lambda test: test or ""):
        tracks = group_by(by_test[test], lambda member: member.job.track).values()
        streaks = [streak for track in tracks for streak in _streaks(track, line)]
        streak_tests |= {id(streak): test for streak in streaks}
        parts += merge_breakages(Breakage([streak]) for streak in streaks)
    by_trunk_job = group_by(mentions, lambda member: (member.test, member.like_job_id or member.job.id))
    lone = sum(member.cause == Cause.LONE for member in on_trunk)
    for breakage in merge_breakages(parts):
        keys = [(streak_tests[id(streak)], result.job_id) for streak in breakage.streaks for result in streak.failing]
        members = [member for key in keys for member in by_trunk_job[key]]
        # Lone failures that came together are a regression after all, unless the error often turns up alone.
        together = len(breakage.streaks) > 1 and lone - len(breakage.streaks) < THRESHOLDS.flakes
        if together or any(member.cause == Cause.REGRESSION for member in members):
            yield breakage, members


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
    tests = sorted({member.test for member in mentions if member.test})
    suspects = breakage.suspects(line)
    revert = breakage.revert(line, line.tip)
    bounds = [(streak.good.job, streak.failing[0].job) for streak in breakage.streaks if streak.good]
    changes = environment_changes(bounds, environments)
    failed_pulls = {member.job.pull for member in mentions if member.job.pull and member.cause != Cause.REGRESSION}
    ranked = ranked_suspects(
        suspects, files, tests, most_common_signature(mentions), failed_pulls, revert, bool(changes)
    )
    fix = breakage.fix(line) or (revert.by if revert else None)
    details = {
        "branch": line.branch,
        "last_good_sha": breakage.good.job.sha if breakage.good else "",
        "first_bad_sha": breakage.first.job.sha,
        "suspects": [{"sha": sha, "why": why} for sha, why in ranked],
        "midpoint_sha": suspects[(len(suspects) - 1) // 2].sha if len(suspects) > 1 else "",
        "confirmed": len(suspects) == 1,
        "environment_changes": changes,
        "fix_sha": fix.sha if fix else "",
        "awaits_files": len(suspects) > 1 and any(files.get(commit.sha, ()) is None for commit in suspects),
    }
    last_seen = max(result.at for streak in breakage.streaks for result in streak.failing)
    fix_text = ""
    if fix:
        fix_text = f"{'Reverted' if revert else 'Fixed'} in {short_sha(fix.sha)}"
    return IncidentDraft(
        mentions,
        incident_title(_subject(tests, line.branch), mentions),
        _reason(breakage, mentions, len(suspects)),
        _resolution(breakage, fix_text).or_resolved_by_silence(last_seen, newest),
        details,
    )


def _resolution(breakage: Breakage, fix_text: str) -> Resolution:
    """Resolve a regression once every streak has ended in a pass. A revert alone may be of the wrong commit."""
    if breakage.ended and breakage.fixed:
        at = max(streak.fixed.at for streak in breakage.streaks if streak.fixed)
        passing = short_sha(breakage.fixed.job.sha)
        since = "then" if fix_text.endswith(passing) else passing
        return Resolution(
            at, f"{fix_text}, and passing since {since}." if fix_text else f"Passing again since {since}."
        )
    if fix_text or breakage.first_end:
        waiting = count_text(sum(not streak.fixed for streak in breakage.streaks), "more result")
        return Resolution(None, f"{fix_text or 'Some runs pass again'}; waiting for {waiting}.")
    return Resolution()


def _subject(tests: Sequence[str], branch: str) -> str:
    """Return the start of a regression's title: what broke, and on which branch."""
    if len(tests) == 1:
        return f"{tests[0].rpartition('::')[2]} broke on {branch}"
    return f"{len(tests):,} tests broke on {branch}" if tests else f"A job broke on {branch}"


def _reason(breakage: Breakage, members: Sequence[IncidentMember], suspects: int) -> str:
    """Say between which commits a regression began, and how many jobs it has hit."""
    jobs = member_jobs(members)
    first = short_sha(breakage.first.job.sha)
    hit = f"it has hit {impact_text(jobs)}"
    if not breakage.good:
        return f"It was failing at {first}, and no earlier pass is stored; {hit}."
    if not suspects:
        return f"It passed and then failed on one commit, {first}, so the environment changed; {hit}."
    if suspects == 1:
        return f"Confirmed: {first} fails and its parent passes; {hit}."
    return f"It passed at {short_sha(breakage.good.job.sha)} and failed at {first}, {suspects} commits later; {hit}."
