"""The manifest flow, and the secrets that it brings."""

import pytest
import requests
from django.contrib.auth.models import User
from django.core import serializers
from django.test import Client

from hud.core.models import Repository
from hud.github.models import GitHubApp, InstallationToken
from hud.simulator.github.webhooks import Webhooks
from ingest.sources.github_hosts import web_url_of
from tests.github.helpers import APP_PAGE, create_on_github, routes, sign_in, visit_github
from tests.support.pages import crawl, text_of
from tests.support.work import drain


@pytest.mark.parametrize(("organization", "owner"), [("example", "example"), ("", "sim-dev-01")])
def test_an_app_is_created_for_an_organisation_or_a_user(github, admin_client, settings, organization, owner):
    settings.HUD_BASE_URL = "http://testserver"
    page = admin_client.get(create_on_github(admin_client, organization=organization), follow=True)
    assert f"Our HUD belongs to {owner}" in text_of(page)
    assert github.manifest["hook_attributes"] == {"url": "http://testserver/webhooks/github"}
    assert (github.manifest["default_permissions"]["checks"], github.manifest["public"]) == ("write", False)


@pytest.mark.parametrize(("public", "who"), [("", "only members of example"), ("on", "anyone on GitHub")])
def test_only_a_public_app_signs_in_people_from_outside(github, admin_client, client, public, who):
    choices = {"name": "Our HUD", "organization": "example", "public": public}
    assert f"Who can sign in {who}" in text_of(admin_client.post(APP_PAGE, choices))
    admin_client.get(create_on_github(admin_client, **choices))
    github.outsiders = {github.visitor}
    authorization = requests.get(client.post("/accounts/sign-in/github")["Location"], allow_redirects=False)
    assert authorization.status_code == (302 if public else 404)


def test_a_server_that_github_cannot_reach_gets_an_app_without_webhooks(github, admin_client):
    assert not admin_client.get(APP_PAGE).context["form"].initial["webhooks"]
    admin_client.get(create_on_github(admin_client, webhooks=""))
    assert ("hook_attributes" in github.manifest, GitHubApp.objects.get().sealed_webhook_secret) == (False, "")


@pytest.mark.parametrize(
    ("api", "web"),
    [
        ("https://api.github.com", "https://github.com"),
        ("https://api.example.com/api/v3", "https://api.example.com"),
        ("https://api.example.ghe.com", "https://example.ghe.com"),
    ],
)
def test_the_web_host_follows_from_the_api(api, web):
    assert web_url_of(api) == web


def test_a_code_is_taken_only_with_this_sessions_state(github, admin_client, admin_user):
    back = create_on_github(admin_client)
    elsewhere = Client()
    elsewhere.force_login(admin_user)
    for client, url in ((admin_client, f"{back}x"), (elsewhere, back), (elsewhere, back.partition("&")[0])):
        assert "was not requested in this session" in text_of(client.get(url, follow=True))
    assert (GitHubApp.objects.count(), routes(github, "convert_manifest")) == (0, [])


def test_a_code_that_github_refuses_is_explained_but_not_shown(github, admin_client):
    page = admin_client.get(create_on_github(admin_client).replace("code=", "code=stale"), follow=True)
    assert ("GitHub answered 404" in text_of(page), "stale" in page.text) == (True, False)


@pytest.mark.parametrize("page", ["", "/created", "/installed", "/forget"])
def test_only_an_administrator_sets_it_up(db, client, page):
    client.force_login(User.objects.create_user("triager", is_staff=True))
    assert client.post(APP_PAGE + page).status_code == 403


def test_installing_it_moves_a_repository_from_the_token_to_the_app(sync, app, github, admin_client):
    sync()
    assert "the App is not installed here" in text_of(admin_client.get(APP_PAGE))
    admin_client.get(visit_github(f"{GitHubApp.objects.get().html_url}/installations/new"))
    drain()
    assert "GitHub App, simulated-hud[bot]" in text_of(admin_client.get("/repos/example/torch/status"))
    admin_client.post(f"{APP_PAGE}/forget")
    assert (Repository.objects.get().installation, InstallationToken.objects.count()) == (None, 0)


def test_webhooks_signed_with_the_apps_secret_report_an_installation(sync, app, github, client):
    sync()
    github.installed = True
    webhook = Webhooks(github).other("installation", action="created")
    for secret, status in (("wrong", 403), (github.webhook_secret, 202)):
        response = client.post("/webhooks/github", webhook.body, "application/json", headers=webhook.headers(secret))
        assert response.status_code == status
    drain()
    assert Repository.objects.get().installation == 5001


def test_no_secret_is_in_the_database_on_a_page_or_in_a_log(installed, sync, github, admin_client, caplog):
    sync()
    sign_in(github, "sim-dev-01")
    models = GitHubApp._meta.apps.get_models()
    dump = serializers.serialize("json", [row for model in models for row in model.objects.all()])
    pages = crawl(admin_client, APP_PAGE)
    seen = dump + caplog.text + "".join(page.text for page in pages.values())
    secrets = [github.client_secret, github.webhook_secret, github.private_key.splitlines()[1], *github.logins]
    assert (len(secrets), [secret for secret in secrets if secret in seen]) == (6, [])


def test_the_app_asks_to_write_code_only_once_a_command_is_switched_on(github, installed, admin_client, sync):
    sync()
    assert github.manifest["default_permissions"]["contents"] == "read"
    assert "statuses" not in github.manifest["default_permissions"]
    form = {"mode": "preview", "handle": "gpu-hud", "reruns_per_day": 1, "issues_per_day": 1}

    def save(*commands):
        fields = form | {"commands": commands}
        return text_of(admin_client.post("/repos/example/torch/bot/settings", fields, follow=True))

    assert "The App lacks" not in save()
    assert "The App lacks permissions for what is switched on (contents: write)." in save("rebase")
    create_on_github(admin_client)
    assert github.manifest["default_permissions"]["contents"] == "write"
    assert "(statuses: read)" in save("rebase", "merge")
