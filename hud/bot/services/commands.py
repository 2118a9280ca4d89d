"""Obeys the commands that people give in comments."""

from difflib import get_close_matches

from hud.bot.models import BotCommand, BotSettings
from hud.bot.queries.pull_report import PullReport, pull_report
from hud.bot.services.explanations import explanation_text
from hud.bot.services.problem_text import job_link
from hud.bot.services.publishing import REFUSED_STATUSES, request_comment
from hud.bot.services.reruns import excused_jobs, request_reruns
from hud.bot.services.scheduling import settings_if_enabled
from hud.bot.services.threads import find_bot_comment, writer_for
from hud.ci.models import PullRequest
from hud.core.analysis.formatting import count_text
from hud.core.analysis.markdown import inline_code
from hud.core.models import Repository, Work
from hud.core.services import queue
from hud.core.services.notices import record_notices
from hud.github.services.client import github_for
from hud.sync.services.pulls import store_pull
from hud.sync.services.runs import job_list_work, store_runs
from ingest.parsers.bot_commands import MARKER_START
from ingest.sources.errors import MissingError, SourceError

COMMANDS = {
    "drci": "Refresh the comment and the check now.",
    "rerun": "Re-run the jobs excused as flaky or infrastructure. It needs write permission.",
    "explain": "Give the evidence behind each verdict.",
    "help": "List these commands.",
}
MAX_JOBS_NAMED = 20
MAX_RUNS_READ = 30


def answer_command(work: Work) -> None:
    repository = work.repository
    settings = settings_if_enabled(work.repository)
    stored = BotCommand.objects.filter(repository=repository, comment_id=int(work.key), answered=False)
    command = stored.first()
    if not command:
        return
    if settings:
        marker = f"{MARKER_START} reply to {command.comment_id} -->"
        may_be_sent = bool(command.reply)
        if not may_be_sent and (reply := _run_command(repository, settings, command)):
            command.reply = f"{marker}\n{reply}\n"
            stored.update(reply=command.reply)
        if command.reply and not (
            may_be_sent and find_bot_comment(repository, command.pull, marker, command.created_at)
        ):
            _send(repository, command)
    stored.update(answered=True)


def _send(repository: Repository, command: BotCommand) -> None:
    try:
        writer_for(repository).add_comment(command.pull, command.reply)
    except SourceError as error:
        if error.status not in REFUSED_STATUSES:
            raise
        record_notices(repository, [f"A command on #{command.pull} could not be answered: {error}"])


def _run_command(repository: Repository, settings: BotSettings, command: BotCommand) -> str:
    """Returns the reply. A refresh has none but the comment itself."""
    if command.word == "help" or command.word not in COMMANDS:
        return _usage(settings, command.word)
    if command.word == "rerun" and not writer_for(repository).may_write(command.author):
        return (
            f"Nothing was re-run: that needs write permission here, which {inline_code(command.author)} does not have."
        )
    try:
        store_pull(repository, github_for(repository).pull(command.pull))
    except MissingError:
        return ""
    report = pull_report(repository, PullRequest.objects.get(repository=repository, number=command.pull), settings)
    if command.word == "explain":
        return explanation_text(report)
    if command.word == "rerun":
        return _rerun(report, command.author)
    _refresh(report)
    return ""


def _usage(settings: BotSettings, word: str) -> str:
    usage = "\n".join(f"- {inline_code(f'@{settings.handle} {name}')}: {effect}" for name, effect in COMMANDS.items())
    if word == "help":
        return f"Start a line with one of these:\n\n{usage}"
    (nearest,) = get_close_matches(word, COMMANDS, n=1, cutoff=0)
    return f"{inline_code(word)} is not a command. The nearest is {inline_code(nearest)}.\n\n{usage}"


def _rerun(report: PullReport, actor: str) -> str:
    if report.pull.state != "open":
        return "Nothing was re-run: this pull request is closed."
    jobs = excused_jobs(report.results.jobs)
    if not jobs:
        return "Nothing was re-run: no failed job of the head commit is excused as flaky or infrastructure."
    request_reruns(report.repository, jobs, actor)
    lines = [f"- {job_link(report, job)}" for job in jobs[:MAX_JOBS_NAMED]]
    lines += [f"- … and {len(jobs) - MAX_JOBS_NAMED:,} more"] * (len(jobs) > MAX_JOBS_NAMED)
    later = "\n\nGitHub re-runs a job only once its workflow has ended." * any(not job.run.finished for job in jobs)
    return f"Asking GitHub to re-run {count_text(len(jobs), 'job')}:\n\n" + "\n".join(lines) + later


def _refresh(report: PullReport) -> None:
    """A re-run does not rise in GitHub's list of runs, so the head's own are read again."""
    repository = report.repository
    github = github_for(report.repository)
    for run in report.results.newest_runs[:MAX_RUNS_READ]:
        try:
            store_runs(repository, [github.run(run.id)])
        except MissingError:
            continue
        if not run.finished:
            queue.requeue([job_list_work(repository, run, in_focus=True)])
    request_comment(repository, report.pull.number)
