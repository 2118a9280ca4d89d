import json
import random

import pytest
from django.core.exceptions import ImproperlyConfigured
from django.core.files.storage import default_storage

from hud.ci.models import JobLog
from hud.ci.queries.stored_logs import read_lines
from hud.core.models import Work
from hud.site import environment
from hud.site.worker import BlockedError
from hud.sync.services.repositories import remove_repository
from tests.support.histories import add_failed_job
from tests.support.servers import free_port


@pytest.mark.slow
def test_a_log_is_kept_in_the_bucket_and_read_from_the_wanted_chunk_on(world, sync, in_bucket, client, tmp_path):
    noise = random.Random(1)
    job = add_failed_job(world, text="\n".join(f"row {n} {noise.randbytes(100).hex()}" for n in range(15_000)))
    repository = sync()
    log = JobLog.objects.get()
    assert (in_bucket.keys(), (tmp_path / "files").exists()) == ([f"ci/{log.stored_as}"], False)
    whole = b"".join(client.get(f"/{world.name}/job/{job.id}/log.txt").streaming_content).decode().split("\n")
    assert sum(" row " in line for line in whole) == 15_000

    ranges = []
    events = default_storage.bucket.meta.client.meta.events
    events.register("before-send.s3.GetObject", lambda request, **_: ranges.append(request.headers["Range"]))
    assert read_lines(log, 14_990, 2) == [(14_990, whole[14_989]), (14_991, whole[14_990])]
    assert ranges == [f"bytes={log.chunks[-1][0]}-".encode()] != [b"bytes=0-"]

    remove_repository(repository)
    assert in_bucket.keys() == []


def test_work_waits_for_a_bucket_that_is_missing(world, sync, in_bucket):
    add_failed_job(world)
    in_bucket.client.delete_bucket(Bucket=in_bucket.name)
    with pytest.raises(BlockedError, match=r"nothing can be stored in s3://.*NoSuchBucket"):
        sync()
    waiting = Work.objects.get(kind="log")
    assert (waiting.tries, waiting.set_aside, "NoSuchBucket" in waiting.error) == (0, False, True)
    in_bucket.client.create_bucket(Bucket=in_bucket.name)
    sync()
    assert len(in_bucket.keys()) == 1


def test_work_waits_for_a_bucket_that_refuses_writes(world, sync, in_bucket, client):
    add_failed_job(world)
    objects = f"arn:aws:s3:::{in_bucket.name}/*"
    denial = {"Effect": "Deny", "Principal": "*", "Action": "s3:PutObject", "Resource": objects}
    in_bucket.client.put_bucket_policy(Bucket=in_bucket.name, Policy=json.dumps({"Statement": [denial]}))
    with pytest.raises(BlockedError, match=r"nothing can be stored in s3://.*(403|AccessDenied)"):
        sync()
    waiting = Work.objects.get(kind="log")
    assert (waiting.tries, waiting.set_aside) == (0, False)
    assert "nothing can be stored in s3://" in client.get(f"/repos/{world.name}/status").text
    in_bucket.client.delete_bucket_policy(Bucket=in_bucket.name)
    sync()
    assert in_bucket.keys() == [f"ci/{JobLog.objects.get().stored_as}"]


def test_only_the_log_page_needs_the_bucket(world, sync, in_bucket, client, settings, monkeypatch):
    job = add_failed_job(world)
    sync()
    page = f"/{world.name}/job/{job.id}"
    in_bucket.client.delete_object(Bucket=in_bucket.name, Key=in_bucket.keys()[0])
    assert client.get(f"{page}/log").status_code == 404

    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{free_port()}")
    monkeypatch.setattr("botocore.endpoint.time.sleep", lambda seconds: None)
    settings.STORAGES = settings.STORAGES | {"default": environment.storage(settings.HUD_STORAGE_URL)}
    assert [client.get(path).status_code for path in (page, f"{page}/log")] == [200, 503]


@pytest.mark.parametrize("address", ["s3://key:secret@bucket", "s3://host:9000/bucket", "s3://bucket?endpoint=x"])
def test_a_url_with_more_than_a_bucket_says_where_the_rest_goes(address):
    with pytest.raises(ImproperlyConfigured, match="AWS_ENDPOINT_URL") as refusal:
        environment.storage(address)
    assert "secret@" not in str(refusal.value)
