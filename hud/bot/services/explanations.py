"""The answer to `explain`: each verdict with what it means and the evidence for it."""

from hud.bot.queries.problems import CommitProblem
from hud.bot.queries.pull_report import PullReport
from hud.bot.services.comment_text import MAX_COMMENT_BYTES, headline
from hud.bot.services.links import absolute_page_url, history_url, incident_url
from hud.bot.services.problem_text import LABELS, commit_link, job_link, utf8_size
from hud.core.analysis.formatting import short_sha
from hud.core.analysis.markdown import escape_text, inline_code, link
from hud.core.analysis.verdicts import Verdict

MAX_PROBLEMS = 20
MAX_CITED = 5
MAX_URL_LENGTH = 1000
NEXT_STEPS = {
    Verdict.NEW: "Blocks the merge until a push fixes it.",
    Verdict.UNKNOWN: "Blocks the merge, since the cause is unknown. Try a re-run or a rebase.",
    Verdict.BROKEN_TRUNK: "Does not block. Rebase once trunk is fixed.",
    Verdict.FLAKY: "Does not block, and a re-run is likely to pass.",
    Verdict.INFRA: "Does not block, but some tests may not have run. Re-run the job to cover them.",
    Verdict.UNSTABLE: "Does not block while the waiver is open.",
}


def explanation_text(report: PullReport) -> str:
    """Write the reply to `explain`, with as many problems as fit in one comment."""
    parts = [f"**{headline(report)}**, as of commit {inline_code(short_sha(report.pull.head_sha))}."]
    room = MAX_COMMENT_BYTES
    for problem in report.problems[:MAX_PROBLEMS]:
        text = _problem_explanation(report, problem)
        room -= utf8_size(text) + 2
        if room < 0:
            break
        parts.append(text)
    page = absolute_page_url(report.repository, "pull", report.pull.number)
    left = len(report.problems) - len(parts) + 1
    if left:
        parts.append(f"{link(f'{left:,} more', page)} are on GPU HUD.")
    elif not report.problems:
        parts.append(f"There is no verdict to explain. {link('All jobs on GPU HUD', page)}.")
    return "\n\n".join(parts)


def _problem_explanation(report: PullReport, problem: CommitProblem) -> str:
    """Write one problem's verdict, with a list of its reason, its evidence and the next step."""
    failure = problem.failure
    subject = f"{inline_code(failure.test or failure.error or failure.text)} in " if failure else ""
    lines = [
        f"**{LABELS[problem.verdict]}:** {subject}{job_link(report, problem.jobs[0])}",
        f"- {escape_text(problem.reason)}",
    ]
    links = _evidence_links(report, problem)
    if links:
        lines.append(f"- Evidence: {', '.join(links)}.")
    lines.append(f"- {NEXT_STEPS[problem.verdict]}")
    return "\n".join(lines)


def _evidence_links(report: PullReport, problem: CommitProblem) -> list[str]:
    """Link to the jobs, commits and incident that the verdict cites, and to the test's history."""
    repository = report.repository
    failure = problem.failure
    stored_verdict = getattr(failure or problem.jobs[0], "judgement", None)
    evidence = stored_verdict.evidence if stored_verdict else {}
    links = [
        link(f"job {number}", absolute_page_url(repository, "job", job_id))
        for number, job_id in enumerate(evidence.get("jobs", [])[:MAX_CITED], 1)
    ]
    links += [commit_link(report, sha) for sha in evidence.get("commits", [])[:MAX_CITED]]
    incident_id = getattr(stored_verdict, "incident_id", None)
    if incident_id:
        links.append(link(f"incident {incident_id}", incident_url(repository, incident_id)))
    if failure and failure.test:
        url = history_url(repository, failure.test)
        if len(url) < MAX_URL_LENGTH:
            links.append(link("the test's history", url))
    return links
