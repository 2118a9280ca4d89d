"""Backports that no bot reports, how their states move on, and merges and reverts."""

import pytest
from django.core.management import call_command

from hud.releases.models import Backport
from hud.triage.models import Incident
from tests.support.clock import ago
from tests.support.pages import text_of
from tests.support.releases import BOT, RELEASE, api, backport_pull, created, history, run_test, states

SETTINGS = "/repos/example/torch/releases/settings"


@pytest.fixture
def pull(world):
    world.add_commit(ago(days=3))
    world.add_commit(ago(days=2), branch=RELEASE)
    return world.add_pull(ago(hours=30), title="Fix the RNN")


def revert(world, commit, hours, branch="main"):
    message = f'Revert "{commit.message.splitlines()[0]}"\n\nThis reverts commit {commit.sha}.'
    return world.add_commit(ago(hours=hours), branch=branch, message=message)


def test_a_backport_goes_from_conflict_to_open_to_merged_to_reverted(world, sync, client, pull):
    copy = backport_pull(world, pull, RELEASE, hours=9)
    world.add_comment(pull, ago(hours=9), f"{created(copy)}. It contains a merge conflict.", author=BOT)

    def state():
        sync()
        return states(client, pull)[RELEASE][0]

    assert state() == "conflict"
    world.push(copy, ago(hours=8))
    assert state() == "open"
    landed = world.merge(copy, ago(hours=7))
    assert state() == "merged"
    undone = revert(world, landed, 6, RELEASE)
    assert state() == "closed"
    assert f"reverted in {undone.sha[:7]}" in text_of(client.get("/repos/example/torch/backports"))


def test_a_second_try_replaces_one_that_was_closed(world, sync, client, pull):
    second = backport_pull(world, pull, RELEASE, hours=8, branch="by-hand", body=f"Cherry-pick of #{pull.number}")
    backport_pull(world, pull, RELEASE, hours=9).closed_at = ago(hours=7)
    run_test(world, second.head, "F", pull=second)
    sync()
    [item] = api(client, "backports?state=open")["items"]
    assert (item["pr"], item["source_pr"], item["ci"], item["title"]) == (second.number, 1, "blocked", "Fix the RNN")
    page = "/repos/example/torch/backports"
    assert "Fix the RNN" in text_of(client.get(page, {"text": f"#{second.number}"}))
    assert "No backport fits" in text_of(client.get(page, {"state": "merged"}))


def test_trailers_name_an_original_here_upstream_or_nowhere(world, sync, client, pull):
    original = world.merge(pull, ago(hours=20), by_bot=True)
    upstream = "Other (#1)\n\nPull Request resolved: https://github.com/up/torch/pull/1"
    for hours, message, sha in ((9, original.message, original.sha), (8, upstream, "b" * 40), (7, "Lost", "c" * 40)):
        copy = world.add_commit(
            ago(hours=hours), branch=RELEASE, message=f"{message}\n(cherry picked from commit {sha})"
        )
        run_test(world, copy, ".", branch=RELEASE)
    sync()
    before = api(client, "backports")["items"]
    assert [(item["source_repository"], item["source_pr"], item["pr"], item["ci"]) for item in before] == [
        ("example/torch", None, None, "passing"),
        ("up/torch", 1, None, "passing"),
        ("example/torch", 1, None, "passing"),
    ]
    assert states(client, pull) == {RELEASE: ("merged", None)}
    assert api(client, "pulls/1")["landed_as"] == [original.sha]
    Backport.objects.all().delete()
    call_command("reanalyze")
    assert api(client, "backports")["items"] == before


def test_pytorchs_merge_its_revert_and_the_merge_after_it(world, sync, client, pull):
    run_test(world, pull.head, ".", pull=pull)

    def outcome():
        sync()
        details = api(client, f"pulls/{pull.number}")
        assert details["fate"] in text_of(client.get("/repos/example/torch/pulls"))
        return details["fate"], details["landed_as"], details["reverted_by"]

    first = world.merge(pull, ago(hours=20), by_bot=True)
    assert outcome() == ("merged", [first.sha], [])
    undone = revert(world, first, 15)
    pull.closed_at = None
    pull.edited_at = ago(hours=15)
    pull.labels = ["Merged", "Reverted"]
    assert outcome() == ("reverted", [first.sha], [undone.sha])
    assert "reverted, and open again" in text_of(client.get(f"/example/torch/pull/{pull.number}"))
    assert f"Reverted in{undone.sha[:7]}" in text_of(client.get(f"/example/torch/commit/{first.sha}"))
    assert f"Reverts{first.sha[:7]}" in text_of(client.get(f"/example/torch/commit/{undone.sha}"))
    second = world.merge(pull, ago(hours=10), by_bot=True)
    revert(world, revert(world, second, 9), 8)
    assert outcome() == ("merged", [first.sha, second.sha], [undone.sha])


def test_an_incidents_ticket_and_notes_link_to_the_tracker(world, sync, admin_client):
    history(world, ".FF", hours=9)
    sync()
    admin_client.post(SETTINGS, {"tracker_url": "jira.example.com/browse/SWDEV-1", "ticket_projects": "swdev"})
    page = f"/repos/example/torch/incidents/{Incident.objects.get().pk}"
    admin_client.post(f"{page}/change", {"change": "link", "value": "https://jira.example.com/browse/rocm-12"})
    admin_client.post(f"{page}/change", {"change": "note", "value": "<i>Like SWDEV-7, not OTHER-8"})
    markup = admin_client.get(page).text
    assert all(f'href="https://jira.example.com/browse/{key}"' in markup for key in ("ROCM-12", "SWDEV-7"))
    assert "browse/OTHER-8" not in markup
    assert "&lt;i&gt;Like" in markup


@pytest.mark.parametrize(
    ("field", "value", "message"),
    [
        ("tracker_url", "javascript://x/%0aalert(1)", "beginning with https://"),
        ("upstream", "torch", "OWNER/REPO"),
        ("upstream", "Example/Torch", "its own upstream"),
        ("bot_accounts", "a/b", "not a GitHub login"),
        ("ticket_projects", "1", "not a project's key"),
    ],
)
def test_a_bad_setting_is_refused_with_its_cause(sync, admin_client, field, value, message):
    sync()
    assert message in text_of(admin_client.post(SETTINGS, {field: value}))
