"""Which commits lie between uploads, from real checkouts."""

import os
import subprocess
from datetime import UTC, datetime, timedelta
from importlib import import_module

import pytest
from django.apps import apps
from django.core.management import CommandError, call_command

from hud.ci.analysis.commit_order import CommitLink, order_commits
from hud.ci.models import TrunkCommit
from hud.simulator.formats.junit import Case, junit_xml
from hud.triage.models import Incident
from tests.support.clock import ago
from tests.support.pages import text_of
from tests.support.servers import find_program

TEST = "test_nn.py::TestNN::test_x"
BUG = 6


def git(folder, *arguments, at=None):
    identity = ["-c", "user.name=Dev", "-c", "user.email=dev@example.com", "-c", "commit.gpgsign=false"]
    dated = os.environ | ({"GIT_COMMITTER_DATE": f"{at.timestamp():.0f} +0000"} if at else {})
    return subprocess.check_output(
        [find_program("git"), *identity, *arguments], cwd=folder, text=True, env=dated
    ).strip()


@pytest.fixture(scope="module")
def origin(tmp_path_factory):
    """A folder with nine commits, tagged c0 to c8, and their SHAs."""
    folder = tmp_path_factory.mktemp("origin")
    git(folder, "init", "-q", "-b", "main")
    for number in range(9):
        git(folder, "commit", "-q", "--allow-empty", "-m", f"Change {number}", at=ago(hours=20 - number))
        git(folder, "branch", f"c{number}")
    return folder, git(folder, "rev-list", "--reverse", "HEAD").split()


@pytest.fixture
def upload(db, github, origin, tmp_path, monkeypatch):
    """Call it to test a commit in a clone of some depth. With none there is no checkout, as for an old client."""
    for name in ("GITHUB_ACTIONS", "GITHUB_RUN_ID", "JENKINS_URL", "JENKINS_HOME", "BUILD_TAG", "HUD_SERVER"):
        monkeypatch.delenv(name, raising=False)
    source, shas = origin

    def upload(number, depth, *flags, bug=BUG):
        folder = tmp_path / str(number)
        folder.mkdir(exist_ok=True)
        if depth:
            git(folder, "clone", "-q", f"--depth={depth}", f"--branch=c{number}", source.as_uri(), ".")
        case = Case(TEST, "failed", message="AssertionError: off by one") if number >= bug else Case(TEST)
        (folder / "r.xml").write_bytes(junit_xml([case]))
        finished = f"--finished={ago(hours=19.5 - number).isoformat()}"
        call_command(
            "upload", folder / "r.xml", "--repo=a/b", "--branch=main", f"--sha={shas[number]}", finished, *flags
        )

    return upload


def regression(client):
    [incident] = client.get("/api/v1/repos/a/b/incidents?kind=regression").json()["items"]
    return incident


@pytest.mark.parametrize("order", [(4, 7, 8), (8, 4, 7)])
def test_untested_commits_between_uploads_are_suspects(upload, origin, client, order):
    _, shas = origin
    for number in order:
        upload(number, 100)
    incident = regression(client)
    assert (incident["suspect_commits"], incident["confirmed"]) == (shas[5:8], False)
    assert "3 suspects" in incident["reason"]
    assert list(TrunkCommit.objects.order_by("position").values_list("commit__sha", flat=True)) == shas[4:]
    assert "Change 6" in text_of(client.get(f"/repos/a/b/incidents/{incident['id']}"))


@pytest.mark.parametrize(("depth", "suspects"), [(0, [7]), (1, [6, 7]), (2, [5, 6, 7])])
def test_where_a_parent_is_unknown_commits_may_lie_between(upload, origin, client, depth, suspects):
    _, shas = origin
    for number in (4, 7, 8):
        upload(number, depth)
    incident = regression(client)
    assert incident["suspect_commits"] == [shas[number] for number in suspects]
    assert (incident["confirmed"], incident["suspects_incomplete"]) == (False, True)
    page = text_of(client.get(f"/repos/a/b/incidents/{incident['id']}"))
    assert "may lie between" in incident["reason"]
    assert "Other commits may lie between" in page
    assert not any(words in page for words in ("Confirmed", "Culprit", "Revert or fix"))
    [first_failure] = client.get(f"/api/v1/repos/a/b/jobs?sha={shas[7]}").json()["items"][0]["failures"]
    assert "may lie between" in first_failure["reason"]


def test_clones_of_one_commit_confirm_a_culprit_whose_parent_passed(upload, origin, client):
    for number in (5, 6, 7):
        upload(number, 1)
    assert regression(client)["reason"].startswith(f"Confirmed: {origin[1][6][:7]} fails and its parent passes")


def test_a_later_checkout_fills_the_gap_that_older_uploads_left(upload, client):
    for number in (5, 6):
        upload(number, 0)
    assert not regression(client)["confirmed"]
    upload(7, 100)
    assert regression(client)["confirmed"]


def test_a_pass_after_a_gap_is_not_named_as_the_fix(upload):
    for number, bug in ((2, 3), (3, 3), (4, 3), (8, 9)):
        upload(number, 0, bug=bug)
    incident = Incident.objects.get(kind="regression", withdrawn=False)
    assert (incident.state, incident.fix_sha) == ("resolved", "")


def test_an_ancestry_that_is_not_the_commits_is_refused(upload, origin):
    with pytest.raises(CommandError, match="--ancestry: its first line must be the commit"):
        upload(4, 0, f"--ancestry={origin[1][3]}")
    with pytest.raises(CommandError, match="--ancestry: 'HEAD~1' is not a line of `git log"):
        upload(4, 0, "--ancestry=HEAD~1")


def test_parents_outrank_times_and_a_cycle_ends():
    def link(hours, parent):
        return CommitLink(datetime(2026, 1, 1, tzinfo=UTC) + timedelta(hours=hours), parent)

    assert order_commits(["c", "a"], {"a": link(5, None), "b": link(6, "a"), "c": link(1, "b")}) == ["a", "b", "c"]
    assert order_commits(["a", "b"], {"a": link(1, "b"), "b": link(2, "a")}) == ["b", "a"]


def test_an_upgrade_takes_back_what_was_confirmed_without_a_parent(upload):
    for number in (4, 7, 8):
        upload(number, 0)
    incident = Incident.objects.get()
    claim = f"Confirmed: {incident.first_bad_sha[:7]} fails and its parent passes; it has hit 2 jobs."
    Incident.objects.update(reason=claim, confirmed=True, suspects_incomplete=False)
    import_module("hud.migrations.0004_upgrade_rows").unconfirm(apps, None)
    incident.refresh_from_db()
    assert (incident.confirmed, incident.suspects_incomplete) == (False, True)
    assert incident.reason.startswith(f"It passed at {incident.last_good_sha[:7]} and failed at")
    assert incident.reason.endswith("may lie between; it has hit 2 jobs.")
