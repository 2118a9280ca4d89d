"""The accounts that write like a bot without being trusted."""

from typing import NamedTuple

from django.db.models import Count, Max

from hud.core.models import Repository
from hud.releases.models import UntrustedComment
from hud.releases.queries.branches import bot_accounts

MAX_AUTHORS = 10


class UntrustedAuthor(NamedTuple):
    """An account, how many of its comments have a bot's wording, and the newest pull request that has one."""

    login: str
    comments: int
    pull: int


def untrusted_authors(repository: Repository, pull: int | None = None) -> list[UntrustedAuthor]:
    """Return those with the most such comments that are not ignored, on one pull request or on any."""
    accounts = bot_accounts(repository)
    if not accounts:
        return []
    comments = UntrustedComment.objects.filter(repository=repository, ignored=False).exclude(author__in=accounts)
    if pull is not None:
        comments = comments.filter(pull=pull)
    rows = comments.values_list("author").annotate(count=Count("*"), newest=Max("pull")).order_by("-count", "author")
    return [UntrustedAuthor(*row) for row in rows[:MAX_AUTHORS]]
