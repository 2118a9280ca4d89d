"""Uploads that meet a full disk, or each other."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Barrier

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import connection
from django.test import Client

from hud.accounts.services.tokens import create_token
from hud.ci.models import Job
from hud.simulator.formats.junit import Case, junit_xml
from hud.sync.services.local_repositories import add_local_repository

REPORT = junit_xml([Case(f"test_nn.py::TestNN::test_{number}", "failed", message="x" * 99) for number in range(200)])


@pytest.fixture
def post(db, github):
    token = create_token(add_local_repository("a/b", private=False), "bench", "upload", "root")

    def post():
        form = {"sha": "a" * 40, "files": [SimpleUploadedFile("report.xml", REPORT)]}
        return Client().post("/api/v1/repos/a/b/uploads", form, headers={"Authorization": f"Bearer {token}"})

    return post


def test_a_body_that_cannot_be_spooled_gets_507(post, settings, monkeypatch):
    settings.FILE_UPLOAD_MAX_MEMORY_SIZE = 0
    with Path("/dev/full").open("wb", buffering=0) as full:
        monkeypatch.setattr("django.core.files.temp.NamedTemporaryFile", lambda **_: full)
        response = post()
    assert (response.status_code, response.json()) == (507, {"detail": "The server's disk is full."})


@pytest.mark.django_db(transaction=True)
def test_a_full_database_gets_507_and_the_upload_can_be_repeated(post):
    fill, empty = {
        "sqlite": ("PRAGMA max_page_count = 1", "PRAGMA max_page_count = 1000000000"),
        "postgresql": (
            "CREATE FUNCTION no_room() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE disk_full; END';"
            "CREATE TRIGGER no_room BEFORE INSERT ON hud_failure EXECUTE FUNCTION no_room()",
            "DROP FUNCTION no_room CASCADE",
        ),
    }[connection.vendor]
    with connection.cursor() as cursor:
        cursor.execute("VACUUM" if connection.vendor == "sqlite" else "SELECT 1")
        cursor.execute(fill)
        try:
            assert post().status_code == 507
        finally:
            cursor.execute(empty)
    assert post().json()["tests"]["failed"] == 200


@pytest.mark.skipif(connection.vendor != "postgresql", reason="threads cannot share SQLite's database in memory")
@pytest.mark.django_db(transaction=True)
def test_simultaneous_uploads_create_one_job(post):
    together = Barrier(4)

    def send(_):
        together.wait()
        try:
            return post().json()["created"]
        finally:
            connection.close()

    with ThreadPoolExecutor(4) as pool:
        assert sorted(pool.map(send, range(4))) == [False, False, False, True]
    assert Job.objects.get().failures.count() == 200
