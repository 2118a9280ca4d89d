"""Which workers do which kind of work."""

from collections.abc import Collection
from enum import StrEnum

from django.db.models import Q

from hud.core.models.work import WorkKind


class Queue(StrEnum):
    """A group of kinds of work, which can be given workers of its own."""

    URGENT = "urgent"
    """Short requests that keep the pages current, and the verdicts that a comment waits for."""
    BULK = "bulk"
    """Downloading, parsing and analysing. Triage is here since it must go after those, to take them as one batch."""
    OUTGOING = "outgoing"
    """Whatever writes to GitHub, or sends a message."""


GITHUB_WRITES = (
    WorkKind.COMMENT,
    WorkKind.COMMAND,
    WorkKind.RERUN,
    WorkKind.FLAKY_ISSUE,
    WorkKind.INCIDENT_ISSUE,
    WorkKind.DRAIN,
    WorkKind.DISPATCH,
    WorkKind.TELL_CULPRIT,
)
"""The kinds that write to GitHub."""
KINDS_BY_QUEUE = {
    Queue.URGENT: (
        WorkKind.WEBHOOKS,
        WorkKind.ACCESS,
        WorkKind.POLL,
        WorkKind.RUNS,
        WorkKind.JOBS,
        WorkKind.COMMITS,
        WorkKind.PULLS,
        WorkKind.PULL,
        WorkKind.FIND_PULL,
        WorkKind.ISSUES,
        WorkKind.BOT_POLL,
        WorkKind.FIND_ALERTS,
        WorkKind.AWAITED_VERDICTS,
    ),
    Queue.OUTGOING: (*GITHUB_WRITES, WorkKind.EMAIL, WorkKind.ALERT),
}
"""Every other kind is bulk, where it can take long without holding anything up."""


def queue_of(kind: str) -> Queue:
    """Return the queue that a kind of work belongs to."""
    return next((queue for queue, kinds in KINDS_BY_QUEUE.items() if kind in kinds), Queue.BULK)


def in_queues(queues: Collection[Queue]) -> Q:
    """Return the condition on `Work` that matches the items of these queues."""
    if Queue.BULK in queues:
        others = [kind for queue, kinds in KINDS_BY_QUEUE.items() if queue not in queues for kind in kinds]
        return ~Q(kind__in=others) if others else Q()
    return Q(kind__in=[kind for queue in queues for kind in KINDS_BY_QUEUE[queue]])
