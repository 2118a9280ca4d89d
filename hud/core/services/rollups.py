"""The one way to keep a rollup current: each stale key, such as a day, is a work item.

So a key has one writer at a time, many changes to it are one refresh, and other workers take other keys meanwhile.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, date, datetime, time, timedelta
from typing import Any

from hud.core.models import Repository, StaleInput, Work
from hud.core.models.work import LOWEST_PRIORITY, ROUND_STEPS, Priority, WorkKind
from hud.core.queries.batching import batches
from hud.core.services import queue

INPUTS_PER_BATCH = 5000


def mark_stale(repository: Repository, kind: WorkKind, keys: Iterable[object], delay: timedelta = timedelta()) -> None:
    """Queue a refresh of each key. One that is running starts again, and one that was prioritized stays so."""
    Work.objects.bulk_create(
        [step_work(repository, kind, key, delay=delay) for key in sorted(set(map(str, keys)))],
        update_conflicts=True,
        unique_fields=["repository", "kind", "key"],
        update_fields=["stamp", "due_at", "set_aside", "error"],
    )


def mark_inputs_stale(repository: Repository, kind: WorkKind, inputs: Mapping[Any, Collection[int]]) -> None:
    """Queue a refresh of each key, with the ids of its changed inputs, which its handler gets from `stale_inputs`."""
    rows = (
        StaleInput(repository=repository, kind=kind, key=str(key), input_id=input_id)
        for key, ids in inputs.items()
        for input_id in ids
    )
    StaleInput.objects.bulk_create(rows, batch_size=1000)
    mark_stale(repository, kind, (key for key, ids in inputs.items() if ids))


@contextmanager
def stale_inputs(work: Work, limit: int = INPUTS_PER_BATCH) -> Iterator[set[int]]:
    """Yield the newest `limit` of a work item's changed inputs, and delete their marks once the block has succeeded.

    If more may be left, the item runs again.
    """
    marks = StaleInput.objects.filter(repository_id=work.repository_id, kind=work.kind, key=work.key)
    batch = dict(marks.order_by("-input_id").values_list("id", "input_id")[:limit])
    yield set(batch.values())
    for ids in batches(batch):
        StaleInput.objects.filter(id__in=ids).delete()
    if len(batch) == limit:
        mark_stale(work.repository, WorkKind(work.kind), [work.key])


def step_work(repository: Repository, kind: WorkKind, key: object, **fields: Any) -> Work:
    """Build an unsaved work item of a kind in `ROUND_STEPS`, which waits for all other work and for earlier steps."""
    work = queue.new_work(repository, kind, key, Priority.REVIEW, needs_github=False, **fields)
    work.priority = LOWEST_PRIORITY + 1 + ROUND_STEPS.index(kind)
    return work


def day_of(work: Work) -> datetime:
    """Return midnight UTC of the date that is a work item's key."""
    return datetime.combine(date.fromisoformat(work.key), time(), UTC)
