"""A simulated repository, the local GitHub that serves it, and the database that it is synced into."""

import signal
import socket
from contextlib import nullcontext

import pytest
from django.conf import settings as configured
from django.utils import timezone

from hud.core.services.garbage_collection import spare_loaded_objects
from hud.simulator.github import LocalGitHub
from hud.simulator.github.webhooks import Webhooks
from hud.simulator.world import World
from hud.sync.services.repositories import add_repository, request_sync
from tests.support.clock import ago
from tests.support.servers import postgres_server
from tests.support.webhooks import SECRET
from tests.support.work import drain


def pytest_configure():
    # A run in the background ignores Ctrl-C, and would pass that on to the servers that tests stop with it.
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.hookimpl(wrapper=True)
def pytest_collection_modifyitems(items):
    # The run on PostgreSQL repeats only the tests that use the database.
    if "postgresql" in configured.DATABASES["default"]["ENGINE"]:
        items[:] = [item for item in items if "db" in item.fixturenames or item.get_closest_marker("django_db")]
    # A file stays in one process, with its fixtures. The browser tests share one demo.
    for item in items:
        folder = item.path.parent.name
        item.add_marker(pytest.mark.xdist_group(folder if folder == "e2e" else f"{folder}.{item.path.stem}"))
    yield
    # After pytest-django's own sorting. The longest files go first, so that no core idles at the end.
    items.sort(key=lambda item: not item.get_closest_marker("long"))


def pytest_collection_finish():
    spare_loaded_objects()


@pytest.fixture(scope="session")
def django_db_modify_db_settings():
    database = configured.DATABASES["default"]
    with postgres_server(database["PORT"]) if "postgresql" in database["ENGINE"] else nullcontext():
        yield


@pytest.fixture(autouse=True)
def no_network(monkeypatch):
    resolve = socket.getaddrinfo

    def only_loopback(host, *arguments, **options):
        assert host in ("127.0.0.1", "localhost"), f"a test tried to reach {host}"
        return resolve(host, *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", only_loopback)
    monkeypatch.setattr("ingest.sources.http.RETRY_WAITS", (0, 0))


@pytest.fixture
def world():
    return World()


@pytest.fixture
def github(world, settings, tmp_path):
    with LocalGitHub(world, clock=lambda: timezone.now()) as server:
        settings.GITHUB_API_URL = server.url
        settings.GITHUB_TOKEN = server.token
        settings.HUD_DATA_DIR = tmp_path
        settings.MEDIA_ROOT = tmp_path / "files"
        yield server


@pytest.fixture
def sync(db, github, world):
    """Call it to bring the database up to date with `world`. It returns the Repository."""

    def sync(since=None, **fields):
        since = since or ago(days=30)
        repository = add_repository(world.name, since)
        type(repository).objects.filter(pk=repository.pk).update(**fields)
        request_sync(repository, since)
        drain()
        repository.refresh_from_db()
        return repository

    return sync


@pytest.fixture
def hooks(github):
    return Webhooks(github)


@pytest.fixture
def deliver(db, client, settings):
    """Call it to post webhooks. It returns the last response."""
    settings.GITHUB_WEBHOOK_SECRET = SECRET

    def deliver(*webhooks, secret=SECRET, content_type="application/json"):
        for webhook in webhooks:
            headers = webhook.headers(secret) | {"Content-Type": content_type}
            response = client.generic("POST", "/webhooks/github", webhook.body, content_type, headers=headers)
        return response

    return deliver
