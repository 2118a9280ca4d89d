"""Decides what a page offers for a command: its button, a comment to copy, or nothing."""

import re
from dataclasses import dataclass
from functools import cached_property

from django.utils.safestring import SafeString

from hud.bot.analysis import other_bot_command
from hud.bot.models import BotCommand, BotSettings
from hud.bot.queries.settings import other_bot_commands, waiting_commands
from hud.bot.services.command_context import Permission
from hud.bot.services.commands import REGISTRY
from hud.bot.views.markdown import comment_html
from hud.core.analysis.markdown import link
from hud.core.links import base_url, page_url
from hud.core.models import Repository

PULL_REFERENCE = re.compile(r"(?<= )#(\d{1,9})(?=[.,])")


@dataclass(frozen=True)
class CommandOffer:
    """A command on a page. It is false if there is neither a button nor a comment."""

    button: bool = False
    comment: str = ""

    def __bool__(self) -> bool:
        return self.button or bool(self.comment)


@dataclass(frozen=True)
class CommandOffers:
    """The commands that one visitor is offered in a repository."""

    repository: Repository
    settings: BotSettings
    may_write: bool

    @cached_property
    def waiting_cherry_picks(self) -> set[tuple[int | str, str]]:
        """The pull request, or else the SHA, and the branch of each cherry-pick that has not ended."""
        waiting = waiting_commands(self.repository).filter(word="cherry-pick").values_list("pull", "arguments")
        return {(pull or text.split()[0], word) for pull, text in waiting for word in re.split(r"[\s,=`']+", text)}

    def offer(self, word: str, *, branch: str = "", reason: str = "") -> CommandOffer:
        """Return the button if the visitor may press it, else our comment, or if the command is off the other bot's."""
        if self.repository.local:
            return CommandOffer()
        if not REGISTRY[word].is_on(self.settings):
            lines = other_bot_commands(self.repository, self.settings)
            return CommandOffer(comment=other_bot_command(lines, word, branch=branch, reason=reason))
        if self.may_write:
            return CommandOffer(button=True)
        onto = f" --onto {branch or 'BRANCH'}" if word == "cherry-pick" else ""
        return CommandOffer(comment=f"@{self.settings.handle} {word}{onto}" if self.settings.is_on else "")


def reply_html(command: BotCommand) -> SafeString:
    """Render a command's reply, with links that stay on this site. Long answers, as to `help`, are left out."""
    spec = REGISTRY.get(command.word)
    if not spec or spec.permission == Permission.ANYONE or command.cancelled:
        return SafeString("")
    text = command.reply_text.replace(f"]({base_url()}/", "](/")

    def linked(match: re.Match[str]) -> str:
        return link(match[0], page_url(command.repository, "pull", match[1]))

    return comment_html(PULL_REFERENCE.sub(linked, text))
