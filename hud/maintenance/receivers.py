"""Keeps burn-ins going as their results come in."""

from django.dispatch import receiver

from hud.core import signals
from hud.core.models import Repository
from hud.maintenance.services.burn_in_runs import request_burn_in_runs


@receiver(signals.round_finished)
@receiver(signals.repository_polled)
def on_results(repository: Repository, **_: object) -> None:
    """Queue the next run of each burn-in."""
    request_burn_in_runs(repository)
