"""The comment on a pull request, in Markdown."""

from collections import Counter
from collections.abc import Iterable, Sequence

from hud.bot.models import BotSettings
from hud.bot.queries.problems import CommitProblem
from hud.bot.queries.pull_report import PullReport
from hud.bot.services.links import absolute_page_url, incident_url
from hud.bot.services.problem_text import LABELS, commit_link, job_link, problem_list, utf8_size
from hud.bot.services.skips_text import skips_clause, skips_paragraphs
from hud.bot.services.untested_text import untested_paragraphs
from hud.ci.models import Job, Run
from hud.core.analysis.formatting import count_text, short_sha
from hud.core.analysis.grouping import group_by
from hud.core.analysis.headlines import WARNING
from hud.core.analysis.markdown import details_block, escape_text, inline_code, link
from hud.core.analysis.verdicts import Verdict
from hud.triage.queries.commits import CommitState
from ingest.parsers.bot_commands import MARKER_START

MARKER = f"{MARKER_START} comment -->"
MAX_COMMENT_BYTES = 60_000
"""GitHub refuses a comment of more than 65,536 characters."""
BLOCKING_SHARE = 0.7
MAX_NAMES_BYTES = 2000
ICONS = {CommitState.BLOCKED: "❌", CommitState.PENDING: "⏳", CommitState.PASSING: "✅"}


def icon(report: PullReport) -> str:
    """Return the emoji that opens the comment."""
    return "⚠️" if report.mark == WARNING else ICONS[report.state]


def headline(report: PullReport) -> str:
    """Summarize the report in one line, for the comment and the check. It contains no untrusted text."""
    results = report.results
    clauses = [_failures_text(report)]
    if results.tests_not_run_text and not report.unjudged:
        clauses.append(f"{results.tests_not_run_text} did not run")
    if results.ignored_test_failures:
        clauses.append(f"{count_text(results.ignored_test_failures, 'test')} failed without failing a job")
    if report.lacks_gpu_tests:
        clauses.append("no GPU test ran")
    return "; ".join(filter(None, [*clauses, skips_clause(report)]))


def _failures_text(report: PullReport) -> str:
    """Count the failures that block and those that do not, or say why there is no answer yet."""
    blocking = len(report.blocking) + len(report.runs_failed_at_startup)
    excused = _excused_groups(report)
    if blocking:
        clauses = [f"{count_text(blocking, 'failure')} {'needs' if blocking == 1 else 'need'} your attention"]
        clauses += [f"{len(problems):,} {_are(problems)} {word}" for word, problems in excused.items()]
        if _is_running(report):
            clauses.append("more results are pending")
        return "; ".join(clauses)
    if report.state == CommitState.PENDING:
        return "; ".join([_pending_reason(report), *_excused_clauses(excused, " so far")])
    if excused:
        return "; ".join(["Nothing blocks", *_excused_clauses(excused)])
    if report.results.ignored_test_failures:
        return "Nothing blocks"
    return "No required workflow applies to these files" if report.nothing_ran else "No failures"


def _excused_groups(report: PullReport) -> dict[str, list[CommitProblem]]:
    """Group the excused failures as `unrelated` or `waived`. A waiver is no evidence that a change is innocent."""
    return group_by(report.unrelated, lambda problem: "waived" if problem.verdict == Verdict.UNSTABLE else "unrelated")


def _excused_clauses(excused: dict[str, list[CommitProblem]], when: str = "") -> list[str]:
    return [
        f"{count_text(len(problems), 'failure')}{when} {_are(problems)} {word}" for word, problems in excused.items()
    ]


def _are(problems: Sequence[CommitProblem]) -> str:
    return "is" if len(problems) == 1 else "are"


def _is_running(report: PullReport) -> bool:
    """Return whether more jobs or verdicts are on their way."""
    return bool(report.pending_jobs or report.pending_runs or report.unjudged)


def _pending_reason(report: PullReport) -> str:
    if report.unjudged:
        return f"{count_text(len(report.unjudged), 'failed job')} not analyzed yet"
    if report.unapproved_runs:
        return "Waiting for a maintainer's approval"
    if _is_running(report):
        return "Results are pending"
    return "Some results are missing" if report.results.runs else "No workflow has started"


def comment_text(report: PullReport, settings: BotSettings) -> str:
    """Write the whole comment, shortening the lists of failures to fit GitHub's limit."""
    top = [f"{MARKER}\n### {icon(report)} {headline(report)}", _commit_sentence(report)]
    top += _outage_warnings(report)
    if report.waiting_merge:
        cancel = inline_code(f"@{settings.handle} cancel")
        top.append(
            f"**Merge requested** by {inline_code(report.waiting_merge.author)}. A push or {cancel} cancels the merge."
        )
    if report.runs_failed_at_startup:
        top.append(f"**Failed to start:** {_run_list(report, report.runs_failed_at_startup)}")
    gaps = [*skips_paragraphs(report), *_missing_results(report), *untested_paragraphs(report)]
    footer = _footer(report, settings)
    room = MAX_COMMENT_BYTES - utf8_size("\n\n".join([*top, *gaps, footer]))
    blocking = problem_list(report, report.blocking, int(room * BLOCKING_SHARE) if report.unrelated else room)
    unrelated = _unrelated_section(report, room - utf8_size("\n\n".join(blocking)))
    return "\n\n".join([*top, *blocking, *gaps, *unrelated, "---", footer]) + "\n"


def _commit_sentence(report: PullReport) -> str:
    """Name the head commit and its merge base, and count the jobs that passed once all have ended."""
    head = report.head
    results = report.results
    if head is None:
        base = "with the merge base not known yet"
    elif head.merge_base_sha:
        base = f"with merge base {commit_link(report, head.merge_base_sha)} on {inline_code(head.target_branch)}"
    else:
        base = f"which shares no history with {inline_code(head.target_branch)}"
    # A commit has a page only once a run has tested it.
    sha = commit_link(report, report.pull.head_sha) if results.runs else inline_code(short_sha(report.pull.head_sha))
    text = f"As of commit {sha}, {base}."
    if _is_running(report) or report.nothing_ran:
        return text
    ran = len(results.jobs) - results.counts["skipped"]
    return f"{text} {results.counts['passed']:,} of {count_text(ran, 'job')} passed."


def _outage_warnings(report: PullReport) -> list[str]:
    """Return a paragraph for each open outage, unless every job passed."""
    if report.state == CommitState.PASSING and not report.unrelated:
        return []
    return [
        f"> ⚠️ {link('Open outage', incident_url(report.repository, outage.pk))}: {inline_code(outage.title)}"
        for outage in report.outages
    ]


def _missing_results(report: PullReport) -> list[str]:
    """Return a paragraph for each kind of job, run, shard or lane that has given no result."""
    shards = (
        inline_code(f"{group.lane.name} {shard}/{max(job.num_shards or 0 for job in group.jobs)}")
        for group in report.results.lanes
        for shard in group.missing_shards
    )
    gaps = {
        "Failed, not analyzed yet": _join_names(job_link(report, job) for job in report.unjudged),
        "Awaiting approval": _run_list(report, report.unapproved_runs),
        "Pending": _join_names([*_lane_names(report.pending_jobs), *_run_links(report, report.pending_runs)]),
        "Cancelled or never finished": _join_names(
            [*(job_link(report, job) for job in report.resultless_jobs), *_run_links(report, report.resultless_runs)]
        ),
        "Missing shards": _join_names(shards),
        "Required, but not reported": _join_names(map(inline_code, report.required.silent)),
        "Left out by a path filter": _join_names(map(inline_code, report.required.left_out)),
    }
    return [f"**{title}:** {names}" for title, names in gaps.items() if names]


def _lane_names(jobs: Sequence[Job]) -> list[str]:
    """Name the jobs' lanes. Counts are left out, since they would cost an edit for every shard."""
    return [inline_code(name) for name in group_by(jobs, lambda job: job.lane.name)]


def _run_links(report: PullReport, runs: Sequence[Run]) -> list[str]:
    ordered = sorted(runs, key=lambda run: (run.workflow, run.id))
    return [link(inline_code(run.workflow), absolute_page_url(report.repository, "run", run.id)) for run in ordered]


def _run_list(report: PullReport, runs: Sequence[Run]) -> str:
    return _join_names(_run_links(report, runs))


def _join_names(names: Iterable[str]) -> str:
    """Join names with commas. Those beyond `MAX_NAMES_BYTES` are only counted."""
    all_names = list(names)
    room = MAX_NAMES_BYTES
    for count, name in enumerate(all_names):
        room -= utf8_size(name) + 2
        if room < 0 and count:
            return f"{', '.join(all_names[:count])} and {len(all_names) - count:,} more"
    return ", ".join(all_names)


def _unrelated_section(report: PullReport, room: int) -> list[str]:
    """Return the paragraphs on excused failures, in about `room` bytes: any advice to rebase, then folded lists."""
    # The one thing in a fold that the author can act on is said outside it too.
    advice = _rebase_advice(report)
    paragraphs = [advice] if advice else []
    groups = _excused_groups(report)
    for word, problems in groups.items():
        summary = count_text(len(problems), f"{word} failure")
        if word == "unrelated":
            counts = Counter(LABELS[problem.verdict].lower() for problem in problems)
            summary += ": " + ", ".join(f"{count:,} {label}" for label, count in counts.items())
        listed = problem_list(report, problems, (room - utf8_size(advice)) // len(groups))
        paragraphs.append(details_block(summary, listed))
    return paragraphs


def _rebase_advice(report: PullReport) -> str:
    """Name the trunk commits that fix unrelated failures, if there are any."""
    fixes = [problem.fixed_in for problem in report.unrelated if problem.fixed_in]
    if not fixes or not report.head:
        return ""
    commits = _join_names(commit_link(report, sha) for sha in dict.fromkeys(fixes))
    subject = f"{count_text(len(fixes), 'unrelated failure')} {'is' if len(fixes) == 1 else 'are'}"
    return f"{subject} fixed on {escape_text(report.head.target_branch)} in {commits}, so rebase."


def _footer(report: PullReport, settings: BotSettings) -> str:
    """Link to the pull request's page, and mention the scope and the `help` command."""
    repository = report.repository
    parts = [f"{link('All jobs on GPU HUD', absolute_page_url(repository, 'pull', report.pull.number))}."]
    scope = repository.scope.describe()
    if scope:
        parts.append(f"This covers only {inline_code(scope, 600)}.")
    if settings.is_on:
        parts.append(f"Updated as results arrive. Comment {inline_code(f'@{settings.handle} help')} for commands.")
    if repository.simulated:
        parts.append("The data is simulated.")
    return " ".join(parts)
