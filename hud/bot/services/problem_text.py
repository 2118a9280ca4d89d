"""Problems in Markdown: in full while there is room, then in a line each, then as a count."""

from collections.abc import Sequence

from hud.bot.queries.problems import Problem
from hud.bot.queries.pull_report import PullReport
from hud.bot.services.links import line_address, page_address
from hud.ci.models import Job
from hud.core.analysis.formatting import count_text
from hud.core.analysis.markdown import code_block, escape_text, inline_code, link, shell_block
from hud.core.analysis.verdicts import Verdict

MOST_IN_FULL = 10
MOST_IN_BRIEF = 30
MOST_JOBS = 4
LABELS = {
    Verdict.NEW: "New",
    Verdict.UNKNOWN: "Unknown",
    Verdict.BROKEN_TRUNK: "Broken trunk",
    Verdict.FLAKY: "Flaky",
    Verdict.INFRA: "Infrastructure",
    Verdict.UNSTABLE: "Unstable",
}


def size_of(text: str) -> int:
    return len(text.encode())


def problem_list(report: PullReport, problems: Sequence[Problem], room: int) -> list[str]:
    """Paragraphs of about `room` bytes at most."""
    full: list[str] = []
    brief: list[str] = []
    for problem in problems[: MOST_IN_FULL + MOST_IN_BRIEF]:
        in_full = not brief and len(full) < MOST_IN_FULL and size_of(text := _in_full(report, problem)) < room * 0.7
        text = text if in_full else f"- {_title(problem)}: {LABELS[problem.verdict].lower()}, {_where(report, problem)}"
        room -= size_of(text) + 2
        if room < 0:
            break
        (full if in_full else brief).append(text)
    if left := len(problems) - len(full) - len(brief):
        page = page_address(report.repository, "pull", report.pull.number)
        brief.append(f"- … and {link(f'{left:,} more', page)}")
    return [*full, "\n".join(brief)] if brief else full


def job_link(report: PullReport, job: Job) -> str:
    shard = f" {job.shard}/{job.num_shards}" if job.shard else ""
    return link(inline_code(job.lane.name + shard), page_address(report.repository, "job", job.id))


def _title(problem: Problem) -> str:
    failure = problem.failure
    return inline_code(failure.test if failure and failure.test else problem.jobs[0].lane.name)


def _in_full(report: PullReport, problem: Problem) -> str:
    failure, jobs = problem.failure, problem.jobs
    parts = [f"**{LABELS[problem.verdict]}:** {_title(problem)}"]
    if failure:
        parts.append(code_block(failure.error or failure.text))
    facts = [escape_text(problem.reason)]
    named = ", ".join(job_link(report, job) for job in jobs[:MOST_JOBS])
    more = f" and {len(jobs) - MOST_JOBS:,} more" if len(jobs) > MOST_JOBS else ""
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


def _line_link(report: PullReport, problem: Problem) -> str:
    job, line = problem.jobs[0], problem.failure.line if problem.failure else None
    if not line or job.id not in report.stored_logs:
        return ""
    return link(f"line {line:,} of the log", line_address(report.repository, job.id, line))


def _where(report: PullReport, problem: Problem) -> str:
    return _line_link(report, problem) or link("its job", page_address(report.repository, "job", problem.jobs[0].id))
