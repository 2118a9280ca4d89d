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
    """Each with its mentions, among them those of the pull requests that failed alike."""
    on_trunk = [item for item in mentions if item.job.on_trunk and item.job.sha in line.positions]
    streak_tests: dict[int, str | None] = {}
    parts: list[Breakage] = []
    # A sparse lane's wide range could fit two regressions; its own test says which.
    for test, of_test in sorted(group_by(on_trunk, lambda item: item.test).items(), key=lambda pair: pair[0] or ""):
        tracks = group_by(of_test, lambda item: item.job.track).values()
        streaks = [streak for track in tracks for streak in _streaks(track, line)]
        streak_tests |= {id(streak): test for streak in streaks}
        parts += merge_breakages(Breakage([streak]) for streak in streaks)
    by_trunk_job = group_by(mentions, lambda item: (item.test, item.like_job_id or item.job.id))
    lone = sum(item.cause == Cause.LONE for item in on_trunk)
    for breakage in merge_breakages(parts):
        keys = [(streak_tests[id(streak)], point.job_id) for streak in breakage.streaks for point in streak.failing]
        own = [item for key in keys for item in by_trunk_job[key]]
        # Lone failures that came together are a regression after all, unless the error often turns up alone.
        together = len(breakage.streaks) > 1 and lone - len(breakage.streaks) < THRESHOLDS.flakes
        if together or any(item.cause == Cause.REGRESSION for item in own):
            yield breakage, own


def _streaks(mentions: Sequence[IncidentMember], line: BranchHistory) -> list[Streak]:
    """Each failure saw only its own weeks, so a long streak is put together from their bounds."""
    passes = {job for item in mentions for job in (item.good_job, item.fixed_job) if job and job.sha in line.positions}
    points = [trunk_result(job, line) for job in passes] + [
        trunk_result(job, line, FAILING) for job in member_jobs(mentions)
    ]
    return find_streaks(sorted(points), FAILING)


def regression_incident(
    breakage: Breakage,
    mentions: Sequence[IncidentMember],
    line: BranchHistory,
    files: Mapping[str, Sequence[str] | None],
    environments: Mapping[int, JobEnvironment],
    newest: datetime,
) -> IncidentDraft:
    """`files` are the suspects', by SHA; `environments` are the jobs', by id."""
    tests = sorted({item.test for item in mentions if item.test})
    suspects = breakage.suspects(line)
    revert = breakage.revert(line, line.tip)
    bounds = [(streak.good.job, streak.failing[0].job) for streak in breakage.streaks if streak.good]
    changes = environment_changes(bounds, environments)
    failed_pulls = {item.job.pull for item in mentions if item.job.pull and item.cause != Cause.REGRESSION}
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
    last_seen = max(point.at for streak in breakage.streaks for point in streak.failing)
    mended = f"{'Reverted' if revert else 'Fixed'} in {short_sha(fix.sha)}" if fix else ""
    return IncidentDraft(
        mentions,
        incident_title(_subject(tests, line.branch), mentions),
        _reason(breakage, mentions, len(suspects)),
        _resolution(breakage, mended).or_resolved_by_silence(last_seen, newest),
        details,
    )


def _resolution(breakage: Breakage, mended: str) -> Resolution:
    """Only passes resolve it: a revert may be of the wrong commit."""
    if breakage.ended and breakage.fixed:
        at = max(streak.fixed.at for streak in breakage.streaks if streak.fixed)
        passing = short_sha(breakage.fixed.job.sha)
        since = "then" if mended.endswith(passing) else passing
        return Resolution(at, f"{mended}, and passing since {since}." if mended else f"Passing again since {since}.")
    if mended or breakage.first_end:
        waiting = count_text(sum(not streak.fixed for streak in breakage.streaks), "more result")
        return Resolution(None, f"{mended or 'Some runs pass again'}; waiting for {waiting}.")
    return Resolution()


def _subject(tests: Sequence[str], branch: str) -> str:
    if len(tests) == 1:
        return f"{tests[0].rpartition('::')[2]} broke on {branch}"
    return f"{len(tests):,} tests broke on {branch}" if tests else f"A job broke on {branch}"


def _reason(breakage: Breakage, mentions: Sequence[IncidentMember], suspects: int) -> str:
    jobs = member_jobs(mentions)
    first = short_sha(breakage.first.job.sha)
    hit = f"it has hit {impact_text(jobs)}"
    if not breakage.good:
        return f"It was failing at {first}, and no earlier pass is stored; {hit}."
    if not suspects:
        return f"It passed and then failed on one commit, {first}, so the environment changed; {hit}."
    if suspects == 1:
        return f"Confirmed: {first} fails and its parent passes; {hit}."
    return f"It passed at {short_sha(breakage.good.job.sha)} and failed at {first}, {suspects} commits later; {hit}."
