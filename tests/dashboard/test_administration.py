from datetime import timedelta

import pytest
import time_machine
from django.contrib.auth.models import User

from hud.accounts.services.local_accounts import locked_out_administrator, sign_in_path
from hud.ci.models import Failure
from hud.core.models import Repository, Work
from hud.simulator.formats import job_log
from hud.sync.services.repositories import add_repository, request_sync
from tests.support.clock import NOW, ago
from tests.support.histories import add_shard, trunk_run
from tests.support.pages import text_of
from tests.support.work import drain

REPO = "/repos/example/torch"
RULE = "[[rule]]\r\nname = 'warm'\r\nkind = 'runner'\r\npattern = 'rack \\d+ is warm'\r\nexample = 'rack 1 is warm'\r\n"


def test_an_administrator_adds_a_repository_and_sees_it_fill(world, github, admin_client):
    world.add_job(trunk_run(world))
    response = admin_client.post("/repos/add", {"name": " https://github.com/example/torch/pulls "}, follow=True)
    assert "Reading history" in text_of(response)
    drain()
    assert "1 passed, 0 failed" in text_of(admin_client.get(f"{REPO}/jobs"))


@pytest.mark.parametrize(("name", "said"), [("torch", "Write it as OWNER/REPO"), ("example/nope", "does not show")])
def test_a_repository_that_cannot_be_added_says_why(github, admin_client, name, said):
    assert said in text_of(admin_client.post("/repos/add", {"name": name}))
    assert not Repository.objects.exists()


def test_the_scope_is_saved_and_named_on_pages(sync, admin_client):
    sync()
    admin_client.post(f"{REPO}/settings", {"workflows": "rocm*\r\n\r\n trunk ", "focus": "MI200, mi300"})
    repository = Repository.objects.get()
    assert (repository.workflows, repository.focus) == (["rocm*", "trunk"], ["mi200", "mi300"])
    assert "within this scope: workflows rocm*, trunk" in text_of(admin_client.get(f"{REPO}/jobs"))


def test_a_rule_is_previewed_refused_by_name_or_applied(world, sync, admin_client):
    add_shard(
        world, trunk_run(world), conclusion="failure", log=job_log("rack 7 is warm", "KeyError: 'x'", exit_code=1)
    )
    sync()
    preview = text_of(admin_client.post(f"{REPO}/rules", {"rules": RULE, "preview": ""}))
    assert "Matches in 1 of the newest 1 stored log" in preview
    assert "rack 7 is warm" in preview
    refusal = text_of(admin_client.post(f"{REPO}/rules", {"rules": RULE.replace("\\d+", "("), "save": ""}))
    assert "warm" in refusal.partition("Nothing was saved: ")[2][:60]
    assert Repository.objects.get().log_rules == ""
    admin_client.post(f"{REPO}/rules", {"rules": RULE, "apply": ""})
    drain()
    assert Failure.objects.first().rule == "warm"


def test_the_status_page_says_what_failed_and_can_retry_it(world, github, sync, admin_client):
    add_shard(world, trunk_run(world, 6), conclusion="failure", log=b"x", log_expired=True)
    add_shard(world, trunk_run(world, 3), conclusion="failure", log=job_log("KeyError: 'x'", exit_code=1))
    github.fail("log", "forbidden")
    sync()
    text = text_of(admin_client.get(f"{REPO}/status"))
    for expected in (
        "except for 1 failed task",
        "GitHub answered 403",
        "The log has expired",
        "of 5,000 as of",
    ):
        assert expected in text
    admin_client.post(f"{REPO}/status/sync")
    drain()
    assert not Work.objects.exists()


def test_stale_data_says_how_stale(sync, client):
    sync()
    with time_machine.travel(NOW + timedelta(hours=3, minutes=30)):
        assert "the last sync was 3 h ago" in text_of(client.get(f"{REPO}/jobs"))


def test_the_first_administrators_link_works_once_and_ends_with_a_password(db, client):
    link = sign_in_path(locked_out_administrator())
    assert client.get(link).status_code == 200
    assert client.post(link)["Location"] == "/accounts/password"
    assert client.post(link).status_code == 403
    client.post("/accounts/password", {"new_password1": "a long phrase", "new_password2": "a long phrase"})
    assert locked_out_administrator() is None
    assert client.login(username="admin", password="a long phrase")


def test_an_administrator_adds_and_disables_an_account(admin_client):
    assert "one-time link" in text_of(
        admin_client.post("/accounts/people", {"username": "oncall", "role": "triager"}, follow=True)
    )
    user = User.objects.get(username="oncall")
    assert (user.is_staff, user.is_superuser, user.has_usable_password()) == (True, False, False)
    assert "That name is taken" in text_of(
        admin_client.post("/accounts/people", {"username": "OnCall", "role": "reader"})
    )
    admin_client.post(f"/accounts/people/{user.pk}/toggle")
    assert admin_client.post(sign_in_path(user)).status_code == 403


def test_the_banner_and_the_page_both_know_that_syncing_is_catching_up(world, github, db, client):
    request_sync(add_repository(world.name, ago(days=1)), ago(days=1))
    assert 'id="sync" data-live="3"' in client.get(f"/repos/{world.name}/jobs").text
    assert "No job fits these filters yet." in client.get(f"/repos/{world.name}/jobs").text
