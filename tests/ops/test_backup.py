"""Backups in this process, on whichever database the tests use. test_compose.py moves one between the two."""

import gzip
import io
import math
import tarfile
from datetime import timedelta

import orjson
import pytest
import zstandard
from django.apps import apps
from django.contrib.auth.models import Permission, User
from django.core.files.storage import default_storage
from django.core.management import CommandError, call_command
from django.db import connection
from django.db.migrations.recorder import MigrationRecorder
from django.utils import timezone

from hud.ci.models import Failure, Job, JobLog, Pack
from hud.core.models import Repository
from hud.core.services.encryption import encrypt
from hud.core.services.storage import stored_names
from hud.github.models import GitHubApp
from hud.ops.services.backup import writing
from hud.ops.services.backup.format import EXCLUDED_TABLES
from hud.sync.services.repositories import remove_repository
from tests.support.histories import add_failed_job

pytestmark = [pytest.mark.django_db(transaction=True), pytest.mark.long]


def hud(*arguments):
    out = io.StringIO()
    call_command(*map(str, arguments), stdout=out)
    return out.getvalue()


def everything():
    def plain(row):
        return {name: bytes(value) if isinstance(value, memoryview) else value for name, value in row.items()}

    models = [
        model for model in apps.get_models(include_auto_created=True) if model._meta.label_lower not in EXCLUDED_TABLES
    ]
    rows = {model: list(map(plain, model.objects.order_by("pk").values())) for model in models}
    return rows, {name: default_storage.open(name).read() for name in stored_names()}


def unpacked(path):
    return zstandard.ZstdDecompressor().stream_reader(path.read_bytes()).read()


def repacked(path, change):
    """`change` takes and returns the members' contents by name."""
    with tarfile.open(fileobj=io.BytesIO(unpacked(path))) as archive:
        members = {member.name: archive.extractfile(member).read() for member in archive}
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        for name, content in change(members).items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return packed.getvalue()


@pytest.fixture
def repository(world, sync):
    for hours in (5, 4):
        add_failed_job(world, hours)
    return sync()


@pytest.fixture
def backup(tmp_path):
    return tmp_path / "backup.tar.zst"


@pytest.mark.slow
def test_every_row_and_file_comes_back(in_bucket, repository, backup, client, monkeypatch):
    monkeypatch.setattr(writing, "CHUNK_BYTES", 500)
    user = User.objects.create_user("Zoë\u2028\t\\N\r\n")
    user.user_permissions.add(Permission.objects.first())
    client.force_login(user)
    Pack.objects.update(seconds=math.inf)
    Repository.objects.update(swept_at={"a": [None, 2**63, "\\u0000 \N{ROCKET}"]})
    before = everything()
    assert "and 2 files" in hud("backup", backup)
    assert backup.stat().st_mode & 0o777 == 0o600
    assert client.session.session_key.encode() not in unpacked(backup)
    remove_repository(repository)
    User.objects.all().delete()
    assert "and 2 files" in hud("restore", backup)
    assert everything() == before
    assert User.objects.create_user("next").pk > user.pk


@pytest.mark.slow
def test_data_is_replaced_only_when_asked_and_only_by_a_whole_backup(repository, backup, tmp_path):
    hud("backup", backup)
    with pytest.raises(CommandError, match="exists already"):
        hud("backup", backup)
    Job.objects.update(name="changed since")
    before = everything()
    packed = backup.read_bytes()
    other = tmp_path / "other"
    with pytest.raises(CommandError, match=r"is not empty\. Add --replace"):
        hud("restore", backup)

    def manifest_with(**changes):
        def change(members):
            return members | {"manifest.json": orjson.dumps(orjson.loads(members["manifest.json"]) | changes)}

        return repacked(backup, change)

    for content, cause in [
        (b"", "not a backup"),
        (b"SQLite format 3\0" * 99, "not a backup"),
        (packed[: len(packed) * 2 // 3], "damaged"),
        (packed[:-1] + bytes([packed[-1] ^ 1]), "damaged"),
        (unpacked(backup).partition(b"end.json")[0], "cut short"),
        (repacked(backup, lambda all: {key: all[key] for key in all if "hud.pack/" not in key}), "are missing"),
        (repacked(backup, lambda all: all | {"files/../beside": b"x"}), "outside the storage"),
        (manifest_with(version=2), "newer version"),
        (manifest_with(migrations=[["hud", "9999_later"]]), "newer version"),
        (manifest_with(columns={"hud.job": ["id"]}), "not those of this version"),
    ]:
        other.write_bytes(content)
        with pytest.raises(CommandError, match=f"nothing was restored: .*{cause}"):
            hud("restore", other, "--replace")
        assert everything() == before
    other.write_bytes(gzip.compress(unpacked(backup)))
    hud("restore", other, "--replace")
    assert not Job.objects.filter(name="changed since").exists()


def test_the_secret_key_is_left_out_unless_it_is_asked_for(repository, backup, tmp_path, settings):
    GitHubApp.objects.create(id=1, sealed_private_key=encrypt("the App's key"))
    assert "The backup does not include the secret key" in hud("backup", backup, "--without-logs")
    with_key = tmp_path / "with-key"
    hud("backup", with_key, "--with-secret-key")
    for secret in ("for tests", "the App's key", f"files/{JobLog.objects.first().stored_as}"):
        assert secret.encode() not in unpacked(backup)
    settings.SECRET_KEY = "another"
    (tmp_path / "secret-key").write_text("another")
    assert "encrypted with another key" in hud("restore", backup, "--replace")
    assert "The backup's secret key is in" in hud("restore", with_key, "--replace")
    assert [path.read_text() for path in sorted(tmp_path.glob("secret-key*"))] == ["for tests", "another"]


def test_a_backup_does_not_upgrade_the_database_and_a_restore_does(repository, backup):
    def is_current():
        return MigrationRecorder(connection).migration_qs.filter(app="sessions").exists()

    call_command("migrate", "sessions", "zero", verbosity=0)
    try:
        hud("backup", backup)
        assert not is_current()
        Repository.objects.update(since=timezone.now() + timedelta(days=1))
        hud("restore", backup, "--replace")
        assert (is_current(), Repository.objects.get().since) == (True, repository.since)
        MigrationRecorder(connection).record_applied("hud", "9999_later")
        with pytest.raises(CommandError, match="a newer version of GPU HUD has changed this database"):
            hud("restore", backup, "--replace")
        MigrationRecorder(connection).record_unapplied("hud", "9999_later")
    finally:
        call_command("migrate", verbosity=0)


@pytest.mark.slow
def test_a_backup_of_the_first_release_replaces_an_upgraded_database(repository, backup):
    # As 0.1.0 stored them: each excerpt whole in its row.
    excerpt = "Traceback\n" * 50
    Failure.objects.update(excerpt_text=excerpt, shared_text=None)
    call_command("migrate", "hud", "0001", verbosity=0)
    try:
        hud("backup", backup)
    finally:
        call_command("migrate", verbosity=0)
    Repository.objects.update(since=timezone.now() + timedelta(days=1))
    before = everything()
    damaged = backup.with_name("damaged")
    damaged.write_bytes(repacked(backup, lambda members: dict(list(members.items())[:-1])))
    with pytest.raises(CommandError, match="cut short"):
        hud("restore", damaged, "--replace")
    assert everything() == before

    hud("restore", backup, "--replace")

    assert Repository.objects.get().since == repository.since
    assert [failure.excerpt_text for failure in Failure.objects.filter(excerpt_text__icontains="trace")] == [
        excerpt
    ] * 2
