"""Bots' comments, from GitHub to the pull request's page."""

import re

import pytest

from hud.ci.models import Job
from hud.core.models import Notice
from hud.simulator.github.payloads import user_json
from tests.support.clock import ago
from tests.support.histories import requests_to
from tests.support.pages import text_of
from tests.support.releases import BOT, RELEASE, api, backport_pull, built, created, states
from tests.support.work import drain


@pytest.fixture
def pull(world):
    world.add_commit(ago(days=3))
    return world.add_pull(ago(hours=30), base_branch=RELEASE, title="[release/2.7] Fix the RNN tests for SWDEV-542659")


def say(world, pull, hours, text, author=BOT):
    return world.add_comment(pull, ago(hours=hours), text, author=author)


def test_a_pull_request_shows_its_two_builds_and_five_backport_targets(world, github, sync, client, pull):
    say(world, pull, 29, built(pull.head.sha, "NOT_BUILT"))
    say(world, pull, 28, built(pull.head.sha, "FAILURE"))
    world.merge(pull, ago(hours=20))
    targets = ["release/2.5", "release/2.6", "release/2.8", "rocm7.0_internal_testing"]
    first, *clean = (backport_pull(world, pull, branch) for branch in targets)
    conflict = f"{created(first)}. It contains a merge conflict. Please resolve it"
    say(world, pull, 5, " ".join([conflict, f"Nothing to cherry-pick onto the {RELEASE} branch", *map(created, clean)]))
    say(world, clean[0], 4, built(clean[0].head.sha, "SUCCESS"))
    sync(tracker_url="https://jira.example.com")

    details = api(client, f"pulls/{pull.number}")
    assert states(client, pull) == {
        "release/2.5": ("conflict", first.number),
        RELEASE: ("not_needed", None),
        **{item.base_branch: ("open", item.number) for item in clean},
    }
    assert [item["ci"] for item in details["backports"]] == [None, "passing", None, None, None]
    builds = [(job["workflow"], job["conclusion"], job["verdict"]) for job in details["jobs"]]
    assert builds == [("Jenkins", "failure", "unknown"), ("Jenkins", "skipped", None)]
    assert (len(details["jenkins_builds"]), details["fate"], details["tickets"]) == (2, "merged", ["SWDEV-542659"])
    page = client.get(f"/example/torch/pull/{pull.number}")
    assert "2 Jenkins builds" in text_of(page)
    assert f"5 backport targets release/2.5 !conflict #{first.number}" in text_of(page)
    assert 'href="https://jira.example.com/browse/SWDEV-542659"' in page.text
    assert "1 backport has a conflict to resolve, and 3 more are open" in text_of(
        client.get("/repos/example/torch/backports")
    )
    assert f"Backport of #{pull.number}" in text_of(client.get(f"/example/torch/pull/{first.number}"))
    assert {request.method for request in github.requests} == {"GET"}


@pytest.mark.parametrize(
    ("results", "state"),
    [
        ("ABORTED", "pending"),
        ("NOT_BUILT", "pending"),
        ("FAILURE SUCCESS", "passing"),
        ("UNSTABLE NOT_BUILT", "blocked"),
    ],
)
def test_the_newest_build_that_ran_decides(world, sync, client, pull, results, state):
    for index, result in enumerate(results.split()):
        say(world, pull, 9 - index, built(pull.head.sha, result))
    sync()
    assert api(client, f"pulls/{pull.number}")["state"] == state


def test_only_the_configured_accounts_are_believed(world, sync, admin_client, pull, settings):
    settings.HUD_BOT_ACCOUNTS = ["Site-Bot"]
    for author, result, branch in (("site-bot", "FAILURE", "a"), ("own-bot", "SUCCESS", "b"), (BOT, "ABORTED", "c")):
        said = f"{built(pull.head.sha, result)}\nNothing to cherry-pick onto the {branch} branch"
        say(world, pull, 9, said, author)

    def believed():
        return list(Job.objects.values_list("conclusion", flat=True)), list(states(admin_client, pull))

    sync()
    assert believed() == (["failure"], ["a"])
    for form, expected in (({"bot_accounts": "@Own-Bot,"}, (["success"], ["b"])), ({"trust_nobody": "on"}, ([], []))):
        assert admin_client.post("/repos/example/torch/releases/settings", form).status_code == 302
        drain()
        assert believed() == expected


def test_a_bot_under_a_new_name_is_named_and_can_be_trusted(world, sync, client, admin_client, pull):
    world.merge(pull, ago(hours=20))
    say(world, pull, 5, "Nothing to cherry-pick onto the release/2.5 branch", author="New-Bot")
    say(world, pull, 4, built(pull.head.sha, "SUCCESS"), author="sim-dev-02")
    say(world, pull, 3, f"> {built(pull.head.sha, 'SUCCESS')}\n\nThanks!", author="sim-dev-03")
    sync()
    for page in (f"/example/torch/pull/{pull.number}", "/repos/example/torch/backports"):
        named = re.findall(r"(\S+) is not a trusted bot account", text_of(client.get(page)))
        assert named == ["new-bot", "sim-dev-02"]
        assert ["Trust new-bot" in reader.get(page).text for reader in (client, admin_client)] == [False, True]
    admin_client.post("/repos/example/torch/releases/trust", {"login": "new-bot"})
    admin_client.post("/repos/example/torch/releases/trust", {"login": "sim-dev-02", "ignore": ""})
    assert (sync().bot_accounts, states(client, pull)) == (["new-bot", BOT], {"release/2.5": ("not_needed", None)})
    assert ("not a trusted" in client.get(page).text, Job.objects.count()) == (False, 0)


def test_a_hundred_comments_cost_one_request_and_a_quiet_poll_none(world, github, sync, pull):
    say(world, pull, 29, built(pull.head.sha, "FAILURE"))
    for minutes in range(250):
        say(world, pull, 2 + minutes / 10, "Looks good", "reader")
    sync()
    assert (Job.objects.count(), len(requests_to(github, "all_comments", "comments"))) == (1, 3)
    sync()
    github.requests.clear()
    sync()
    assert [request.status for request in requests_to(github, "all_comments", "comments", "pull")] == [304]
    assert Job.objects.count() == 1


def test_an_old_pull_request_that_a_bot_mentions_is_read_from_its_start(world, sync, client, pull):
    say(world, pull, 29, built(pull.head.sha, "FAILURE"))
    say(world, pull, 2, "Created branch autogenerated/release/2.6_cherry-pick_pr-1 and #999")
    say(world, world.add_issue(ago(hours=3), "Not a pull request"), 2, built("a" * 40, "FAILURE"))
    sync(ago(hours=10))
    assert list(Job.objects.values_list("pull", flat=True)) == [pull.number]
    assert states(client, pull) == {"release/2.6": ("open", 999)}


def test_a_token_that_may_not_read_comments_holds_up_nothing(github, sync, pull):
    github.fail("all_comments", "forbidden")
    sync()
    assert "cherry-picks could not all be read" in Notice.objects.get().text


def test_webhooks_bring_edits_and_deletions_in_any_order(world, github, sync, client, pull, hooks, deliver):
    sync()
    link = "http://jenkins.internal/job/ci/job/PR-1/7/artifact"

    def hook(result, hours, action):
        body = f"{built(pull.head.sha, result)}\n[Artifacts]({link})\nNothing to cherry-pick onto the a branch"
        times = {"created_at": ago(hours=3), "updated_at": ago(hours=hours)}
        comment = {"id": 5, "issue_url": f"/issues/{pull.number}", "user": user_json(BOT), "body": body, **times}
        return hooks.comment(pull, comment, action)

    github.requests.clear()
    deliver(hook("SUCCESS", 1, "edited"), hook("FAILURE", 3, "created"))
    drain()
    [build] = api(client, f"pulls/{pull.number}")["jenkins_builds"]
    assert (build["conclusion"], build["links"], list(states(client, pull))) == ("success", [link], ["a"])
    assert f'href="{link}"' in client.get(f"/example/torch/pull/{pull.number}").text
    deliver(hook("SUCCESS", 1, "deleted"), hook("SUCCESS", 1, "edited"))
    drain()
    assert (states(client, pull), Job.objects.count()) == ({}, 1)
    assert requests_to(github, "all_comments", "comments") == []


def test_earlier_comments_are_read_again_once_their_wording_is_added(world, sync, client, pull, settings, tmp_path):
    say(world, pull, 9, "There is no need for this on release/2.8")
    say(world, pull, 1, built(pull.head.sha, "SUCCESS"))
    sync()
    assert states(client, pull) == {}

    settings.HUD_CONVENTIONS = tmp_path / "ours.toml"
    settings.HUD_CONVENTIONS.write_text("[bots]\nneedless_picks = ['no need for this on (?P<target>.+)']")
    sync()
    assert states(client, pull) == {"release/2.8": ("not_needed", None)}
