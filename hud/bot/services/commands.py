"""The table of commands, and running one and posting its reply.

To add one, write a function that takes a `CommandContext` and returns the reply, and list it in `REGISTRY`.
"""

import secrets
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from difflib import get_close_matches
from typing import NamedTuple

from django.db import transaction
from django.utils import timezone

from hud.bot.analysis import Arguments, other_bot_command, parse_arguments
from hud.bot.models import BotCommand, BotSettings
from hud.bot.queries.settings import bot_settings, other_bot_commands
from hud.bot.services.command_context import (
    CommandCancelledError,
    CommandContext,
    CommandRefusedError,
    CommandWaitingError,
    Permission,
    PullGoneError,
    is_refusal,
)
from hud.bot.services.explanations import explanation_text
from hud.bot.services.problem_text import job_link
from hud.bot.services.publishing import REFUSED_STATUSES, request_comment
from hud.bot.services.pull_commands.cherry_pick import cherry_pick
from hud.bot.services.pull_commands.merge import WAITING_COMMANDS, cancel, merge
from hud.bot.services.pull_commands.rebase import rebase
from hud.bot.services.pull_commands.revert import revert
from hud.bot.services.reruns import excused_jobs, request_reruns
from hud.bot.services.scheduling import command_work, pull_changed, resume_commands
from hud.bot.services.threads import find_bot_comment, writer_for
from hud.core.analysis.formatting import count_text
from hud.core.analysis.markdown import escape_text, inline_code
from hud.core.models import Repository, Work
from hud.core.services import queue
from hud.core.services.notices import record_notices
from hud.github.services.client import github_for
from hud.sync.services.runs import job_list_work, store_runs
from ingest.parsers.bot_commands import MARKER_START
from ingest.sources.errors import MissingError, SourceError

MAX_JOBS_NAMED = 20
MAX_RUNS_READ = 30
ARGUMENT_USAGE = {"sha": "[SHA]", "onto": "--onto BRANCH…", "incident": "[--incident ID]", "reason": '[-m "REASON"]'}
WRITES_CODE = {"contents": "write", "pull_requests": "write"}


class CommandSpec(NamedTuple):
    """A command's function, its line in the reply to `help`, and who may give it."""

    run: Callable[[CommandContext], str]
    """Returns the reply in Markdown, or an empty string for none."""
    description: str
    permission: Permission = Permission.ANYONE
    refusal: str = "Nothing was done"
    """How the reply starts if the command is refused."""
    switches: Sequence[str] = ()
    """It is off unless one of these is in `BotSettings.commands`. Without any it is always on."""
    arguments: Sequence[str] = ()
    """The fields of `Arguments` that it takes."""
    app_permissions: Mapping[str, str] = {}
    """What the GitHub App needs for it."""

    def is_on(self, settings: BotSettings) -> bool:
        """Return whether the command is switched on."""
        return not self.switches or any(switch in settings.commands for switch in self.switches)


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
    """Queue re-runs of the excused jobs, and list them."""
    report = context.fetch_report()
    if report.pull.state != "open":
        raise CommandRefusedError("this pull request is closed.")
    jobs = excused_jobs(report.results.jobs)
    if not jobs:
        raise CommandRefusedError("no failed job of the head commit is flaky or an infrastructure failure.")
    if context.is_cancelled():
        return ""
    request_reruns(context.repository, jobs, context.author)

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
    return f"Start a line with one of these:\n\n{_command_list(context.settings)}"


REGISTRY = {
    "drci": CommandSpec(_refresh, "Refresh the comment and the check now."),
    "rerun": CommandSpec(
        _rerun, "Re-run the flaky and infrastructure failures.", Permission.WRITE, "Nothing was re-run"
    ),
    "explain": CommandSpec(_explain, "Show the evidence for each verdict."),
    "merge": CommandSpec(
        merge,
        "Merge once the results are in, if nothing blocks.",
        Permission.WRITE,
        "Not merged",
        switches=["merge"],
        arguments=["sha"],
        app_permissions=WRITES_CODE | {"statuses": "read"},
    ),
    "cancel": CommandSpec(
        cancel,
        "Cancel a pending merge or cherry-pick.",
        Permission.AUTHOR,
        "Nothing was cancelled",
        switches=WAITING_COMMANDS,
    ),
    "rebase": CommandSpec(
        rebase,
        "Rebase the branch onto its base.",
        Permission.AUTHOR,
        "Not rebased",
        switches=["rebase"],
        app_permissions=WRITES_CODE,
    ),
    "cherry-pick": CommandSpec(
        cherry_pick,
        "Open a backport to each branch, after the merge.",
        Permission.WRITE,
        "Nothing was cherry-picked",
        switches=["cherry-pick"],
        arguments=["sha", "onto"],
        app_permissions=WRITES_CODE,
    ),
    "revert": CommandSpec(
        revert,
        "Open a pull request that reverts this one.",
        Permission.WRITE,
        "Not reverted",
        switches=["revert"],
        arguments=["sha", "incident", "reason"],
        app_permissions=WRITES_CODE,
    ),
    "help": CommandSpec(_help, "List these commands."),
}
"""Every command, by the lower-case word that follows the bot's handle."""
COMMANDS = {word: spec.description for word, spec in REGISTRY.items()}
"""The descriptions alone, for other programs."""


@transaction.atomic
def request_command(
    repository: Repository, word: str, pull: int, arguments: Arguments, actor: str, account: str
) -> BotCommand:
    """Store and queue a command from a button or the API. Raise ValueError if it is off or its arguments are wrong.

    `actor` is the name to show, and `account` the username whose right is checked when the command acts.
    """
    spec = REGISTRY[word]
    if not spec.is_on(bot_settings(repository)):
        raise ValueError(f"The command {word} is switched off. An administrator can turn it on under Settings → Bot.")
    if not pull and not arguments.sha:
        raise ValueError("Name a commit.")
    text = str(parse_arguments(str(arguments), spec.arguments))
    fields = {"repository": repository, "pull": pull, "word": word, "arguments": text, "account": account}
    waiting = BotCommand.objects.filter(answered=False, **fields).first()
    if waiting:
        return waiting
    # Within what JSON's numbers hold exactly.
    key = -1 - secrets.randbits(52)
    queue.enqueue([command_work(repository, key)])
    return BotCommand.objects.create(comment_id=key, author=actor, created_at=timezone.now(), **fields)


def answer_command(work: Work) -> None:
    """Run a stored command and post its reply, both only once. A comment's is cancelled while the bot is not on."""
    repository = work.repository
    settings = bot_settings(repository)
    unanswered = BotCommand.objects.filter(repository=repository, comment_id=int(work.key), answered=False)
    command = unanswered.first()
    if not command:
        return
    if command.is_comment and not settings.is_on:
        unanswered.update(answered=True, cancelled=True)
        return
    marker = f"{MARKER_START} reply to {command.comment_id} -->"
    if command.reply:
        # An earlier try ran the command, and its reply may have reached GitHub.
        if command.pull and not find_bot_comment(repository, command.pull, marker, command.created_at):
            _post_reply(repository, command)
    else:
        context = CommandContext(repository, settings, command.pull, command.author, command.comment_id, command)
        try:
            reply = _run_command(command.word, context)
        except CommandWaitingError as waiting:
            queue.postpone(work, waiting.delay)
            return
        command.reply = f"{marker}\n{reply}\n"
        # It may have been cancelled while it ran.
        if reply and unanswered.update(reply=command.reply, refused=command.refused) and command.pull:
            _post_reply(repository, command)
    unanswered.update(answered=True)
    if command.progress:
        pull_changed(repository, command.pull)
        resume_commands(repository, [command.pull])


def _post_reply(repository: Repository, command: BotCommand) -> None:
    """Post the stored reply. If GitHub refuses it, record a notice for the status page."""
    request = inline_code(command.line)
    origin = "" if command.is_comment else f"\n<sub>{request}, by {inline_code(command.author)} on GPU HUD</sub>\n"
    try:
        writer_for(repository).add_comment(command.pull, command.reply + origin)
    except SourceError as error:
        if error.status not in REFUSED_STATUSES:
            raise
        record_notices(repository, [f"A command on #{command.pull} could not be answered: {error}"])


def _run_command(word: str, context: CommandContext) -> str:
    """Run the command and return its reply. An unknown word is answered with the nearest command."""
    spec = REGISTRY.get(word)
    if not spec:
        context.command.refused = True
        (nearest,) = get_close_matches(word, REGISTRY, n=1, cutoff=0)
        usage = _command_list(context.settings)
        return f"{inline_code(word)} is not a command. Did you mean {inline_code(nearest)}?\n\n{usage}"
    try:
        return spec.run(_checked_context(word, spec, context))
    except (PullGoneError, CommandCancelledError):
        context.command.refused = True
        return ""
    except CommandRefusedError as error:
        reason = str(error)
    except SourceError as error:
        if not spec.switches or not is_refusal(error):
            raise
        reason = f"{escape_text(str(error))}."
    context.command.refused = True
    return f"{spec.refusal}:{reason}" if reason.startswith("\n") else f"{spec.refusal}: {reason}"


def _checked_context(word: str, spec: CommandSpec, context: CommandContext) -> CommandContext:
    """Return the context with the command's arguments, if it is on, well formed and permitted. Otherwise refuse it."""
    settings = context.settings
    if not spec.is_on(settings):
        other = other_bot_command(other_bot_commands(context.repository, settings), word)
        # As code, so that the other bot does not take the reply for a command.
        raise CommandRefusedError(f"the command is switched off here.{f' Use {inline_code(other)}.' if other else ''}")
    context = replace(context, permission=spec.permission)
    # Once it has begun, a command checks again by itself, just before it acts.
    if not context.command.progress:
        context.require_permission()
    try:
        # The commands that are always on ignore the rest of the line.
        text = context.command.arguments if spec.switches else ""
        return replace(context, arguments=parse_arguments(text, spec.arguments))
    except ValueError as error:
        usage = inline_code(_usage(settings.handle, word, spec))
        raise CommandRefusedError(f"{escape_text(str(error))}. Usage: {usage}") from error


def _usage(handle: str, word: str, spec: CommandSpec) -> str:
    return " ".join([f"@{handle}", word, *(ARGUMENT_USAGE[name] for name in spec.arguments)])


def _command_list(settings: BotSettings) -> str:
    """List the commands that are on in Markdown, each with its description and who may give it."""
    lines = []
    for word, spec in REGISTRY.items():
        who = "" if spec.permission == Permission.ANYONE else f" Needs {spec.permission}."
        if spec.is_on(settings):
            lines.append(f"- {inline_code(_usage(settings.handle, word, spec))}: {spec.description}{who}")
    return "\n".join(lines)
