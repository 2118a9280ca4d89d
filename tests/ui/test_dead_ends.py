"""What people type, paste and reopen leads to the page that they mean."""

import html
import re
from collections import defaultdict
from datetime import timedelta

import pytest
from django.contrib.auth.models import User
from django.core.management import CommandError, call_command
from django.utils import timezone

from hud.ci.models import PullRequest
from hud.core.links import page_url
from hud.core.models import Repository
from hud.triage.services.incident_actions import link_incident
from tests.support.pages import text_of
from tests.support.routes import routes
from tests.support.scenes import RETRIED, A, Scene, sha

REPOSITORY = "/repos/example/torch"


@pytest.fixture
def scene(db):
    scene = Scene()
    scene.trunk(".FF")
    scene.pull(8563, 0)
    return scene


def test_search_takes_names_as_other_tools_write_them(scene, client):
    test = f"{REPOSITORY}/test?id={A.replace(':', '%3A')}"
    pull = "/example/torch/pull/8563"
    names = ("test_a (__main__.TestNN)", "DISABLED test_a (__main__.TestNN)", "test_a (test_nn.TestNN.test_a)")
    expected = dict.fromkeys([*names, "TestNN.test_a"], test)
    expected |= dict.fromkeys(["PR 8563", "pr#8563", "PR-8563", "pull request 8563", "hud.pytorch.org/pr/8563"], pull)
    expected |= dict.fromkeys(["https://hud.pytorch.org/pr/8563#x", "hud.pytorch.org/pr/example/torch/8563"], pull)
    expected |= {"job 2": "/example/torch/job/2", "run #2": "/example/torch/run/2", "PR 2": None}
    expected |= {f"hud.pytorch.org/commit/{sha(1)}": f"/example/torch/commit/{sha(1)}"}
    assert {text: client.get(f"{REPOSITORY}/search", {"q": text}).get("Location") for text in expected} == expected
    Scene(name="pytorch/pytorch")
    assert "has not been read" in text_of(client.get(f"{REPOSITORY}/search", {"q": "hud.pytorch.org/pr/8563"}))


def test_a_link_may_point_into_its_issue_or_ticket(scene):
    [incident] = scene.incidents()
    expected = {
        "https://github.com/example/torch/issues/12#issuecomment-99": "#12",
        "<https://github.com/example/torch/pull/13/files?w=1>": "#13",
        "github.com/other/lib/issues/14?since=1": "other/lib#14",
        "https://jira.example.com/browse/ROCM-15?focusedCommentId=7#comment-7": "ROCM-15",
        "https://jira.example.com/board?selectedIssue=ROCM-16&view=detail": "ROCM-16",
    }
    for typed, stored in expected.items():
        link_incident(incident, typed, "kim")
        assert incident.link == stored


def test_signing_in_from_a_page_that_is_not_found_comes_back_to_it(scene, client):
    Repository.objects.update(private=True)
    User.objects.create_superuser("ann", password="secret")
    wanted = f"{REPOSITORY}/jobs?gpu=mi200&days=3"
    [link] = set(re.findall(r'href="(/accounts/sign-in[^"]*)"', client.get(wanted).text))
    assert f'href="{link}"' in client.get(html.unescape(link)).text
    assert client.post(html.unescape(link), {"username": "ann", "password": "secret"})["Location"] == wanted


@pytest.mark.slow
def test_opening_the_url_of_a_form_leads_to_a_page(scene, admin_client, admin_user):
    [incident] = scene.incidents()
    keys = defaultdict(lambda: 1, owner="example", repo="torch", number=8563, incident_id=incident.pk)
    keys["user_id"] = admin_user.pk
    forms = [route for route in routes() if not route.pattern.startswith(("api/", "webhooks/"))]
    assert admin_client.get("/repos/add")["Location"] == "/"
    responses = {route.pattern: admin_client.get(route.path(keys)) for route in forms}
    assert [pattern for pattern, response in responses.items() if response.status_code == 405] == []
    redirects = {response["Location"] for response in responses.values() if response.status_code == 302}
    assert {admin_client.get(url, follow=True).status_code for url in redirects if "/static/" not in url} == {200}
    assert admin_client.get("/webhooks/github").status_code == 405


def test_an_uploaded_pull_request_comes_from_no_fork(scene, client):
    PullRequest.objects.update(head_branch="fix", base_branch="main")
    assert "a deleted fork:fix into main" in text_of(client.get("/example/torch/pull/8563"))
    Repository.objects.update(local=True)
    assert "From fix into main" in text_of(client.get("/example/torch/pull/8563"))


def test_a_repository_without_github_offers_nothing_there(db, admin_client):
    scene = Scene(start=timezone.now() - timedelta(hours=9))
    scene.trunk("F.F.F.", RETRIED)
    scene.pull(7, 0)
    scene.triage()
    pages = [f"{REPOSITORY}/test?id={A}", "/example/torch/pull/7", f"{REPOSITORY}/tokens"]
    offers = re.compile(r"on GitHub|DISABLED issue|href=\S*torch/bot")
    assert all(offers.search(admin_client.get(page).text) for page in pages)
    Repository.objects.update(local=True)
    assert [offer for page in pages for offer in offers.findall(admin_client.get(page).text)] == []
    assert admin_client.post(page_url(scene.repository, "change-issue"), {"test": A}).status_code == 403
    with pytest.raises(CommandError, match="Leave out --post"):
        call_command("comment", "example/torch", "7", "--post")
