"""Asks for a repository's stored history to be judged again."""

from hud.core import signals
from hud.core.models import Repository


def request_rejudging(repository: Repository) -> None:
    """Queue the rebuilding of every verdict, incident and rollup. Logs are not read again."""
    signals.rules_changed.send(repository=repository)
    signals.conclusions_reset.send(repository=repository)
