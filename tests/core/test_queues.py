from itertools import combinations

import redis
from django.utils import timezone

from hud.core.models import Repository, Work
from hud.core.models.queues import Queue, in_queues, queue_of
from hud.core.models.work import Priority, WorkKind
from hud.core.services import queue
from hud.core.tasks import notify
from hud.core.tasks.app import QUEUES, app
from tests.support.servers import free_port, redis_server


def test_every_kind_of_work_is_taken_by_exactly_its_own_queue(db):
    repository = Repository.objects.create(full_name="a/b", slug="a/b", since=timezone.now())
    kinds = [*WorkKind.values, "a kind added later"]
    queue.enqueue(queue.new_work(repository, kind, "", Priority.REVIEW) for kind in kinds)
    for chosen in (group for size in (1, 2, 3) for group in combinations(Queue, size)):
        taken = Work.objects.filter(in_queues(chosen)).values_list("kind", flat=True)
        assert set(taken) == {kind for kind in kinds if queue_of(kind) in chosen}
    examples = ("webhooks", "artifact", "a kind added later", "comment", "email", "alert")
    assert list(map(queue_of, examples)) == ["urgent", "bulk", "bulk", "outgoing", "outgoing", "outgoing"]
    assert tuple(Queue) == QUEUES


def test_a_queue_without_workers_does_not_fill_redis_and_a_dead_redis_is_no_error(settings, monkeypatch):
    with redis_server(free_port()) as settings.REDIS_URL:
        connect = app.connection_for_write
        monkeypatch.setattr(
            app, "connection_for_write", lambda **more: connect(settings.REDIS_URL, transport="redis", **more)
        )
        for _ in range(notify.MAX_NOTIFICATIONS + 5):
            notify.notify_workers()
        assert [redis.from_url(settings.REDIS_URL).llen(name) for name in QUEUES] == [notify.MAX_NOTIFICATIONS] * 3
    notify.notify_workers()
