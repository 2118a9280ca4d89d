"""Which branches are trunk, and what becomes of stored history when that changes."""

import pytest
from django.core.management import CommandError, call_command

from hud.ci.models import Job, PullHead, Run
from hud.mail.models import ReportFilter, Subscription
from hud.simulator.formats import Case, junit_xml
from hud.triage.models import Incident
from tests.support.clock import ago
from tests.support.histories import add_test_run
from tests.support.pages import text_of
from tests.support.work import drain

REPO = "/repos/example/torch"


def regressions():
    found = Incident.objects.filter(kind="regression", withdrawn=False)
    return [(incident.branch, incident.state) for incident in found]


def run_branch(world, branch, marks, days=10):
    commits = [world.add_commit(ago(days=days - 2 * index), branch=branch) for index in range(len(marks))]
    return [
        add_test_run(world, commit, mark == ".", branch=branch) for commit, mark in zip(commits, marks, strict=True)
    ]


@pytest.mark.slow
def test_a_long_lived_branch_is_hinted_at_and_judged_once_it_is_trunk(world, sync, admin_client, capsys):
    world.add_commit(ago(days=20))
    run_branch(world, "v9", "..FFF")
    pull = world.add_pull(ago(hours=9), base_branch="v9")
    inherited = add_test_run(world, pull.head, False, pull=pull)
    fork = world.add_pull(ago(hours=5), fork="stranger/torch", branch="v9")
    add_test_run(world, fork.head, True, pull=fork, event="push")
    sync()
    assert regressions() == []
    call_command("trunk", world.name)
    assert "v9 is not trunk, but 5 of its commits were tested in 8 days" in capsys.readouterr().out
    assert "Long-lived branches that are not trunk: v9" in text_of(admin_client.get(f"{REPO}/settings"))

    admin_client.post(f"{REPO}/trunk", {"branches": "", "add": "v9"})
    drain()
    assert regressions() == [("v9", "open")]
    assert Job.objects.get(pk=inherited.id).judgement.verdict == "broken_trunk"
    assert Run.objects.get(from_fork=True).origin == "other"
    assert "looks long-lived" not in text_of(admin_client.get(f"{REPO}/trunk"))

    call_command("trunk", world.name, "--remove=v9")
    assert (regressions(), PullHead.objects.get(pull__number=pull.number).target_branch) == ([], "main")
    with pytest.raises(CommandError, match="v9 was not added"):
        call_command("trunk", world.name, "--remove=v9")


def test_pushes_to_trunk_are_not_those_of_the_pull_request_that_merges_it(world, sync):
    world.add_commit(ago(days=20))
    pull = world.add_pull(ago(days=3), branch="develop")
    for hours in (30, 20):
        add_test_run(world, world.push(pull, ago(hours=hours)), hours == 30, pull=pull, event="push")
    sync(branches=["main"])
    call_command("trunk", world.name, "--add=develop")
    assert regressions() == [("develop", "open")]


def test_a_repository_of_uploads_takes_any_branch_as_its_default(db, github, tmp_path, client):
    for number, outcome in enumerate(("passed", "failed", "failed")):
        (tmp_path / "r.xml").write_bytes(junit_xml([Case("a.py::test_a", outcome, message="KeyError: 'x'")]))
        facts = [f"--sha={str(number) * 40}", "--branch=v9", f"--finished={ago(hours=9 - number).isoformat()}"]
        call_command("upload", tmp_path / "r.xml", "--repo=example/torch", *facts)
    assert regressions() == []
    call_command("trunk", "example/torch", "--default=v9")
    assert regressions() == [("v9", "open")]
    assert "v9 has been red" in text_of(client.get(f"{REPO}/"))


@pytest.mark.slow
def test_a_renamed_default_branch_keeps_its_regression(world, sync, client):
    world.default_branch = "master"
    run_branch(world, "master", "..FF")
    pull = world.add_pull(ago(hours=30))
    inherited = add_test_run(world, pull.head, False, pull=pull)
    repository = sync()
    Incident.objects.update(assignee="alice")
    schedule = {"weekday": 0, "hour": 8, "time_zone": "UTC", "created_at": ago(days=1)}
    Subscription.objects.create(repository=repository, **ReportFilter(branch="master").fields, **schedule)
    before = Incident.objects.get().pk
    listed_late = add_test_run(world, world.add_commit(ago(hours=9)), False)

    world.rename_branch("master", "main")
    sync()
    assert regressions() == [("main", "open")]
    assert "main has been red" in text_of(client.get(f"{REPO}/"))
    assert Job.objects.get(pk=listed_late.id).branch == Subscription.objects.get().branch == "main"
    assert Job.objects.get(pk=inherited.id).judgement.verdict == "broken_trunk"

    add_test_run(world, world.add_commit(ago(hours=5)), False)
    add_test_run(world, world.add_commit(ago(hours=3)), True)
    sync()
    assert [(item.pk, item.state, item.assignee) for item in Incident.objects.all()] == [(before, "resolved", "alice")]


@pytest.mark.slow
def test_a_default_branch_that_another_replaces_stays_trunk(world, sync):
    run_branch(world, "main", "..FF")
    run_branch(world, "next", "..", days=9)
    sync()
    world.default_branch = "next"
    repository = sync()
    assert (repository.default_branch, regressions()) == ("next", [("main", "open")])
    assert set(Run.objects.values_list("branch", "origin")) == {("main", "trunk"), ("next", "trunk")}
