"""Names what blocks a merge, and what was excused, in Markdown."""

from collections.abc import Iterable, Sequence

from hud.bot.models import BotSettings
from hud.bot.queries.problems import CommitProblem
from hud.bot.queries.pull_report import PullReport
from hud.bot.services.checks import CHECK_NAME
from hud.bot.services.problem_text import LABELS, job_link, problem_title
from hud.core.analysis.formatting import count_text
from hud.core.analysis.markdown import inline_code
from ingest.records.git import CheckResult, MergeStatus

MAX_NAMED = 15


def result_blockers(report: PullReport) -> list[str]:
    """Name the failures that are new or unknown, and the workflows that failed to start."""
    named = [f"{_describe(report, problem)}." for problem in report.blocking]
    named += [f"the workflow {inline_code(run.workflow)} failed to start." for run in report.runs_failed_at_startup]
    return _first(named)


def missing_results(report: PullReport) -> list[str]:
    """Name the jobs, runs, shards and required lanes that have no result, although nothing is running."""
    named = [f"{job_link(report, job)} was cancelled or never finished." for job in report.resultless_jobs]
    named += [f"the workflow {inline_code(run.workflow)} ran no job." for run in report.resultless_runs]
    named += [
        f"{inline_code(lane.lane.name)} is missing a shard." for lane in report.results.lanes if lane.missing_shards
    ]
    named += [f"the required lane {inline_code(name)} has not reported." for name in report.required.silent]
    return _first(named) or ["no job has run on this commit."]


def github_blockers(status: MergeStatus, report: PullReport, settings: BotSettings) -> list[str]:
    """Name the conflict, reviews and failed checks that block the merge on GitHub."""
    base = inline_code(report.pull.base_branch)
    named = []
    if status.state == "DIRTY":
        named.append(f"the branch conflicts with {base}.")
    if status.state == "BEHIND":
        rebase = inline_code(f"@{settings.handle} rebase")
        remedy = f"Comment {rebase}" if "rebase" in settings.commands else "Rebase it"
        named.append(f"the branch must be up to date with {base}. {remedy}, then ask again.")
    if status.changes_requested_by:
        named.append(f"{_names(status.changes_requested_by)} requested changes.")
    elif status.needs_review:
        named.append("an approving review is required.")
    for check in _checks_that_count(status, report):
        if check.passed is False:
            why = "branch protection requires it" if check.required else "GPU HUD has no verdict for it"
            named.append(f"the check {inline_code(check.name)} failed, and {why}.")
    return _first(named)


def awaited_checks(status: MergeStatus, report: PullReport) -> list[CheckResult]:
    """Return the checks on GitHub that have not ended."""
    return [check for check in _checks_that_count(status, report) if check.passed is None]


def excused_failures(report: PullReport) -> list[str]:
    """Return the paragraphs that name the excused failures, if there are any."""
    if not report.unrelated:
        return []
    not_run = report.results.tests_not_run_text
    title = (
        f"{count_text(len(report.unrelated), 'failure')} did not block{f'; {not_run} did not run' if not_run else ''}:"
    )
    return [title, "\n".join(f"- {text}" for text in _first([_describe(report, item) for item in report.unrelated]))]


def _checks_that_count(status: MergeStatus, report: PullReport) -> list[CheckResult]:
    """Return the required checks, and the check runs that are no job of ours, such as those outside the scope.

    A commit status that is not required may be a Jenkins build, which has a verdict under another name.
    """
    judged = {job.name for job in report.results.all_jobs}
    others = (check for check in status.checks if check.name != CHECK_NAME)
    return [check for check in others if check.required or not (check.is_status or check.name in judged)]


def _describe(report: PullReport, problem: CommitProblem) -> str:
    job = job_link(report, problem.jobs[0])
    what = f"{problem_title(problem)} failed in {job}" if problem.failure and problem.failure.test else f"{job} failed"
    return f"{what} ({LABELS[problem.verdict].lower()})"


def _names(logins: Iterable[str]) -> str:
    return ", ".join(map(inline_code, logins))


def _first(named: Sequence[str]) -> list[str]:
    """Return the first items, and a count of the rest."""
    rest = len(named) - MAX_NAMED
    return [*named[:MAX_NAMED], *([f"… and {rest:,} more."] if rest > 0 else [])]
