"""What waits to be written to GitHub can be cancelled, and only some people may ask for it."""

import re

import pytest
from django.contrib.auth.models import User

from hud.accounts.services.administration import set_role
from hud.bot.models import BotAction, BotCommand
from hud.bot.services import command_context
from hud.bot.services.cancelling import cancel_everything
from hud.bot.services.settings import save_bot_settings
from hud.core.models import Repository
from tests.support.pages import text_of
from tests.support.pull_requests import land, lost_runner, propose, say, shard, writes_to

BOT = "/repos/example/torch/bot"


@pytest.fixture
def pull(world, switch_on, clock):
    """A pull request with an excused job, in a run that goes on for five more minutes."""
    land(world)
    pull, run = propose(world, 2)
    lost_runner(world, run, 1, 2, seconds=60)
    shard(world, run, 2, 2, seconds=420)
    world.permissions["sim-dev-01"] = "write"
    switch_on()
    return pull


@pytest.mark.parametrize("way", ["off", "preview", "log"])
def test_nothing_that_waits_is_written_once_it_is_cancelled(world, github, pull, poll, admin_client, way):
    say(world, pull, "@gpu-hud rerun")
    github.fail("add_comment", "submitted_too_quickly")
    poll()
    admin_client.post(f"{BOT}/comment/{pull.number}")
    if way == "log":
        buttons = re.findall(r'name="cancel" value="([^"]+)"', admin_client.get(BOT).text)
        assert sorted(button.split()[0] for button in buttons) == ["action", "command", "comment"]
        for button in buttons:
            assert "Cancelled." in text_of(admin_client.post(f"{BOT}/cancel", {"cancel": button}, follow=True))
    else:
        save_bot_settings(Repository.objects.get(), mode=way)
    github.requests.clear()
    poll(minutes=10)
    assert set(writes_to(github)) <= ({"edit_comment", "add_status"} if way == "log" else set())
    assert (BotAction.objects.get().outcome.startswith("Cancelled"), BotCommand.objects.get().cancelled) == (True, True)


def test_a_command_that_is_cancelled_while_it_runs_asks_for_nothing(world, github, pull, poll, monkeypatch):
    monkeypatch.setattr(command_context, "store_pull", lambda repository, _: cancel_everything(repository, "Off."))
    say(world, pull, "@gpu-hud rerun")
    github.requests.clear()
    poll()
    assert (BotAction.objects.count(), "add_comment" in writes_to(github)) == (0, False)


def test_a_triager_writes_to_github_only_with_that_right(world, pull, client):
    (run,) = (run for run in world.runs.values() if run.pull)
    job_page = f"/example/torch/job/{run.jobs[0].id}"
    routes = [f"rerun/{run.jobs[0].id}", f"rerun-excused/{pull.number}", f"comment/{pull.number}", "issue", "cancel"]
    triager = User.objects.create_user("kim", is_staff=True)
    client.force_login(triager)
    assert {client.post(f"{BOT}/{route}").status_code for route in routes} == {403}
    assert "Re-running the job needs the right to write to GitHub" in text_of(client.get(job_page))
    set_role(triager, "triager", writes_to_github=True)
    assert "Re-run this job" in text_of(client.get(job_page))
    assert {client.post(f"{BOT}/{route}").status_code for route in routes} == {302}
