"""A repository's trunk branches, the repositories that it is compared with, and the bots that it trusts."""

import re

from django.conf import settings
from django.db.models import Q, QuerySet

from hud.ci.models import PullHead, TrunkCommit
from hud.core.models import Repository
from hud.core.queries.repositories import named


def bot_accounts(repository: Repository) -> list[str]:
    """Return the logins of the repository's trusted bots, in lower case since GitHub ignores case."""
    given = settings.HUD_BOT_ACCOUNTS if repository.bot_accounts is None else repository.bot_accounts
    return sorted({login.lower().removeprefix("@") for login in given})


def upstream_name(repository: Repository) -> str:
    """Return the name of the configured upstream, or else of the repository that this is a fork of, or ""."""
    return repository.upstream or repository.fork_of


def related_repositories(repository: Repository, among: QuerySet[Repository] | None = None) -> list[Repository]:
    """Return the repository's upstream, itself and its forks, in that order. Only those that are stored."""
    others = (Repository.objects.all() if among is None else among).exclude(pk=repository.pk).order_by("slug")
    upstream = list(others.filter(named(upstream_name(repository)))[:1]) if upstream_name(repository) else []
    forks = Q()
    for name in {repository.slug, repository.full_name.lower()}:
        forks |= Q(upstream__iexact=name) | Q(upstream="", fork_of__iexact=name)
    return [*upstream, repository, *(fork for fork in others.filter(forks) if fork not in upstream)]


def followed_branches(repository: Repository) -> list[str]:
    """Return the trunk branches whose commits are stored."""
    branches = TrunkCommit.objects.filter(repository=repository, position=1).values_list("branch", flat=True)
    return [branch for branch in branches if repository.is_trunk(branch)]


def version_order(branch: str) -> list[tuple[str, int]]:
    """Return a sort key by which release/2.10 follows release/2.9."""
    return [(text, int(digits or -1)) for text, digits in re.findall(r"(\D*)(\d{0,18})", branch)]


def jobs_targeting(repository: Repository, branch: str) -> Q:
    """Return a filter for the jobs of the pull requests that are judged against this branch."""
    heads = PullHead.objects.filter(pull__repository=repository).values("pull__number")
    if branch == repository.default_branch:
        return Q(pull__isnull=False) & ~Q(pull__in=heads.exclude(target_branch=branch))
    return Q(pull__in=heads.filter(target_branch=branch))
