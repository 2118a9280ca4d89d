"""Keeps subscriptions on a workflow or a branch that is renamed."""

from collections.abc import Callable
from dataclasses import replace

from django.dispatch import receiver

from hud.core import signals
from hud.core.models import Repository
from hud.mail.models import ReportFilter, Subscription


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


def _change_filters(repository: Repository, change: Callable[[ReportFilter], ReportFilter]) -> None:
    for subscription in Subscription.objects.filter(repository=repository):
        changed = change(subscription.filter)
        if changed != subscription.filter:
            Subscription.objects.filter(pk=subscription.pk).update(**changed.fields)
