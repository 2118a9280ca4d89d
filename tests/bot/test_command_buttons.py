"""The commands as buttons and API routes, and the other bot's commands in their place."""

import pytest
from django.contrib.auth.models import Group
from django.template import RequestContext, Template

from hud.accounts.queries import GITHUB_WRITERS
from hud.bot.analysis import Arguments, other_bot_command, parse_arguments
from hud.bot.models import BotCommand, BotSettings
from hud.bot.queries.settings import bot_settings, other_bot_commands
from hud.bot.services.settings import save_bot_settings
from hud.ci.models import Commit
from hud.core.models import Repository
from hud.triage.models import Incident
from tests.bot.git_helpers import ALL_COMMANDS, run_ci
from tests.support.api import api_client
from tests.support.clock import ago
from tests.support.histories import add_shard
from tests.support.pages import text_of
from tests.support.pull_requests import ADD, NOT_CLOSE, land, lost_runner, replies_on, shard, writes_to
from tests.support.work import drain

BOT = "/repos/example/torch/bot"
API = "/api/v1/repos/example/torch"
PAGE = "/example/torch/pull/1"


@pytest.fixture
def pull(world):
    land(world)
    for branch in ("release/2.5", "release/2.6"):
        shard(world, world.add_run(world.add_commit(ago(hours=4), branch=branch), workflow="rocm", branch=branch))
    return world.add_pull(ago(hours=1), files=["torch/ops.py"])


@pytest.mark.slow
def test_the_buttons_take_a_pull_request_to_its_merge_and_its_backports(world, pull, sync, poll, admin_client):
    job = run_ci(world, pull, status="in_progress")
    save_bot_settings(sync(), commands=ALL_COMMANDS)

    def press(button, **fields):
        admin_client.post(f"{BOT}/{button}/1", fields)
        drain()
        return text_of(admin_client.get(PAGE))

    assert "Merge Rebase onto main Cherry-pick after the merge release/2.5 release/2.6" in text_of(
        admin_client.get(PAGE)
    )
    assert "waiting for results" in press("merge", sha=pull.head.sha)
    assert "Cancelled merge" in press("cancel-merge")
    assert "Choose at least one branch." in press("cherry-pick", onto=[""])
    assert "Cancel cherry-pick" in press("cherry-pick", onto=["release/2.5", ""])
    job.status = None
    poll()
    assert "Created branch" in press("merge", sha=pull.head.sha)
    assert "by `admin` on GPU HUD" in replies_on(pull)[-1]

    table = admin_client.get("/repos/example/torch/backports").text
    assert table.count('name="onto" value="release/2.6"') == table.count(">Cherry-pick</button>") == 1
    press("cherry-pick", onto="release/2.6")
    assert ">Cherry-pick</button>" not in admin_client.get("/repos/example/torch/backports").text
    assert "Opened #4" in press("revert", reason="It's slow")


def test_a_change_that_has_no_pull_request_is_picked_by_its_commit(world, pull, sync, admin_client):
    fix = world.add_commit(ago(hours=3), message="Fix a leak", files=["pool.cpp"])
    world.add_commit(ago(hours=2), branch="release/2.5", message=f"Fix a leak\n\n(cherry picked from commit {fix.sha})")
    save_bot_settings(sync(), commands=["cherry-pick"])
    assert f'name="sha" value="{fix.sha}"' in admin_client.get("/repos/example/torch/backports").text
    for sha in (fix.sha[:9], "0" * 40):
        admin_client.post(f"{BOT}/cherry-pick", {"sha": sha, "onto": "release/2.6"})
        drain()
    assert (world.pulls[2].title, world.pulls[2].head.files) == ("[release/2.6] Fix a leak", ["pool.cpp"])
    assert "open #2" in text_of(admin_client.get("/repos/example/torch/backports"))
    assert "there is no commit" in text_of(admin_client.get(BOT))


def test_with_the_commands_off_pages_give_the_teams_own(world, github, pull, sync, client, admin_client):
    world.add_pull(ago(minutes=9), base_branch="release/2.5", body="Cherry-pick of #1")
    repository = sync()
    assert "Commands" not in text_of(admin_client.get(PAGE))
    assert "switched off" in text_of(admin_client.post(f"{BOT}/rebase/1", follow=True))
    form = {"mode": "preview", "handle": "gpu-hud", "reruns_per_day": 1, "issues_per_day": 1}
    assert "must be one of" in text_of(admin_client.post(f"{BOT}/settings", form | {"other_bot_commands": "@bot go"}))
    save_bot_settings(repository, other_bot_commands=["merge: /land", "cherry-pick: ! pick {branch}"])
    assert "Comment /land Copy Comment ! pick BRANCH Copy" in text_of(client.get(PAGE))
    assert "! pick release/2.6" in text_of(client.get("/repos/example/torch/backports"))
    assert (writes_to(github), BotCommand.objects.count()) == ([], 0)


def test_an_account_that_loses_its_right_while_it_waits_merges_nothing(
    world, pull, sync, poll, client, django_user_model
):
    job = run_ci(world, pull, status="in_progress")
    save_bot_settings(sync(), commands=["merge"])
    user = django_user_model.objects.create_user("dana", is_staff=True)
    client.force_login(user)
    assert client.post(f"{BOT}/merge/1").status_code == 403
    user.groups.add(Group.objects.get_or_create(name=GITHUB_WRITERS)[0])
    client.post(f"{BOT}/merge/1", {"sha": pull.head.sha})
    drain()
    user.groups.clear()
    job.status = None
    poll()
    poll()
    assert "which `dana` does not have" in replies_on(pull)[0]
    assert not pull.closed_at


def test_the_api_queues_a_command_and_gives_its_outcome(world, pull, sync, client):
    run_ci(world, pull)
    repository = sync()
    api = api_client(repository)

    def post(path, **body):
        return api("POST", path, body)

    assert post("pulls/1/merge", sha=pull.head.sha).status_code == 422
    save_bot_settings(repository, commands=ALL_COMMANDS)
    assert client.post(f"{API}/pulls/1/rebase").status_code == 401
    assert post("pulls/9/rebase").status_code == 404
    assert post("pulls/1/cherry-pick", onto=["a..b"]).json() == {"detail": "a..b is not a branch's name"}
    queued = post("pulls/1/merge", sha=pull.head.sha)
    assert (queued.status_code, queued.json()["state"]) == (202, "waiting")
    assert post("pulls/1/merge", sha=pull.head.sha).json()["id"] == queued.json()["id"]
    drain()
    outcome = client.get(f"{API}/bot/commands/{queued.json()['id']}").json()
    assert (outcome["command"], outcome["pr"], outcome["state"], outcome["reply"][:6]) == ("merge", 1, "done", "Merged")
    post("pulls/1/cancel")
    drain()
    assert [item["state"] for item in client.get(f"{API}/bot/commands").json()["items"]] == ["refused", "done"]


def test_a_culprit_without_a_pull_request_is_reverted_with_its_incident(world, sync, admin_client, admin_user, rf):
    land(world)
    culprit = land(world, 3, fails={ADD: NOT_CLOSE})
    land(world, 2, fails={ADD: NOT_CLOSE})
    repository = sync()
    incident = Incident.objects.get()

    def button():
        request = rf.get("/")
        request.user = admin_user
        rights = {"repository": repository, "may_triage": True, "may_administer": True}
        names = rights | {"commit": Commit.objects.get(sha=culprit.sha), "incident": incident}
        return Template("{% revert_button commit incident %}").render(RequestContext(request, names))

    assert f"git revert {culprit.sha}" in button()
    save_bot_settings(repository, commands=["revert"])
    assert f'action="{BOT}/revert"' in button()
    admin_client.post(f"{BOT}/revert", {"sha": culprit.sha, "incident": incident.pk})
    drain()
    assert 'Opened <a href="/example/torch/pull/1">#1</a>' in button()
    assert "the confirmed culprit" in world.pulls[1].body


def test_dr_cis_json_excuses_no_more_than_the_check(world, pull, sync, client):
    run = world.add_run(pull.head, workflow="rocm", pull=pull)
    new = shard(world, run, 1, 4, fails={ADD: NOT_CLOSE})
    infra = lost_runner(world, run, 2, 4)
    cancelled = add_shard(world, run, 3, 4, conclusion="cancelled")
    add_shard(world, run, 4, 4)
    sync()
    answer = client.post(f"{API}/pulls/1/drci?prNumber=1", {"repo": "torch"}, headers={"Authorization": "key"}).json()
    assert answer == client.get(f"{API}/pulls/1/drci").json()
    assert {name: [(job["id"], job["name"]) for job in jobs] for name, jobs in answer["1"].items()} == {
        "FAILED": [(new.id, f"rocm / {new.name}")],
        "UNKNOWN": [(cancelled.id, f"rocm / {cancelled.name}")],
        "FLAKY": [(infra.id, f"rocm / {infra.name}")],
        "BROKEN_TRUNK": [],
        "UNSTABLE": [],
        "AWAITING_APPROVAL": [],
    }


def test_the_demo_has_the_commands_on_and_pytorch_has_its_own_bot(db):
    assert bot_settings(Repository(pk=1, simulated=True)).commands == ALL_COMMANDS
    assert bot_settings(Repository(pk=1)).commands == []
    lines = other_bot_commands(Repository(full_name="PyTorch/pytorch"), BotSettings())
    assert other_bot_command(lines, "revert", reason='A "bad"\n{branch}') == (
        "@pytorchbot revert -m \"A 'bad' {branch}\" -c nosignal"
    )


@pytest.mark.parametrize(
    "text", ["--onto a/1 b", "--onto=a/1 --onto b a/1", "--onto `a/1`, `b`", "\u2014onto a/1,b", "--onto  'a/1'\tb"]
)
def test_branches_are_read_however_they_are_typed(text):
    assert parse_arguments(text, ["onto"]).onto == ["a/1", "b"]


@pytest.mark.parametrize(
    "text", ["", "a", "--onto", "--onto ,", "--onto ../x", "--onto a -f", "--onto 'a", "--onto a:b"]
)
def test_bad_arguments_are_refused(text):
    with pytest.raises(ValueError, match=r"\w"):
        parse_arguments(text, ["onto"])


def test_arguments_survive_being_stored():
    arguments = Arguments(sha="abc1234", reason='--it\'s "slow"', incident=7)
    assert parse_arguments(str(arguments), ["sha", "reason", "incident"]) == arguments
