"""The comment on a pull request, in Markdown."""

from collections import Counter
from collections.abc import Iterable, Sequence

from hud.bot.models import BotSettings
from hud.bot.queries.pull_report import PullReport
from hud.bot.services.links import absolute_page_url, incident_url
from hud.bot.services.problem_text import LABELS, job_link, problem_list, utf8_size
from hud.ci.models import Job, Run
from hud.core.analysis.formatting import count_text, short_sha
from hud.core.analysis.grouping import group_by
from hud.core.analysis.markdown import details_block, escape_text, inline_code, link
from hud.triage.queries.commits import CommitState
from ingest.parsers.bot_commands import MARKER_START

MARKER = f"{MARKER_START} comment -->"
MAX_COMMENT_BYTES = 60_000
"""In bytes. GitHub refuses a comment of more than 65,536 characters."""
BLOCKING_SHARE = 0.7
MAX_NAMES_BYTES = 2000
ICONS = {CommitState.BLOCKED: "❌", CommitState.PENDING: "⏳", CommitState.PASSING: "✅"}


def headline(report: PullReport) -> str:
    """Plain text of our own, which the check shares."""
    blocking = len(report.blocking) + len(report.runs_failed_at_startup)
    unrelated = len(report.unrelated)
    are_unrelated = f"{'is' if unrelated == 1 else 'are'} unrelated"
    if blocking:
        text = f"{count_text(blocking, 'failure')} need{'s' * (blocking == 1)} your attention"
        text += f"; {unrelated:,} {are_unrelated}" if unrelated else ""
        return f"{text}; more results are pending" if _is_running(report) else text
    if report.state == CommitState.PENDING:
        so_far = f"; {count_text(unrelated, 'failure')} so far {are_unrelated}" if unrelated else ""
        return _awaited(report) + so_far
    if unrelated:
        return f"Nothing needs your attention; {count_text(unrelated, 'failure')} {are_unrelated}"
    return "No required workflow applies to these files" if report.nothing_ran else "No failures"


def _is_running(report: PullReport) -> bool:
    return bool(report.pending_jobs or report.pending_runs or report.unjudged)


def _awaited(report: PullReport) -> str:
    if report.unjudged:
        return f"{count_text(len(report.unjudged), 'failed job')} still to be examined"
    if report.unapproved_runs:
        return "Waiting for a maintainer's approval"
    if _is_running(report):
        return "Results are pending"
    return "Some results are missing" if report.results.runs else "No workflow has started"


def comment_text(report: PullReport, settings: BotSettings) -> str:
    top = [f"{MARKER}\n### {ICONS[report.state]} {headline(report)}", _commits(report), *_outages(report)]
    top += (
        [f"**Failed to start:** {_runs(report, report.runs_failed_at_startup)}"]
        if report.runs_failed_at_startup
        else []
    )
    gaps = _gaps(report)
    footer = _footer(report, settings)
    room = MAX_COMMENT_BYTES - utf8_size("\n\n".join([*top, *gaps, footer]))
    blocking = problem_list(report, report.blocking, int(room * BLOCKING_SHARE) if report.unrelated else room)
    unrelated = _unrelated(report, room - utf8_size("\n\n".join(blocking)))
    return "\n\n".join([*top, *blocking, *gaps, *unrelated, "---", footer]) + "\n"


def _commits(report: PullReport) -> str:
    def commit(sha: str) -> str:
        return link(inline_code(short_sha(sha)), absolute_page_url(report.repository, "commit", sha))

    head = report.head
    results = report.results
    if head is None:
        base = "whose merge base is not read yet"
    elif head.merge_base_sha:
        base = f"with merge base {commit(head.merge_base_sha)} on {inline_code(head.target_branch)}"
    else:
        base = f"which shares no history with {inline_code(head.target_branch)}"
    # A commit has a page only once a run has tested it.
    sha = commit(report.pull.head_sha) if results.runs else inline_code(short_sha(report.pull.head_sha))
    text = f"As of commit {sha}, {base}."
    if _is_running(report) or report.nothing_ran:
        return text
    ran = len(results.jobs) - results.counts["skipped"]
    return f"{text} {results.counts['passed']:,} of {count_text(ran, 'job')} passed."


def _outages(report: PullReport) -> list[str]:
    if report.state == CommitState.PASSING and not report.unrelated:
        return []
    return [
        f"> ⚠️ {link('Open outage', incident_url(report.repository, outage.pk))}: {inline_code(outage.title)}"
        for outage in report.outages
    ]


def _gaps(report: PullReport) -> list[str]:
    """Everything that has given no result."""
    shards = (
        inline_code(f"{group.lane.name} {shard}/{max(job.num_shards or 0 for job in group.jobs)}")
        for group in report.results.lanes
        for shard in group.missing_shards
    )
    gaps = {
        "Failed, still to be examined": _names(job_link(report, job) for job in report.unjudged),
        "Awaiting approval": _runs(report, report.unapproved_runs),
        "Pending": _names([*_lanes(report.pending_jobs), *_run_links(report, report.pending_runs)]),
        "Cancelled or never finished": _names(
            [*(job_link(report, job) for job in report.resultless_jobs), *_run_links(report, report.resultless_runs)]
        ),
        "Missing shards": _names(shards),
        "Required, but not reported": _names(map(inline_code, report.required.silent)),
        "Left out by a path filter": _names(map(inline_code, report.required.left_out)),
    }
    return [f"**{title}:** {names}" for title, names in gaps.items() if names]


def _lanes(jobs: Sequence[Job]) -> list[str]:
    """Without counts, which would cost an edit for every shard."""
    return [inline_code(name) for name in group_by(jobs, lambda job: job.lane.name)]


def _run_links(report: PullReport, runs: Sequence[Run]) -> list[str]:
    ordered = sorted(runs, key=lambda run: (run.workflow, run.id))
    return [link(inline_code(run.workflow), absolute_page_url(report.repository, "run", run.id)) for run in ordered]


def _runs(report: PullReport, runs: Sequence[Run]) -> str:
    return _names(_run_links(report, runs))


def _names(names: Iterable[str]) -> str:
    every = list(names)
    room = MAX_NAMES_BYTES
    for count, name in enumerate(every):
        room -= utf8_size(name) + 2
        if room < 0 and count:
            return f"{', '.join(every[:count])} and {len(every) - count:,} more"
    return ", ".join(every)


def _unrelated(report: PullReport, room: int) -> list[str]:
    problems = report.unrelated
    if not problems:
        return []
    counts = Counter(LABELS[problem.verdict].lower() for problem in problems)
    summary = f"{count_text(len(problems), 'unrelated failure')}: {', '.join(f'{n:,} {k}' for k, n in counts.items())}"
    # The one thing in the fold that the author can act on is said outside it too.
    fixed = [problem for problem in problems if problem.fixed_in]
    advice = []
    if fixed and report.head:
        fixes = list(dict.fromkeys(str(problem.fixed_in) for problem in fixed))
        commits = _names(
            link(inline_code(short_sha(sha)), absolute_page_url(report.repository, "commit", sha)) for sha in fixes
        )
        subject = f"{count_text(len(fixed), 'unrelated failure')} {'is' if len(fixed) == 1 else 'are'}"
        advice = [f"{subject} fixed on {escape_text(report.head.target_branch)} in {commits}, so rebase."]
    return [*advice, details_block(summary, problem_list(report, problems, room - utf8_size("".join(advice))))]


def _footer(report: PullReport, settings: BotSettings) -> str:
    repository = report.repository
    parts = [f"{link('All jobs on GPU HUD', absolute_page_url(repository, 'pull', report.pull.number))}."]
    scope = repository.scope.describe()
    if scope:
        parts.append(f"This covers only {inline_code(scope, 600)}.")
    if settings.is_on:
        parts.append(f"It is edited as results arrive; comment {inline_code(f'@{settings.handle} help')} for commands.")
    if repository.simulated:
        parts.append("The data is simulated.")
    return " ".join(parts)
