"""What the suite with real processes has found, in a form that is quick."""

import errno
import os
from datetime import timedelta

import pytest
import time_machine
from django.db.models import Q
from django.utils import timezone

from hud.ci.models import Report
from hud.core.models import Notice, Work
from hud.core.models.work import Priority, WorkKind
from hud.core.services import queue
from hud.simulator.formats import zip_archive
from hud.site import worker
from hud.triage.services.changes import request_triage
from tests.support.histories import add_report, add_shard, report_zip, trunk_run
from tests.support.work import drain


def list_pulls(repository):
    queue.requeue([queue.new_work(repository, WorkKind.PULLS, "", Priority.PULL)])


@pytest.mark.parametrize("ask", [list_pulls, request_triage])
def test_work_that_kills_its_worker_is_set_aside_however_often_it_is_asked_for(sync, ask):
    repository = sync()
    Work.objects.all().delete()
    with time_machine.travel(timezone.now()) as clock:
        for _ in range(8):
            ask(repository)
            work = queue.claim(~Q(key="hurry"))
            clock.shift(2 * queue.LEASE)
        row = Work.objects.filter(pk=work.pk).values_list("set_aside", "error")
        assert row.get() == (False, queue.INTERRUPTED_ERROR)
        worker.run_next_work(~Q(key="hurry"))
        assert row.get() == (True, "the worker died on every try")

        ask(repository)
        assert queue.claim(~Q(key="hurry")).tries == 1


def test_work_that_is_asked_for_while_it_is_done_never_runs_out_of_tries(sync):
    list_pulls(repository := sync())
    for _ in range(3):
        work = queue.claim(Q(kind=WorkKind.PULLS))
        list_pulls(repository)
        queue.finish(work)
        assert work.tries == 1


@pytest.mark.parametrize(
    "writer", ["tempfile.TemporaryDirectory", "tempfile.TemporaryFile", "ingest.sources.http.save_response"]
)
def test_a_download_outlasts_a_full_disk(world, sync, writer, monkeypatch):
    def refuse(*_, **__):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    nested = zip_archive({"inner.zip": report_zip("test_nn.py::TestNN::test_a")})
    add_report(world, add_shard(world, trunk_run(world), log=b"ok"), content=nested)
    with monkeypatch.context() as patch:
        patch.setattr(writer, refuse)
        with pytest.raises(worker.BlockedError, match=r"nothing can be stored in .*scratch \(No space left"):
            sync()
    with time_machine.travel(timezone.now() + timedelta(minutes=1)):
        drain()
    assert (Report.objects.get().passed, Notice.objects.count()) == (1, 0)
