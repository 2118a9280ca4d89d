"""Keeps subscriptions on a workflow or a branch that is renamed, and tells a waiver's owner of its end."""

from collections.abc import Callable
from dataclasses import replace

from django.dispatch import receiver

from hud.core import signals
from hud.core.models import Repository
from hud.mail.models import ReportFilter, Subscription
from hud.mail.services.waiver_notices import notify_owner
from hud.triage.models import Waiver


@receiver(signals.workflow_renamed)
def on_workflow_renamed(repository: Repository, old: str, new: str, **_: object) -> None:
    """Give the new name to the subscriptions that chose the workflow."""
    _change_filters(
        repository,
        lambda chosen: replace(chosen, workflows=tuple(new if name == old else name for name in chosen.workflows)),
    )


@receiver(signals.branch_renamed)
def on_branch_renamed(repository: Repository, old: str, new: str, **_: object) -> None:
    """Give the new name to the subscriptions that chose the branch."""
    _change_filters(repository, lambda chosen: replace(chosen, branch=new) if chosen.branch == old else chosen)


@receiver(signals.flake_stopped)
def on_flake_stopped(waiver: Waiver, **_: object) -> None:
    """Tell the owner that the waiver has ended."""
    notify_owner(waiver, "Waiver ended", waiver.end_reason)


def _change_filters(repository: Repository, change: Callable[[ReportFilter], ReportFilter]) -> None:
    for subscription in Subscription.objects.filter(repository=repository):
        changed = change(subscription.filter)
        if changed != subscription.filter:
            Subscription.objects.filter(pk=subscription.pk).update(**changed.fields)
