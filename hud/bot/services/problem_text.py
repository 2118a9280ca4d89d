"""Problems in Markdown: in full while there is room, then in a line each, then as a count."""

from collections.abc import Sequence

from hud.bot.queries.problems import CommitProblem
from hud.bot.queries.pull_report import PullReport
from hud.bot.services.links import absolute_page_url, log_line_url
from hud.ci.models import Job
from hud.core.analysis.formatting import count_text
from hud.core.analysis.markdown import code_block, escape_text, inline_code, link, shell_block
from hud.core.analysis.verdicts import Verdict

MAX_IN_FULL = 10
MAX_IN_BRIEF = 30
MAX_JOBS = 4
LABELS = {
    Verdict.NEW: "New",
    Verdict.UNKNOWN: "Unknown",
    Verdict.BROKEN_TRUNK: "Broken trunk",
    Verdict.FLAKY: "Flaky",
    Verdict.INFRA: "Infrastructure",
    Verdict.UNSTABLE: "Unstable",
}


def utf8_size(text: str) -> int:
    return len(text.encode())


def problem_list(report: PullReport, problems: Sequence[CommitProblem], room: int) -> list[str]:
    """Paragraphs of about `room` bytes at most."""
    full: list[str] = []
    brief: list[str] = []
    for problem in problems[: MAX_IN_FULL + MAX_IN_BRIEF]:
        in_full = not brief and len(full) < MAX_IN_FULL and utf8_size(text := _in_full(report, problem)) < room * 0.7
        text = text if in_full else f"- {_title(problem)}: {LABELS[problem.verdict].lower()}, {_where(report, problem)}"
        room -= utf8_size(text) + 2
        if room < 0:
            break
        (full if in_full else brief).append(text)
    left = len(problems) - len(full) - len(brief)
    if left:
        page = absolute_page_url(report.repository, "pull", report.pull.number)
        brief.append(f"- … and {link(f'{left:,} more', page)}")
    return [*full, "\n".join(brief)] if brief else full


def job_link(report: PullReport, job: Job) -> str:
    shard = f" {job.shard}/{job.num_shards}" if job.shard else ""
    return link(inline_code(job.lane.name + shard), absolute_page_url(report.repository, "job", job.id))


def _title(problem: CommitProblem) -> str:
    failure = problem.failure
    return inline_code(failure.test if failure and failure.test else problem.jobs[0].lane.name)


def _in_full(report: PullReport, problem: CommitProblem) -> str:
    failure = problem.failure
    jobs = problem.jobs
    parts = [f"**{LABELS[problem.verdict]}:** {_title(problem)}"]
    if failure:
        parts.append(code_block(failure.error or failure.text))
    facts = [escape_text(problem.reason)]
    named = ", ".join(job_link(report, job) for job in jobs[:MAX_JOBS])
    more = f" and {len(jobs) - MAX_JOBS:,} more" if len(jobs) > MAX_JOBS else ""
    facts.append(f"In {named}{more}{f'; see {line}' if (line := _line_link(report, problem)) else ''}.")
    if not problem.verdict.blocks and (cut := [job for job in jobs if _left_tests_out(job)]):
        missed = [job.judgement.tests_not_run or 0 for job in cut]
        tests = f"about {count_text(sum(missed), 'test')}" if all(missed) else "the later tests"
        facts.append(f"It stopped {count_text(len(cut), 'job')} early, so {tests} did not run.")
    parts.append("\n".join(f"- {fact}" for fact in facts))
    if failure and (command := shell_block(failure.reproduce)):
        parts += ["To reproduce it:", command]
    return "\n\n".join(parts)


def _left_tests_out(job: Job) -> bool:
    return job.stopped_early and job.judgement.tests_not_run != 0


def _line_link(report: PullReport, problem: CommitProblem) -> str:
    job = problem.jobs[0]
    line = problem.failure.line if problem.failure else None
    if not line or job.id not in report.stored_logs:
        return ""
    return link(f"line {line:,} of the log", log_line_url(report.repository, job.id, line))


def _where(report: PullReport, problem: CommitProblem) -> str:
    return _line_link(report, problem) or link(
        "its job", absolute_page_url(report.repository, "job", problem.jobs[0].id)
    )
