"""Obeys the commands that people give in comments.

To add one, write a function that takes a `CommandContext` and returns the reply, and list it in `REGISTRY`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from difflib import get_close_matches
from typing import NamedTuple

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

MAX_JOBS_NAMED = 20
MAX_RUNS_READ = 30


@dataclass(frozen=True)
class CommandContext:
    """Where a command was given, and by whom."""

    repository: Repository
    settings: BotSettings
    pull_number: int
    author: str
    comment_id: int | None = None

    def is_cancelled(self) -> bool:
        """Return whether the command has been cancelled since it began. Ask before queueing a write."""
        cancelled = BotCommand.objects.filter(repository=self.repository, cancelled=True)
        return cancelled.filter(comment_id=self.comment_id).exists()

    def fetch_report(self) -> PullReport:
        """Read the pull request from GitHub again, and return the report on its head commit."""
        try:
            store_pull(self.repository, github_for(self.repository).pull(self.pull_number))
        except MissingError as error:
            raise PullGoneError from error
        pull = PullRequest.objects.get(repository=self.repository, number=self.pull_number)
        return pull_report(self.repository, pull, self.settings)


class PullGoneError(Exception):
    """GitHub no longer has the pull request, so the command gets no reply."""


class CommandSpec(NamedTuple):
    """A command's function, and its line in the reply to `help`."""

    run: Callable[[CommandContext], str]
    """Returns the reply in Markdown, or an empty string for none."""
    description: str


def _refresh(context: CommandContext) -> str:
    """Read the head commit's runs again, and queue the comment, which takes the place of a reply.

    A re-run does not rise in GitHub's list of runs, so polling may have missed it.
    """
    report = context.fetch_report()
    repository = context.repository
    github = github_for(repository)
    for run in report.results.newest_runs[:MAX_RUNS_READ]:
        try:
            store_runs(repository, [github.run(run.id)])
        except MissingError:
            continue
        if not run.finished:
            queue.requeue([job_list_work(repository, run, in_focus=True)])
    if not context.is_cancelled():
        request_comment(repository, context.pull_number)
    return ""


def _rerun(context: CommandContext) -> str:
    """Queue re-runs of the excused jobs, if the author has write permission, and list them."""
    author = context.author
    if not writer_for(context.repository).may_write(author):
        return f"Nothing was re-run: that needs write permission here, which {inline_code(author)} does not have."
    report = context.fetch_report()
    if report.pull.state != "open":
        return "Nothing was re-run: this pull request is closed."
    jobs = excused_jobs(report.results.jobs)
    if not jobs:
        return "Nothing was re-run: no failed job of the head commit is excused as flaky or infrastructure."
    if context.is_cancelled():
        return ""
    request_reruns(context.repository, jobs, author)

    lines = [f"Asking GitHub to re-run {count_text(len(jobs), 'job')}:", ""]
    lines += [f"- {job_link(report, job)}" for job in jobs[:MAX_JOBS_NAMED]]
    if len(jobs) > MAX_JOBS_NAMED:
        lines.append(f"- … and {len(jobs) - MAX_JOBS_NAMED:,} more")
    if any(not job.run.finished for job in jobs):
        lines += ["", "GitHub re-runs a job only once its workflow has ended."]
    return "\n".join(lines)


def _explain(context: CommandContext) -> str:
    """Reply with the evidence for each verdict."""
    return explanation_text(context.fetch_report())


def _help(context: CommandContext) -> str:
    """Reply with the list of commands."""
    return f"Start a line with one of these:\n\n{_command_list(context.settings.handle)}"


REGISTRY = {
    "drci": CommandSpec(_refresh, "Refresh the comment and the check now."),
    "rerun": CommandSpec(_rerun, "Re-run the jobs excused as flaky or infrastructure. It needs write permission."),
    "explain": CommandSpec(_explain, "Give the evidence behind each verdict."),
    "help": CommandSpec(_help, "List these commands."),
}
"""Every command, by the lower-case word that follows the bot's handle."""
COMMANDS = {word: spec.description for word, spec in REGISTRY.items()}
"""The descriptions alone, for other programs."""


def answer_command(work: Work) -> None:
    """Run a stored command and post its reply, both only once. While the bot is not on, the command is cancelled."""
    repository = work.repository
    settings = settings_if_enabled(repository)
    unanswered = BotCommand.objects.filter(repository=repository, comment_id=int(work.key), answered=False)
    command = unanswered.first()
    if not command:
        return
    if not settings:
        unanswered.update(answered=True, cancelled=True)
        return
    marker = f"{MARKER_START} reply to {command.comment_id} -->"
    if command.reply:
        # An earlier try ran the command, and its reply may have reached GitHub.
        if not find_bot_comment(repository, command.pull, marker, command.created_at):
            _post_reply(repository, command)
    else:
        context = CommandContext(repository, settings, command.pull, command.author, command.comment_id)
        reply = _run_command(command.word, context)
        command.reply = f"{marker}\n{reply}\n"
        # It may have been cancelled while it ran.
        if reply and unanswered.update(reply=command.reply):
            _post_reply(repository, command)
    unanswered.update(answered=True)


def _post_reply(repository: Repository, command: BotCommand) -> None:
    """Post the stored reply. If GitHub refuses it, record a notice for the status page."""
    try:
        writer_for(repository).add_comment(command.pull, command.reply)
    except SourceError as error:
        if error.status not in REFUSED_STATUSES:
            raise
        record_notices(repository, [f"A command on #{command.pull} could not be answered: {error}"])


def _run_command(word: str, context: CommandContext) -> str:
    """Run the command and return its reply. An unknown word is answered with the nearest command."""
    if word not in REGISTRY:
        (nearest,) = get_close_matches(word, REGISTRY, n=1, cutoff=0)
        usage = _command_list(context.settings.handle)
        return f"{inline_code(word)} is not a command. The nearest is {inline_code(nearest)}.\n\n{usage}"
    try:
        return REGISTRY[word].run(context)
    except PullGoneError:
        return ""


def _command_list(handle: str) -> str:
    """List the commands in Markdown, each with its description."""
    return "\n".join(f"- {inline_code(f'@{handle} {word}')}: {spec.description}" for word, spec in REGISTRY.items())
