"""The answer to `explain`: each verdict with what it means and the evidence for it."""

from hud.bot.queries.problems import CommitProblem
from hud.bot.queries.pull_report import PullReport
from hud.bot.services.comment_text import MAX_COMMENT_BYTES, headline
from hud.bot.services.links import absolute_page_url, history_url, incident_url
from hud.bot.services.problem_text import LABELS, job_link, utf8_size
from hud.core.analysis.formatting import short_sha
from hud.core.analysis.markdown import escape_text, inline_code, link
from hud.core.analysis.verdicts import Verdict

MAX_PROBLEMS = 20
MAX_CITED = 5
NEXT_STEPS = {
    Verdict.NEW: "It blocks the merge until a push fixes it.",
    Verdict.UNKNOWN: "It blocks the merge, since missing evidence excuses nothing. A re-run or a rebase may tell.",
    Verdict.BROKEN_TRUNK: "It does not block. A rebase onto the fix removes it.",
    Verdict.FLAKY: "It does not block, and a re-run is likely to pass.",
    Verdict.INFRA: "It does not block, but the job may have tested little. A re-run shows the rest.",
    Verdict.UNSTABLE: "It does not block while the waiver is open.",
}


def explanation_text(report: PullReport) -> str:
    parts = [f"**{headline(report)}**, as of commit {inline_code(short_sha(report.pull.head_sha))}."]
    room = MAX_COMMENT_BYTES
    for problem in report.problems[:MAX_PROBLEMS]:
        text = _explained(report, problem)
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


def _explained(report: PullReport, problem: CommitProblem) -> str:
    repository = report.repository
    failure = problem.failure
    job = problem.jobs[0]
    judgement = getattr(failure or job, "judgement", None)
    evidence = judgement.evidence if judgement else {}
    jobs, commits = (evidence.get(name, [])[:MAX_CITED] for name in ("jobs", "commits"))
    cited = [link(f"job {n}", absolute_page_url(repository, "job", key)) for n, key in enumerate(jobs, 1)]
    cited += [link(inline_code(short_sha(sha)), absolute_page_url(repository, "commit", sha)) for sha in commits]
    incident = getattr(judgement, "incident_id", None)
    if incident:
        cited.append(link(f"incident {incident}", incident_url(repository, incident)))
    if failure and failure.test and len(address := history_url(repository, failure.test)) < 1000:
        cited.append(link("the test's history", address))
    subject = f"{inline_code(failure.test or failure.error or failure.text)} in " if failure else ""
    facts = [
        escape_text(problem.reason),
        *([f"Evidence: {', '.join(cited)}."] if cited else []),
        NEXT_STEPS[problem.verdict],
    ]
    return "\n".join([f"**{LABELS[problem.verdict]}:** {subject}{job_link(report, job)}", *(f"- {f}" for f in facts)])
