"""Problems in Markdown: in full while there is room, then in a line each, then as a count."""

from collections.abc import Sequence

from hud.bot.queries.problems import CommitProblem
from hud.bot.queries.pull_report import PullReport
from hud.bot.services.links import absolute_page_url, log_line_url
from hud.ci.models import Job
from hud.core.analysis.formatting import count_text, short_sha
from hud.core.analysis.markdown import code_block, escape_text, inline_code, link, shell_block
from hud.core.analysis.verdicts import Verdict
from hud.triage.queries.commits import left_tests_out, tests_not_run_text

MAX_IN_FULL = 10
MAX_IN_BRIEF = 30
MAX_JOBS = 4
MAX_SHARE_OF_ROOM = 0.7
"""A problem that would take more of the remaining room is written in brief."""
LABELS = {
    Verdict.NEW: "New",
    Verdict.UNKNOWN: "Unknown",
    Verdict.BROKEN_TRUNK: "Broken trunk",
    Verdict.FLAKY: "Flaky",
    Verdict.INFRA: "Infrastructure",
    Verdict.UNSTABLE: "Waived",
}


def utf8_size(text: str) -> int:
    """Return the size of the text in bytes, as UTF-8."""
    return len(text.encode())


def problem_list(report: PullReport, problems: Sequence[CommitProblem], room: int) -> list[str]:
    """Write the problems as paragraphs of about `room` bytes in all: the first in full, the rest in brief."""
    full: list[str] = []
    brief: list[str] = []
    for problem in problems[: MAX_IN_FULL + MAX_IN_BRIEF]:
        text = _in_full(report, problem) if not brief and len(full) < MAX_IN_FULL else ""
        fits_in_full = bool(text) and utf8_size(text) < room * MAX_SHARE_OF_ROOM
        if not fits_in_full:
            text = _in_brief(report, problem)
        room -= utf8_size(text) + 2
        if room < 0:
            break
        if fits_in_full:
            full.append(text)
        else:
            brief.append(text)
    left = len(problems) - len(full) - len(brief)
    if left:
        page = absolute_page_url(report.repository, "pull", report.pull.number)
        brief.append(f"- … and {link(f'{left:,} more', page)}")
    return [*full, "\n".join(brief)] if brief else full


def job_link(report: PullReport, job: Job) -> str:
    """Link to a job's page, under the name of its lane and shard."""
    shard = f" {job.shard}/{job.num_shards}" if job.shard else ""
    return link(inline_code(job.lane.name + shard), absolute_page_url(report.repository, "job", job.id))


def commit_link(report: PullReport, sha: str) -> str:
    """Link to a commit's page, under its short SHA."""
    return link(inline_code(short_sha(sha)), absolute_page_url(report.repository, "commit", sha))


def problem_title(problem: CommitProblem) -> str:
    """Name a problem by its test, or else by its lane."""
    failure = problem.failure
    return inline_code(failure.test if failure and failure.test else problem.jobs[0].lane.name)


def _in_full(report: PullReport, problem: CommitProblem) -> str:
    """Write a problem with its error, the reason for its verdict, its jobs and the command that reproduces it."""
    failure = problem.failure
    jobs = problem.jobs
    parts = [f"**{LABELS[problem.verdict]}:** {problem_title(problem)}"]
    if failure:
        parts.append(code_block(failure.error or failure.text))
    facts = [escape_text(problem.reason)]
    named = ", ".join(job_link(report, job) for job in jobs[:MAX_JOBS])
    more = f" and {len(jobs) - MAX_JOBS:,} more" if len(jobs) > MAX_JOBS else ""
    line_link = _line_link(report, problem)
    see_log = f"; see {line_link}" if line_link else ""
    facts.append(f"In {named}{more}{see_log}.")
    stopped = [] if problem.verdict.blocks else [job for job in jobs if left_tests_out(job)]
    if stopped:
        tests = tests_not_run_text(stopped)
        facts.append(f"{count_text(len(stopped), 'job')} stopped early, so {tests} did not run.")
    parts.append("\n".join(f"- {fact}" for fact in facts))
    command = shell_block(failure.reproduce) if failure else ""
    if command:
        parts += ["To reproduce:", command]
    return "\n\n".join(parts)


def _line_link(report: PullReport, problem: CommitProblem) -> str:
    """Link to the failure's line in the first job's log, or return "" if that is not stored."""
    job = problem.jobs[0]
    line = problem.failure.line if problem.failure else None
    if not line or job.id not in report.stored_logs:
        return ""
    return link(f"line {line:,} of the log", log_line_url(report.repository, job.id, line))


def _in_brief(report: PullReport, problem: CommitProblem) -> str:
    """Write a problem as one list item, with a link to its line in the log or else to its job."""
    job_url = absolute_page_url(report.repository, "job", problem.jobs[0].id)
    where = _line_link(report, problem) or link("its job", job_url)
    return f"- {problem_title(problem)}: {LABELS[problem.verdict].lower()}, {where}"
