"""A simulated repository, the local GitHub that serves it, and the database that it is synced into."""

import signal
import socket
from contextlib import ExitStack, nullcontext
from dataclasses import astuple
from urllib.parse import urlsplit

import pytest
from django.conf import settings as configured
from django.db import connection
from django.utils import timezone

from hud.core.models import Repository
from hud.core.services.garbage_collection import spare_loaded_objects
from hud.github.services import client as github_client
from hud.github.services.budget import budget_of
from hud.simulator.github import LocalGitHub
from hud.simulator.github.webhooks import Webhooks
from hud.simulator.world import World
from hud.sync.services.repositories import add_repository, request_sync
from tests.support.clock import ago, real_clock, simulated_clock
from tests.support.databases import migrated_copy
from tests.support.servers import postgres_server
from tests.support.snapshots import Snapshots
from tests.support.webhooks import SECRET
from tests.support.work import drain

IN_MEMORY = "file:memorydb_default?mode=memory&cache=shared"
# With these a test can watch the code that a snapshot would stand in for.
WATCHING_FIXTURES = {"caplog", "django_assert_num_queries", "django_assert_max_num_queries"}
# All their tests run against a real server.
ON_THE_REAL_CLOCK = ("e2e/*", "faults/check_*")


def pytest_configure():
    # A run in the background ignores Ctrl-C, and would pass that on to the servers that tests stop with it.
    signal.signal(signal.SIGINT, signal.default_int_handler)


def process_group(item):
    """Name the tests that run in one process with this one. As a rule they are its file, which shares fixtures."""
    folder = item.path.parent.name
    if folder == "e2e":
        # They share one demo.
        return folder
    if getattr(item.obj, "is_hypothesis_test", False):
        # Hypothesis first reads every loaded module, once in each process.
        return "hypothesis"
    return f"{folder}.{item.path.stem}"


@pytest.hookimpl(wrapper=True)
def pytest_collection_modifyitems(items):
    # The run on PostgreSQL repeats only the tests that use the database.
    if "postgresql" in configured.DATABASES["default"]["ENGINE"]:
        items[:] = [item for item in items if "db" in item.fixturenames or item.get_closest_marker("django_db")]
    for item in items:
        item.add_marker(pytest.mark.xdist_group(process_group(item)))
    yield
    # After pytest-django's own sorting. The longest files go first, so that no core idles at the end.
    items.sort(key=lambda item: not item.get_closest_marker("long"))


def pytest_collection_finish():
    spare_loaded_objects()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    # A hook, so that fixtures of every scope see the test's clock.
    is_real = item.get_closest_marker("real_clock") or any(map(item.path.match, ON_THE_REAL_CLOCK))
    with real_clock() if is_real else simulated_clock():
        return (yield)


@pytest.fixture(scope="session")
def django_db_modify_db_settings(django_db_use_migrations):
    database = configured.DATABASES["default"]
    if connection.vendor == "postgresql":
        provided = postgres_server(database["PORT"])
    else:
        database["TEST"]["NAME"] = IN_MEMORY
        provided = migrated_copy(IN_MEMORY) if django_db_use_migrations else nullcontext()
    with provided:
        yield


@pytest.fixture(autouse=True)
def no_network():
    resolve = socket.getaddrinfo

    def only_loopback(host, *arguments, **options):
        assert host in ("127.0.0.1", "localhost"), f"a test tried to reach {host}"
        return resolve(host, *arguments, **options)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(socket, "getaddrinfo", only_loopback)
        patch.setattr("ingest.sources.http.RETRY_WAITS", (0, 0))
        yield


@pytest.fixture(scope="module")
def snapshots():
    return Snapshots()


@pytest.fixture
def once(db, snapshots, monkeypatch, request):
    """Call it with a function that fills the database, and with what that reads. It returns the function's result.

    A later test of the file with the same inputs gets a copy of the rows. On PostgreSQL each test computes its own.
    """
    is_watched = connection.vendor != "sqlite" or not WATCHING_FIXTURES.isdisjoint(request.fixturenames)

    def once(compute, *inputs):
        is_patched = vars(monkeypatch) != vars(pytest.MonkeyPatch())
        return compute() if is_watched or is_patched else snapshots.run(compute, (compute.__qualname__, inputs), stack)

    with ExitStack() as stack:
        yield once


@pytest.fixture
def world():
    return World()


@pytest.fixture(scope="module")
def github_ports():
    """The last is used again while it is free, since stored rows name GitHub's URL."""
    return [0]


@pytest.fixture
def github(world, github_ports, settings, tmp_path):
    for cached in (budget_of, github_client._transport, github_client._app_transport):
        cached.cache_clear()
    with ExitStack() as stack:
        try:
            server = stack.enter_context(LocalGitHub(world, clock=lambda: timezone.now(), port=github_ports[-1]))
        except OSError:
            server = stack.enter_context(LocalGitHub(world, clock=lambda: timezone.now()))
        github_ports.append(urlsplit(server.url).port)
        settings.GITHUB_API_URL = server.url
        settings.GITHUB_TOKEN = server.token
        settings.HUD_DATA_DIR = tmp_path
        settings.MEDIA_ROOT = tmp_path / "files"
        yield server


@pytest.fixture
def sync(once, github, world, request):
    """Call it to bring the database up to date with `world`. It returns the Repository."""

    def sync(since=None, **fields):
        since = since or ago(days=30)

        def run():
            repository = add_repository(world.name, since)
            Repository.objects.filter(pk=repository.pk).update(**fields)
            request_sync(repository, since)
            drain()
            return repository.pk, github.requests, github.budget.used, github.budget.reset

        tests_the_sync = request.path.is_relative_to(request.config.rootpath / "tests" / "sync")
        is_plain = type(github) is LocalGitHub and not (github.requests or github.faults.waiting or github.faults.rate)
        if tests_the_sync or not is_plain:
            return Repository.objects.get(pk=run()[0])
        inputs = world, since, fields, github.quirks, github.logins, astuple(github.budget)
        key, github.requests[:], github.budget.used, github.budget.reset = once(run, *inputs)
        return Repository.objects.get(pk=key)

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
