import pytest
from django.apps import apps
from django.core.management import call_command
from django.db import connection
from django.db.migrations.autodetector import MigrationAutodetector
from django.db.migrations.loader import MigrationLoader
from django.db.migrations.state import ProjectState
from django.db.models import TextChoices

from hud.core.models import Work
from hud.core.models.work import WorkKind
from hud.core.services import queue
from tests.support.clock import ago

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


@pytest.mark.django_db(transaction=True)
def test_an_upgrade_keeps_the_rows_and_the_indexes_that_are_there():
    migrate("hud", "0001")
    try:
        released = MigrationLoader(None).project_state(("hud", "0001_initial")).apps
        now = ago(days=1)
        repository = released.get_model("hud.Repository").objects.create(full_name="a/b", slug="a/b", since=now)
        work = {"kind": "poll", "priority": 10, "happened_at": now, "due_at": now, "stamp": 1, "leased_until": now}
        released.get_model("hud.Work").objects.create(repository=repository, **work)
        indexes = search_indexes()
    finally:
        migrate()
    assert queue.claim(queue.ALL_WORK).get_kind_display() == "Check the repository"
    assert search_indexes().items() >= indexes.items()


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
