import pytest
from django.apps import apps
from django.core.management import call_command
from django.db import connection
from django.db.migrations.autodetector import MigrationAutodetector
from django.db.migrations.loader import MigrationLoader
from django.db.migrations.state import ProjectState
from django.db.models import Q, TextChoices

from hud.ci.models import Job, Report
from hud.core.models import Work
from hud.core.models.work import WorkKind
from hud.core.services import queue
from hud.triage.models import Change, FailureVerdict, IncidentJob
from tests.support.clock import NOW, ago

SEARCH_INDEXES = {
    "hud_commit_trigrams",
    "hud_failure_trigrams",
    "hud_pullrequest_trigrams",
    "hud_sharedtext_trigrams",
    "hud_test_trigrams",
}
on_postgres = pytest.mark.skipif(connection.vendor != "postgresql", reason="only PostgreSQL has search indexes")


def migrate(*target):
    call_command("migrate", *target, verbosity=0)


def search_indexes():
    """Return each index's object id by name. The id changes if the index is built again."""
    if connection.vendor != "postgresql":
        return {}
    with connection.cursor() as cursor:
        cursor.execute("SELECT relname, oid FROM pg_class WHERE relname LIKE '%_trigrams'")
        return dict(cursor.fetchall())


def drop_search_indexes():
    with connection.cursor() as cursor:
        cursor.execute(f"DROP INDEX IF EXISTS {', '.join(SEARCH_INDEXES)}")


def write_released_rows():
    """Store a work item, three jobs with usage logs, and some reports, incidents and verdicts, as version 0.1.0 did."""
    released = MigrationLoader(None).project_state(("hud", "0001_initial")).apps

    def create(model, **fields):
        return released.get_model("hud", model).objects.create(**fields)

    then = ago(days=1)
    repository = create("Repository", full_name="a/b", slug="a/b", since=then)
    times = {"happened_at": then, "due_at": then, "leased_until": then}
    create("Work", repository=repository, kind="poll", priority=10, stamp=1, **times)
    lane = create("Lane", repository=repository)
    shared = {"repository": repository, "attempt": 1, "created_at": NOW}
    run = create("Run", id=1, workflow_key=1, from_fork=False, updated_at=NOW, **shared)
    for key, in_label, in_log in ((1, None, 4), (2, 2, 4), (3, None, 0)):
        job = create("Job", id=key, run=run, lane=lane, failed=False, check_run_id=key, gpu_count=in_label, **shared)
        create("UsageLog", job=job, summary={"gpus": [{}] * in_log})
    released.get_model("hud", "Job").objects.filter(id__gt=1).update(failed=True)
    times = dict.fromkeys(("problem_from", "problem_until", "first_seen", "last_seen"), NOW)
    saved, failing = (create("Incident", id=key, repository=repository, **times) for key in (1, 2))
    for incident, job_id in ((saved, 1), (saved, 3), (failing, 2), (failing, 3)):
        create("IncidentJob", incident=incident, job_id=job_id)
    for job_id in (1, None):
        create("Report", run=run, attempt=1, job_id=job_id)
    for key, period in enumerate([(ago(days=91), NOW), (ago(days=56), NOW), (None, None)], 1):
        facts = {"position": key, "recovered": key == 1, "generic": False, "happened_at": NOW}
        failure = create("Failure", id=key, repository=repository, job=job, **facts)
        reads = {"reads_from": period[0], "reads_until": period[1]}
        create(
            "FailureVerdict", failure=failure, repository=repository, incident=saved if key == 1 else failing, **reads
        )


@pytest.mark.django_db(transaction=True)
@pytest.mark.slow
def test_an_upgrade_of_the_first_release(subtests):
    migrate("hud", "0001")
    try:
        write_released_rows()
        indexes = search_indexes()
    finally:
        migrate()

    with subtests.test("it keeps the rows and the indexes that are there"):
        assert queue.claim(Q(kind=WorkKind.POLL)).get_kind_display() == "Check the repository"
        assert search_indexes().items() >= indexes.items()

    with subtests.test("it counts the GPUs of usage logs, and queues the jobs whose hours change"):
        assert dict(Job.objects.values_list("id", "monitored_gpus")) == {1: 4, 2: 4, 3: None}
        assert list(Change.objects.filter(kind=Change.Kind.REBUILD).values_list("key", flat=True)) == ["1"]
        assert Work.objects.filter(kind="triage").exists()

    with subtests.test("it marks the verdicts that read a sparse trunk's longer period"):
        assert dict(FailureVerdict.objects.values_list("pk", "reads_sparse_trunk")) == {1: True, 2: False, 3: False}

    with subtests.test("it gives reports the times of their jobs"):
        assert dict(Report.objects.values_list("job", "happened_at")) == {1: NOW, None: None}

    with subtests.test("it marks the jobs that each incident failed"):
        assert set(IncidentJob.objects.filter(failed_job=True).values_list("incident", "job")) == {(2, 2), (2, 3)}


@on_postgres
@pytest.mark.django_db(transaction=True)
def test_an_upgrade_creates_the_search_indexes():
    migrate("hud", "0001")
    drop_search_indexes()
    migrate()
    assert set(search_indexes()) == SEARCH_INDEXES


@on_postgres
@pytest.mark.django_db(transaction=True)
def test_migrating_again_creates_search_indexes_that_were_skipped():
    drop_search_indexes()
    migrate()
    assert set(search_indexes()) == SEARCH_INDEXES


def test_a_new_kind_of_work_needs_no_migration(monkeypatch):
    monkeypatch.setattr("hud.core.models.work.WorkKind", TextChoices("WorkKind", [*WorkKind.names, "NEW"]))
    assert ("NEW", "New") in list(Work._meta.get_field("kind").choices)
    loader = MigrationLoader(None)
    assert MigrationAutodetector(loader.project_state(), ProjectState.from_apps(apps)).changes(loader.graph) == {}
