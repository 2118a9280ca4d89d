"""What an administrator does to accounts and repositories, on the pages."""

import re

import pytest
from allauth.socialaccount.models import SocialAccount
from django.contrib.auth.models import User
from django.test import Client

from hud.accounts.models import ApiToken
from hud.accounts.queries import may_administer, may_triage, may_write_to_github
from hud.accounts.services.tokens import create_token, find_token
from hud.core.models import Repository
from hud.sync.services.local_repositories import add_local_repository
from tests.support.pages import text_of

NAME = "local/bench"


@pytest.fixture
def repository(db):
    return add_local_repository(NAME, private=True)


@pytest.fixture
def kim(db):
    return User.objects.create_superuser("kim")


def new_link(admin_client, user):
    page = admin_client.post(f"/accounts/people/{user.pk}/link", follow=True)
    return re.search(r"/accounts/sign-in/\d+/[\w-]+", page.text)[0]


def test_sessions_links_and_tokens_end_with_an_account_and_stay_ended(repository, kim, admin_client):
    browser = Client()
    browser.force_login(kim)
    link = new_link(admin_client, kim)
    tokens = {scope: create_token(repository, f"{scope}er", scope, "kim") for scope in ("read", "upload")}
    create_token(repository, "nightly", "upload", "hud token")
    assert "“reader” (local/bench, read)" in text_of(admin_client.get("/accounts/people"))
    page = admin_client.post(f"/accounts/people/{kim.pk}/toggle", follow=True)
    assert "Revoked with it: “reader” (local/bench, read), “uploader” (local/bench, upload)." in text_of(page)
    admin_client.post(f"/accounts/people/{kim.pk}/toggle")
    assert User.objects.get(pk=kim.pk).is_active
    assert [find_token(NAME, token, scope) for scope, token in tokens.items()] == [None, None]
    assert (browser.get("/accounts/people").status_code, Client().post(link).status_code) == (302, 403)
    assert ApiToken.objects.get().name == "nightly"


def test_an_account_that_an_earlier_version_disabled_has_no_tokens_or_sessions(repository, kim, admin_client):
    browser = Client()
    browser.force_login(kim)
    headers = {"Authorization": f"Bearer {create_token(repository, 'script', 'read', 'kim')}"}

    def status():
        return Client().get(f"/api/v1/repos/{NAME}/jobs", headers=headers).status_code

    assert status() == 200
    User.objects.filter(pk=kim.pk).update(is_active=False)
    assert status() != 200
    admin_client.post(f"/accounts/people/{kim.pk}/toggle", {"to": "enable"})
    assert (status() == 200, browser.get("/accounts/people").status_code) == (False, 302)


@pytest.mark.parametrize(
    ("fields", "rights"),
    [
        ({"role": "reader"}, [False, False, False]),
        ({"role": "triager"}, [True, False, False]),
        ({"role": "triager", "writes_to_github": "on"}, [True, True, False]),
        ({"role": "administrator"}, [True, True, True]),
    ],
)
def test_a_role_is_changed(repository, kim, admin_client, fields, rights):
    repository.local = False
    admin_client.post(f"/accounts/people/{kim.pk}", {"role": "reader", "writes_to_github": "on"})
    admin_client.post(f"/accounts/people/{kim.pk}", fields)
    kim.refresh_from_db()
    assert [right(kim, repository) for right in (may_triage, may_write_to_github, may_administer)] == rights


def test_an_administrator_cannot_lock_themselves_out(admin_client, admin_user):
    for action in ("", "/toggle", "/delete"):
        admin_client.post(f"/accounts/people/{admin_user.pk}{action}", {"role": "reader"})
    assert User.objects.filter(is_active=True, is_superuser=True).count() == 1


def test_a_new_link_replaces_the_last(kim, admin_client):
    links = [new_link(admin_client, kim) for _ in range(2)]
    assert [Client().post(link).status_code for link in links] == [403, 302]


def test_a_github_user_gets_neither_a_link_nor_a_role(admin_client):
    user = User.objects.create_user("sim-dev-01")
    SocialAccount.objects.create(user=user, provider="github", uid="1")
    assert admin_client.post(f"/accounts/people/{user.pk}/link").status_code == 404
    admin_client.post(f"/accounts/people/{user.pk}", {"role": "administrator"})
    assert not User.objects.get(pk=user.pk).is_superuser


def test_a_deleted_account_takes_its_tokens_along(repository, kim, admin_client):
    create_token(repository, "script", "read", "kim")
    page = admin_client.post(f"/accounts/people/{kim.pk}/delete", follow=True)
    assert "kim is deleted. Revoked with it: “script”" in text_of(page)
    assert (User.objects.filter(username="kim").count(), ApiToken.objects.count()) == (0, 0)


def test_a_repository_is_removed_once_its_name_is_typed(repository, admin_client):
    assert "Nothing was removed" in text_of(admin_client.post(f"/repos/{NAME}/remove", {"name": "bench"}))
    page = admin_client.post(f"/repos/{NAME}/remove", {"name": " Local/Bench "}, follow=True)
    assert (f"{NAME} is removed" in text_of(page), Repository.objects.count()) == (True, 0)
