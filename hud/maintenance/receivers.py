"""Keeps burn-ins going as their results come in, and says what the GitHub App needs for draining."""

from django.dispatch import receiver

from hud.core import signals
from hud.core.models import Repository
from hud.maintenance.queries import drain_settings
from hud.maintenance.services.burn_in_runs import request_burn_in_runs


@receiver(signals.round_finished)
@receiver(signals.repository_polled)
def on_results(repository: Repository, **_: object) -> None:
    """Queue the next run of each burn-in."""
    request_burn_in_runs(repository)


@receiver(signals.app_permissions_wanted)
def on_app_permissions_wanted(repository: Repository, **_: object) -> dict[str, str]:
    """Return what the App needs to change the repository's or its organization's runners, and to dispatch runs."""
    settings = drain_settings(repository)
    needed = ["administration", "organization_self_hosted_runners"] if settings.removes_labels else []
    needed += ["actions", "contents", "workflows"] if settings.dispatches_burn_in else []
    return dict.fromkeys(needed, "write")
