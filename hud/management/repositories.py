"""Finds or adds the repositories that a command names."""

import shlex
import sys
import time
from datetime import datetime

from django.core.management import CommandError
from django.utils import timezone

from hud.core.models import Repository
from hud.sync.queries.settings import trunk_hints
from hud.sync.services.repositories import add_repository, find_repository
from ingest.sources.errors import PausedError


def add_when_allowed(name: str, since: datetime) -> Repository:
    """Add the repository, waiting if GitHub's budget is spent. Raises SourceError."""
    while True:
        try:
            return add_repository(name, since)
        except PausedError as error:
            known = find_repository(name)
            if known:
                return known
            seconds = (error.until - timezone.now()).total_seconds()
            if seconds > 10:
                print(f"Waiting for GitHub's rate limit, until {error.until:%H:%M} UTC.", file=sys.stderr)
            time.sleep(max(seconds, 0.1))


def trunk_hint_lines(repository: Repository) -> list[str]:
    """Return a line for each branch that looks long-lived but is not trunk, with the command that adds it."""
    return [
        f"{branch} is not trunk, but {reason}. Try: hud trunk {repository.full_name} --add {shlex.quote(branch)}"
        for branch, reason in trunk_hints(repository).items()
    ]


def get_stored_repository(name: str) -> Repository:
    """Return the named repository, or raise CommandError if it has not been added."""
    repository = find_repository(name)
    if repository:
        return repository
    raise CommandError(f"{name} has not been added. Run `hud sync {name}` first.")
