"""A bucket on moto's S3 server."""

import uuid
from dataclasses import dataclass

import pytest

from hud.site import environment
from tests.support.servers import free_port


@dataclass
class Bucket:
    client: object
    name: str
    variables: dict

    def keys(self):
        return [item["Key"] for item in self.client.list_objects_v2(Bucket=self.name).get("Contents", [])]


@pytest.fixture(scope="session")
def s3_url():
    # Here, since both are slow to import.
    from moto.server import ThreadedMotoServer

    port = free_port()
    server = ThreadedMotoServer("127.0.0.1", port, verbose=False)
    server.start()
    yield f"http://127.0.0.1:{port}"
    server.stop()


@pytest.fixture
def bucket(s3_url):
    import boto3

    name = f"hud-{uuid.uuid4().hex}"
    keys = {"aws_access_key_id": "test", "aws_secret_access_key": "test"}
    client = boto3.client("s3", "us-east-1", endpoint_url=s3_url, **keys)
    client.create_bucket(Bucket=name)
    variables = {name.upper(): value for name, value in keys.items()}
    variables |= {"HUD_STORAGE_URL": f"s3://{name}/ci", "AWS_ENDPOINT_URL": s3_url, "AWS_EC2_METADATA_DISABLED": "true"}
    return Bucket(client, name, variables)


@pytest.fixture
def in_bucket(bucket, settings, monkeypatch):
    """This process stores its files in the bucket."""
    for name, value in bucket.variables.items():
        monkeypatch.setenv(name, value)
    settings.HUD_STORAGE_URL = bucket.variables["HUD_STORAGE_URL"]
    settings.STORAGES = settings.STORAGES | {"default": environment.storage(settings.HUD_STORAGE_URL)}
    return bucket
