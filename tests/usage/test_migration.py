"""An upgrade gives stored jobs the GPUs of their usage logs."""

import pytest
from django.core.management import call_command
from django.db.migrations.loader import MigrationLoader

from hud.ci.models import Job
from hud.core.models import Work
from hud.triage.models import Change
from tests.support.clock import NOW


@pytest.mark.django_db(transaction=True)
def test_an_upgrade_counts_the_gpus_of_usage_logs_and_queues_the_jobs_whose_hours_change():
    call_command("migrate", "hud", "0001", verbosity=0)
    try:
        released = MigrationLoader(None).project_state(("hud", "0001_initial")).apps

        def create(model, **fields):
            return released.get_model("hud", model).objects.create(**fields)

        repository = create("Repository", full_name="a/b", slug="a/b", since=NOW)
        lane = create("Lane", repository=repository)
        shared = {"repository": repository, "attempt": 1, "created_at": NOW}
        run = create("Run", id=1, workflow_key=1, from_fork=False, updated_at=NOW, **shared)
        for key, in_label, in_log in ((1, None, 4), (2, 2, 4), (3, None, 0)):
            job = create(
                "Job", id=key, run=run, lane=lane, failed=False, check_run_id=key, gpu_count=in_label, **shared
            )
            create("UsageLog", job=job, summary={"gpus": [{}] * in_log})
    finally:
        call_command("migrate", verbosity=0)
    assert dict(Job.objects.values_list("id", "monitored_gpus")) == {1: 4, 2: 4, 3: None}
    assert list(Change.objects.filter(kind=Change.Kind.REBUILD).values_list("key", flat=True)) == ["1"]
    assert Work.objects.filter(kind="triage").exists()
