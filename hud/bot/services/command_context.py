"""What a running command knows, and how it waits, refuses, and remembers its steps between tries."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from enum import StrEnum
from typing import Any, NoReturn, TypeVar, cast

from allauth.socialaccount.models import SocialAccount
from django.contrib.auth.models import User
from django.db.models import QuerySet
from django.utils import timezone

from hud.accounts.models import COMMAND_LINE
from hud.accounts.queries import in_github_writers, is_administrator
from hud.bot.analysis import Arguments
from hud.bot.models import BotCommand, BotSettings
from hud.bot.queries.pull_report import PullReport, pull_report
from hud.bot.services.scheduling import comment_seen
from hud.bot.services.threads import writer_for
from hud.ci.models import PullRequest
from hud.core.analysis.markdown import inline_code
from hud.core.models import Repository
from hud.sync.services.pulls import store_pull
from ingest.parsers.bot_commands import read_command
from ingest.records.git import PullDetails
from ingest.sources.errors import MissingError, PausedError, SourceError, TemporaryError

T = TypeVar("T")

RECHECK_INTERVAL = timedelta(seconds=30)
REFUSED_STATUSES = (403, 404, 405, 409, 410, 422)


class Permission(StrEnum):
    """Who may give a command."""

    ANYONE = "anyone"
    AUTHOR = "write permission, unless you are the author"
    WRITE = "write permission"


class PullGoneError(Exception):
    """GitHub no longer has the pull request, so the command gets no reply."""


class CommandCancelledError(Exception):
    """The command was cancelled while it ran, so it gets no reply."""


class CommandRefusedError(Exception):
    """The command does nothing. The message is the reason, in Markdown."""


class CommandWaitingError(Exception):
    """The command runs again after `delay`."""

    def __init__(self, delay: timedelta) -> None:
        self.delay = delay


def is_refusal(error: SourceError) -> bool:
    """Return whether GitHub refused a request, so that a retry would not help."""
    return error.status in REFUSED_STATUSES and not isinstance(error, PausedError | TemporaryError)


@dataclass(frozen=True)
class CommandContext:
    """Where a command was given, and by whom."""

    repository: Repository
    settings: BotSettings
    pull_number: int
    author: str
    comment_id: int | None = None
    command: BotCommand = field(default_factory=BotCommand)
    permission: Permission = Permission.ANYONE
    arguments: Arguments = field(default_factory=Arguments)

    def is_cancelled(self) -> bool:
        """Return whether the command has been cancelled since it began. Ask before queueing a write."""
        cancelled = BotCommand.objects.filter(repository=self.repository, cancelled=True)
        return cancelled.filter(comment_id=self.comment_id or 0).exists()

    def fetch_pull(self) -> PullDetails:
        """Read the pull request from GitHub again, and store it."""
        try:
            details = writer_for(self.repository).pull_details(self.pull_number)
        except MissingError as error:
            raise PullGoneError from error
        store_pull(self.repository, details.record)
        return details

    def fetch_report(self) -> PullReport:
        """Read the pull request from GitHub again, and return the report on its head commit."""
        self.fetch_pull()
        return self.stored_report()

    def stored_pull(self) -> PullRequest:
        """Return the pull request as it was last read."""
        return PullRequest.objects.get(repository=self.repository, number=self.pull_number)

    def stored_report(self) -> PullReport:
        """Return the report on the head commit, without asking GitHub."""
        return pull_report(self.repository, self.stored_pull(), self.settings)

    def others_waiting(self, *words: str) -> QuerySet[BotCommand]:
        """Return the pull request's other commands of these names that have not ended."""
        waiting = BotCommand.objects.filter(repository=self.repository, pull=self.pull_number, answered=False, reply="")
        return waiting.filter(word__in=words).exclude(pk=self.command.pk)

    def recall(self, step: str) -> Any:
        """Return what this or an earlier try has saved for a step, or None."""
        return self.command.progress.get(step)

    def remember(self, step: str, value: object) -> None:
        """Save a step's result, which must fit JSON. Raise CommandCancelledError if the command was cancelled."""
        self.command.progress[step] = value
        if not BotCommand.objects.filter(pk=self.command.pk, answered=False).update(progress=self.command.progress):
            raise CommandCancelledError

    def once(self, step: str, function: Callable[[], T]) -> T:
        """Call the function and save its result, or return the one that an earlier try saved."""
        if step not in self.command.progress:
            self.remember(step, function())
        return cast(T, self.recall(step))

    def wait(self, what: str, at_most: timedelta, otherwise: str, delay: timedelta = RECHECK_INTERVAL) -> NoReturn:
        """Run the command again after `delay`, or refuse it with `otherwise` if it has waited `at_most` for this."""
        now = timezone.now()
        if self.command.waits_for != what:
            self.remember("waits since", now.isoformat())
            BotCommand.objects.filter(pk=self.command.pk).update(waits_for=what)
        elif now - datetime.fromisoformat(self.recall("waits since")) >= at_most:
            raise CommandRefusedError(otherwise)
        raise CommandWaitingError(delay)

    def require_permission(self) -> None:
        """Refuse the command unless its author has its permission now."""
        if self.permission == Permission.ANYONE or self._author_may_write():
            return
        name = inline_code(self.author)
        if self.permission == Permission.WRITE or not self.command.is_comment:
            raise CommandRefusedError(f"that needs write permission here, which {name} does not have.")
        if self.fetch_pull().record.author.lower() != self.author.lower():
            raise CommandRefusedError(f"{name} is not the author, and does not have write permission here.")

    def confirm(self) -> None:
        """Check, just before changing code, that the request still stands and its author still has the permission."""
        if self.command.is_comment:
            self._reread_comments()
        self.require_permission()
        if self.others_waiting("cancel").filter(created_at__gte=self.command.created_at).exists():
            raise CommandWaitingError(timedelta(seconds=2))
        if self.is_cancelled():
            raise CommandCancelledError

    def _reread_comments(self) -> None:
        """Refuse the command if its comment is edited or deleted, and store later ones, such as a `cancel`.

        Anyone with write permission can edit another's comment, so an edited one is not its author's word.
        """
        command = self.command
        comments = list(writer_for(self.repository).comments(self.pull_number, command.created_at))
        for comment in comments:
            comment_seen(self.repository, comment)
        own = next((comment for comment in comments if comment["id"] == command.comment_id), None)
        if not own:
            raise CommandRefusedError("the command's comment was deleted.")
        current = read_command(own, self.settings.handle)
        is_same = current and (current.word, current.arguments) == (command.word, command.arguments)
        if not is_same or own["updated_at"] != own["created_at"]:
            raise CommandRefusedError("the command's comment was edited. Ask in a new comment.")

    def _author_may_write(self) -> bool:
        """Ask GitHub about a commenter or a GitHub user. A local account has the right that it was given here."""
        writer = writer_for(self.repository)
        if self.command.is_comment:
            return writer.may_write(self.author)
        if self.command.account == COMMAND_LINE:
            return True
        user = User.objects.filter(username=self.command.account, is_active=True).first()
        if not user:
            return False
        if is_administrator(user) or in_github_writers(user):
            return True
        account = SocialAccount.objects.filter(user=user).first()
        return bool(account and writer.may_write(account.extra_data["login"]))
