"""Keeps groups of merged incidents. A group's leader is open while any of its parts is."""

from django.db import transaction
from django.db.models import Q

from hud.core.models import Repository
from hud.triage.models import Activity, Incident

INHERITED_FIELDS = {"assignee": Activity.Action.ASSIGN, "link": Activity.Action.LINK}
"""The fields that a leader takes from a part if it has none, each with the action by which people set it."""


def attach(part: Incident, leader: Incident) -> None:
    """Add an incident, with those that are merged into it, to the leader's group."""
    part.merged.filter(merged_via=None).update(merged_via=part)
    part.merged.update(merged_into=leader)
    Incident.objects.filter(pk=part.pk).update(merged_into=leader, merged_via=None)
    for name in INHERITED_FIELDS:
        Incident.objects.filter(pk=leader.pk, **{name: ""}).update(**{name: getattr(part, name)})


def detach(part: Incident) -> None:
    """Take an incident out of its group, with those that came into the group through it."""
    group = Incident.objects.filter(merged_into=part.merged_into_id)
    leaving = [part.pk]
    while leaving:
        leaving = list(group.filter(merged_via__in=leaving).exclude(pk=part.pk).values_list("pk", flat=True))
        group.filter(pk__in=leaving).update(merged_into=part)
    part.merged.filter(merged_via=part).update(merged_via=None)
    part.merged_into = None
    part.merged_via = None
    part.save(update_fields=["merged_into", "merged_via"])


def return_inherited_fields(leader: Incident, former_part: Incident) -> None:
    """Clear the leader's assignee and link, if it had them only from a part that has left."""
    own_activity = Activity.objects.filter(Q(incident=leader) | Q(incident__superseded_by=leader))
    for name, action in INHERITED_FIELDS.items():
        value = getattr(leader, name)
        left_with = Incident.objects.filter(Q(pk=former_part.pk) | Q(merged_into=former_part), **{name: value})
        if value and left_with.exists() and not own_activity.filter(action=action).exists():
            others = leader.merged.exclude(**{name: ""}).order_by("pk").values_list(name, flat=True)
            Incident.objects.filter(pk=leader.pk).update(**{name: others.first() or ""})


def promote_open_parts(repository: Repository) -> None:
    """Make the oldest open part the leader of each group whose leader is resolved."""
    hidden = Incident.objects.filter(
        repository=repository, resolved_at=None, withdrawn=False, merged_into__resolved_at__isnull=False
    )
    while part := hidden.select_related("merged_into").order_by("pk").first():
        former = part.merged_into
        with transaction.atomic():
            detach(part)
            if former:
                attach(former, part)
