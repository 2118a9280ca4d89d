"""Walks every route as people without rights. They must find no trace of a private repository, and change nothing.

The public repository has a private upstream and a private fork, which share its test.
"""

import re
from itertools import product

import pytest
from django.apps import apps
from django.contrib.auth.models import User
from django.test import Client
from django.utils import timezone

from hud.accounts.models import ApiToken
from hud.bot.models import BotCommand
from hud.ci.models import Failure, Job, Pack, PullRequest
from hud.core.models import Repository
from hud.mail.models import AlertChannel, Message, Subscription, WeeklyReport
from hud.simulator.formats import Sample, usage_log, zip_archive
from hud.simulator.formats.image_build import image_build_log
from hud.simulator.github import LocalGitHub
from hud.simulator.world import World
from hud.sync.services.repositories import add_repository, request_sync
from hud.triage.models import Incident, Waiver
from tests.support.clock import ago
from tests.support.releases import TEST, run_test
from tests.support.routes import routes
from tests.support.work import drain

pytestmark = [pytest.mark.django_db, pytest.mark.long]

PUBLIC = "example/torch"
UPSTREAM = "secret/upstream"
FORK = "secret/fork"
CSV_NAMES = {
    "lanes-csv": ("lanes", "configs", "days"),
    "lane-csv": ("runs", "days", "changes", "timings"),
    "planner-csv": ("plans", "checks"),
}
# Valid in every form at once.
FIELDS = {
    "change": "assign",
    "value": "kim",
    "verdict": "flaky",
    "reason": "Because",
    "owner": "kim",
    "days": 3,
    "test": TEST,
    "name": "bench",
    "scope": "upload",
    "username": "kim",
    "role": "reader",
    "action": "remove",
    "focus": "mi300",
    "rules": "",
    "save": "",
    "release_branches": "stable/*",
    "address": "kim@example.com",
    "topics": "regression",
}


def write_history(world, word, original=None):
    """A regression that is fixed on main and lives on in a release. `word` is in every name."""
    branch = f"release/{word}"
    job_fields = {"prefix": word, "runner": f"{word}-host", "error": f"KeyError: {word}"}
    job_fields["pool"] = f"linux.rocm.gpu.mi250.1.{word}"
    for hours, mark in zip((40, 30, 20, 10), ".FF.", strict=True):
        fix = world.add_commit(ago(hours=hours), message=f"Change {word}", author=word, files=[f"{word}.py"])
        job = run_test(world, fix, mark, **job_fields)
        if hours == 20:
            picked = f"\n\n(cherry picked from commit {(original or fix).sha})"
            for _ in range(2):
                commit = world.add_commit(ago(hours=19), branch=branch, message=f"Pick {word}{picked}")
                run_test(world, commit, "F", branch=branch, **job_fields)
    samples = usage_log(job.started_at, [Sample(gpus=(50,), gpu_memory=(9,))] * 3, job_id=job.id)
    world.add_artifact(job.run, f"usage-log-runattempt1-test_{job.id}", zip_archive({"usage_log.txt": samples}))
    pull = world.add_pull(ago(hours=5), title=f"Try {word}", author=word)
    run_test(world, pull.head, "F", pull=pull, **job_fields)
    nightly = world.add_run(fix, workflow=f"Docker {word}", event="schedule")
    tag = "pytorch-nightly-abcdef01-rocm7.1.0-ubuntu24.04-py3.12-gfx950-dcgpu"
    world.add_job(nightly, f"Build {word}", log=image_build_log(f"docker.io/{word}/torch", tag))
    return fix


def add_decisions(admin, name, word):
    """What people add, through the pages."""
    subscription = {"address": f"{word}@example.com", "weekday": 0, "hour": 8, "time_zone": "UTC", "is_list": "on"}
    for page, fields in (
        ("waivers", {"job_name": f"Docker {word}", "owner": word, "days": 3, "reason": word}),
        ("tokens", {"name": word, "scope": "read"}),
        ("alerts", {"address": f"{word}@example.com", "topics": "regression"}),
        ("subscriptions", subscription),
        ("subscriptions", {**subscription, "action": "test"}),
    ):
        assert admin.post(f"/repos/{name}/{page}", fields).status_code in (200, 302)


@pytest.fixture
def site(github, settings, admin_client):
    """What a visitor could not know of the private repositories without being told."""
    secrets = {"secret"}
    original = None
    for name, word, upstream in ((UPSTREAM, "secret", ""), (PUBLIC, "open", UPSTREAM), (FORK, "secret", PUBLIC)):
        world = World(name, private=name != PUBLIC)
        original = write_history(world, word, original)
        with LocalGitHub(world, token=github.token) as server:
            settings.GITHUB_API_URL = server.url
            repository = add_repository(name, ago(days=9))
            Repository.objects.filter(pk=repository.pk).update(upstream=upstream)
            request_sync(repository, ago(days=9))
            drain()
            add_decisions(admin_client, name, word)
            command = {"comment_id": 1, "pull": 1, "author": word, "word": "help", "created_at": ago(hours=1)}
            BotCommand.objects.create(repository=repository, answered=True, **command)
            drain()
        if name == UPSTREAM:
            # The public repository's own commit names this one.
            public_sha = original.sha
        if world.private:
            secrets |= {sha[:7] for sha in world.commits if sha != public_sha} | {str(key) for key in world.runs}
    return secrets


def keys_of(name):
    """A value for each parameter of a route, from this repository."""
    of_repository = {"repository__slug": name}
    failure = Failure.objects.filter(**of_repository, test=TEST, job__pull=None).earliest("happened_at")
    job = failure.job
    pack = Pack.objects.filter(file__repository__slug=name).first()
    rows = {"incident": Incident, "waiver": Waiver, "subscription": Subscription, "channel": AlertChannel}
    rows |= {"message": Message, "token": ApiToken, "weekly": WeeklyReport, "command": BotCommand}
    keys = {f"{key}_id": model.objects.filter(**of_repository).earliest("pk").pk for key, model in rows.items()}
    keys |= {"job_id": job.id, "run_id": job.run_id, "lane_id": job.lane_id, "sha": job.sha, "digest": failure.digest}
    keys |= {"report_id": pack.report_id, "file_id": pack.file_id, "key": keys["subscription_id"], "token": "wrong"}
    keys |= {"note_id": 1}
    keys |= {"number": PullRequest.objects.filter(**of_repository).first().number, "branch": "main"}
    keys |= {"user_id": User.objects.get(is_superuser=True).pk, "host": job.host, "pool": job.pool}
    return keys | {"monitored": Job.objects.filter(**of_repository, usage__isnull=False).first().id}


def queries_of(route, keys):
    """Some routes name their subject in the query."""
    name = route.name or ""
    lane = {"id": keys["lane_id"]}
    if name.startswith(("lane", "planner")):
        return [lane]
    subject = next((word for word in ("host", "pool") if name.startswith(word)), None)
    if subject:
        return [{"name": keys[subject]}]
    if name.startswith("search"):
        return [{"q": keys[key]} for key in ("sha", "job_id", "host")] + [{"q": "e"}, {"q": "KeyError"}]
    if "compar" in name or name == "list_one_sided_tests":
        return [{}, {"change": keys["run_id"]}, {"a_pool": keys["pool"], "b_pr": keys["number"]}]
    if name in ("jobs", "run", "utilization", "utilization-csv"):
        return [{}, {"lane": keys["lane_id"]}, {"job": keys["monitored"]}]
    if name == "list_test_runs":
        return [{"test": TEST}]
    return [{"id": TEST} if name == "test" else {}]


def urls(name, keys):
    """Each route with the keys given, under the repository named."""
    owner, repo = name.split("/")
    for route in routes():
        overrides = {"report_id": keys["weekly_id"]} if "/reports/" in route.pattern else {}
        overrides |= {"job_id": keys["monitored"]} if route.name == "get_job_usage" else {}
        for table, query in product(CSV_NAMES.get(route.name, [""]), queries_of(route, keys)):
            yield route, route.path({**keys, **overrides, "owner": owner, "repo": repo, "name": table}), query


def answer(client, url, query):
    """The status and all that was sent, without what only repeats the request."""
    response = client.get(url, query)
    body = b"".join(response.streaming_content) if response.streaming else response.content
    # A GET of a form's URL is sent to the URL above it.
    if url.startswith(response.get("Location", "no redirect")):
        del response["Location"]
    text = f"{dict(response.headers)} {body.decode()}"
    text = re.sub(
        r"next=[^\"']*|name=\"csrfmiddlewaretoken\" value=\"\w+\"|'(Content-Length|X-Request-ID)': '\w+'", "", text
    )
    for value in (*query.values(), url.rpartition("/")[2]):
        text = text.replace(str(value), "") if len(str(value)) > 6 else text
    return response.status_code, text


def everything_stored():
    # Any signed-in user's POST tells open pages to refresh, which changes no data.
    return {
        model: list(model.objects.order_by("pk").values(*(f.name for f in model._meta.fields if f.name != "revision")))
        for model in (User, *apps.get_app_config("hud").get_models())
        if model.__name__ != "Attempts"
    }


@pytest.mark.slow
def test_people_without_rights_see_nothing_private_and_change_nothing(site, admin_client, subtests):
    visitor = Client()
    reader = Client()
    reader.force_login(User.objects.create_user("reader", last_login=timezone.now()))
    public = keys_of(PUBLIC)
    private = keys_of(UPSTREAM)
    refused = set()

    def traces(text):
        return [secret for secret in site if secret in text.lower()]

    with subtests.test("the walk is able to find a trace on every route"):
        private_urls = [
            (route, url, query) for route, url, query in urls(UPSTREAM, private) if "repo" in route.parameters
        ]
        works = set()
        for route, url, query in private_urls:
            if route not in works and admin_client.get(url, query).status_code != 404:
                works.add(route)
        assert [route for route, _, _ in private_urls if route not in works] == []
        assert traces(answer(admin_client, f"/repos/{PUBLIC}/branches", {})[1])

    # Any reader of Track record queues a refresh of its figures, once.
    visitor.get(f"/repos/{PUBLIC}/track-record")

    for who, client in (("stranger", visitor), ("reader", reader)):
        before = everything_stored()
        with subtests.test("a private repository answers as one that does not exist", who=who):
            for route, url, query in private_urls:
                absent = url.replace(UPSTREAM, "nobody/nothing")
                assert answer(client, url, query) == answer(client, absent, query), route

        with subtests.test("no other route shows it, even when given its keys", who=who):
            asked = {(url, str(query)): query for keys in (public, private) for _, url, query in urls(PUBLIC, keys)}
            leaks = {(url, text): traces(answer(client, url, query)[1]) for (url, text), query in asked.items()}
            assert {url: words for url, words in leaks.items() if words} == {}

        with subtests.test("no route changes anything", who=who):
            for name, keys in ((PUBLIC, public), (UPSTREAM, private)):
                for url in {url for route, url, _ in urls(name, keys) if route.name != "sign-out"}:
                    status = client.post(url, FIELDS).status_code
                    assert status < 500, url
                    refused |= set() if status == 200 else {url}
            assert [model for model, rows in everything_stored().items() if rows != before[model]] == []

    with subtests.test("the refused requests do change things for an administrator"):
        for url in sorted(url for url in refused if url.startswith(f"/repos/{PUBLIC}/")):
            admin_client.post(url, FIELDS)
        changed = {model for model, rows in everything_stored().items() if rows != before[model]}
        assert changed >= {Repository, Incident, Waiver, Subscription, AlertChannel, ApiToken}
