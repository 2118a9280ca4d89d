"""Signing in with GitHub, and the rights that come from the repository."""

from datetime import timedelta

import pytest
from allauth.socialaccount.models import SocialAccount
from django.contrib.auth.models import User
from django.test import Client
from django.utils import timezone

from hud.core.models import Repository
from hud.github.models import Access
from tests.github.helpers import routes, sign_in, visit_github
from tests.support.clock import ago
from tests.support.pages import text_of
from tests.support.work import drain

HOME = "/repos/example/torch/"
LOGIN = "sim-dev-01"


@pytest.fixture(autouse=True)
def repository(world, installed, sync):
    world.private = True
    world.permissions[LOGIN] = "write"
    world.add_job(world.add_run(world.add_commit(ago(hours=1))), conclusion="skipped")
    return sync()


@pytest.fixture
def later(time_machine):
    return lambda **span: time_machine.move_to(timezone.now() + timedelta(**span))


@pytest.mark.parametrize(
    ("permission", "statuses"),
    [("none", [404, 404, 404, 404]), ("read", [200, 200, 403, 403]), ("write", [200, 200, 302, 403]),
     ("admin", [200, 200, 302, 200])],
)  # fmt: skip
def test_rights_follow_the_repository(world, github, permission, statuses):
    world.permissions[LOGIN] = permission
    client = sign_in(github, LOGIN)
    waiver = {"job_name": "ci / test", "reason": "Known", "owner": LOGIN, "days": 7}
    answers = [
        client.get(HOME),
        client.get("/api/v1/repos/example/torch/jobs"),
        client.post(f"{HOME}waivers", waiver),
        client.get(f"{HOME}settings"),
    ]
    assert [answer.status_code for answer in answers] == statuses
    assert ("example/torch" in client.landing.text) == (permission != "none")
    assert client.get("/accounts/github-app").status_code == 403


def test_a_repositorys_admin_cannot_point_workers_at_a_url(world, github):
    world.permissions[LOGIN] = "admin"
    sign_in(github, LOGIN).post(f"{HOME}settings", {"focus": "mi200", "s3_logs_url": github.s3_url})
    assert Repository.objects.values_list("focus", "s3_logs_url").get() == (["mi200"], "")


def test_it_works_where_a_sign_in_is_required_and_leads_back_to_the_page(github, settings):
    settings.HUD_REQUIRE_LOGIN = True
    assert "Sign in with GitHub" in Client().get("/accounts/sign-in").text
    assert sign_in(github, LOGIN, next=f"{HOME}jobs").landing.request["PATH_INFO"] == f"{HOME}jobs"
    assert sign_in(github, LOGIN, next="//example.com/").landing.redirect_chain == [("/", 302)]


def test_a_github_login_never_takes_over_the_local_account_of_that_name(github, admin_user):
    user = sign_in(github, "admin").landing.context["user"]
    assert (user.pk != admin_user.pk, user.is_superuser, user.username.startswith("admin+")) == (True, False, True)


def test_a_user_is_known_by_number_after_a_change_of_login(github):
    first = sign_in(github, LOGIN).landing.context["user"]
    SocialAccount.objects.update(extra_data={"login": "an-older-name"})
    assert sign_in(github, LOGIN).landing.context["user"].pk == first.pk
    assert SocialAccount.objects.get().extra_data == {"login": LOGIN}


def test_a_login_that_someone_else_has_taken_gives_no_rights(world, github, later):
    client = sign_in(github, LOGIN)
    world.permissions["taken"] = "admin"
    SocialAccount.objects.update(extra_data={"login": "taken"})
    later(minutes=11)
    assert client.get(HOME).status_code == 404


def test_a_reader_never_waits_for_github_and_loses_a_right_that_was_taken_away(world, github, later):
    client = sign_in(github, LOGIN)
    world.permissions[LOGIN] = "none"
    github.requests.clear()
    later(minutes=6)
    assert (client.get(HOME).status_code, github.requests) == (200, [])
    drain()
    assert client.get(HOME).status_code == 404


def test_after_a_break_a_private_page_asks_once(github, later):
    client = sign_in(github, LOGIN)
    later(minutes=30)
    github.requests.clear()
    assert ([client.get(HOME).status_code for _ in range(3)], len(routes(github, "permission"))) == ([200] * 3, 1)


def test_after_a_break_a_public_page_does_not_ask_but_its_settings_do(world, github, later):
    world.permissions[LOGIN] = "admin"
    client = sign_in(github, LOGIN)
    Repository.objects.update(private=False)
    later(minutes=30)
    github.requests.clear()
    assert (client.get(HOME).status_code, github.requests) == (200, [])
    assert client.get(f"{HOME}settings").status_code == 200


def test_rights_that_cannot_be_confirmed_run_out(github, later):
    client = sign_in(github, LOGIN)
    github.fail("permission", "bad_gateway", times=2)
    later(minutes=6)
    client.get(HOME)
    drain()
    assert client.get(HOME).status_code == 200
    later(minutes=4.5)
    assert client.get(HOME).status_code == 404
    later(minutes=2)
    assert client.get(HOME).status_code == 200


@pytest.mark.parametrize("spoil", [("state=", "state=x"), ("code=", "code=x"), ("code=", "error=access_denied&x=")])
def test_a_wrong_state_or_code_or_a_refusal_signs_nobody_in(github, client, spoil):
    back = visit_github(client.post("/accounts/sign-in/github")["Location"])
    assert "GitHub did not sign you in" in text_of(client.get(back.replace(*spoil), follow=True))
    assert (SocialAccount.objects.count(), Access.objects.count()) == (0, 0)


def test_a_disabled_account_stays_out(github):
    sign_in(github, LOGIN)
    User.objects.filter(username=LOGIN).update(is_active=False)
    assert "Your account here is disabled" in text_of(sign_in(github, LOGIN).landing)


def test_they_see_their_rights_and_cannot_set_a_password(github):
    client = sign_in(github, LOGIN)
    page = client.post("/accounts/password", dict.fromkeys(("new_password1", "new_password2"), "a long password 9"))
    assert "example/torchread, triage, and write to GitHub" in text_of(page)
    assert not User.objects.get(username=LOGIN).has_usable_password()
