"""Runs of one workflow are repeats only if they ran the same thing."""

from datetime import timedelta

import pytest
from django.core.management import call_command

from hud.ci.analysis.variants import ParameterizedRun, TrunkJob, are_variants, schedule_differs
from hud.ci.models import Job, Lane, Run
from hud.integrations.jenkins.services.polling import save_server
from hud.lanes.models import LaneRun
from hud.simulator.formats import Case, junit_xml
from hud.simulator.jenkins import Build, LocalJenkins
from hud.sync.services.local_repositories import add_local_repository
from hud.sync.services.reanalysis import reexplain_history
from ingest.parsers.run_parameters import build_parameters, title_parameters
from tests.support.clock import ago
from tests.support.histories import add_test_run
from tests.support.pages import text_of
from tests.support.work import drain

API = "/api/v1/repos/example/torch"
SUBJECT = "Bump numpy to 2.1 (#77)"


def dispatch(world, commit, version, passes, minutes=0):
    title = f"Test wheels (gfx94X-dcgpu, {version}+rocm7.10.0a{commit.at:%Y%m%d})"
    at = commit.at + timedelta(minutes=minutes)
    return add_test_run(world, commit, passes, workflow="Test wheels", event="workflow_dispatch", title=title, at=at)


def verdicts(client):
    return [job["verdict"] for job in client.get(f"{API}/jobs?conclusion=failure").json()["items"]][::-1]


def incidents(client):
    return [(item["kind"], item["state"]) for item in client.get(f"{API}/incidents").json()["items"]]


def steady_failure_on_one_version(world):
    for day in range(4):
        commit = world.add_commit(ago(days=5 - day))
        dispatch(world, commit, "2.9.1", passes=day == 0)
        dispatch(world, commit, "2.8.0", passes=True, minutes=5)
    dispatch(world, world.add_commit(ago(hours=5)), "2.8.0", passes=True)


@pytest.mark.slow
def test_another_versions_pass_neither_excuses_resolves_nor_hides_a_steady_failure(world, sync, client):
    steady_failure_on_one_version(world)
    sync()
    assert verdicts(client) == ["new", "broken_trunk", "broken_trunk"]
    assert incidents(client) == [("regression", "open")]
    assert [item["state"] for item in client.get(f"{API}/tests").json()["items"]] == ["broken"]
    assert "1 of 2 lanes on main is red" in text_of(client.get("/hud/example/torch/main"))
    commit_page = text_of(client.get(f"/example/torch/commit/{world.branches['main'][2].sha}"))
    assert "test / gfx94X-dcgpu 2.9.1+rocm7.10.0a" in commit_page


def test_a_first_failure_is_judged_again_once_another_version_shows_that_there_are_several(world, sync, client):
    commit = world.add_commit(ago(hours=5))
    dispatch(world, commit, "2.9.1", passes=False)
    sync()
    dispatch(world, commit, "2.8.0", passes=True, minutes=5)
    sync()
    assert (verdicts(client), LaneRun.objects.count()) == (["unknown"], 2)
    dispatch(world, commit, "2.9.1", passes=True, minutes=10)
    sync()
    assert verdicts(client) == ["flaky"]


@pytest.mark.slow
def test_reanalyzing_separates_the_runs_that_were_stored_as_repeats(world, sync, client, monkeypatch):
    steady_failure_on_one_version(world)
    with monkeypatch.context() as before:
        before.setattr("hud.sync.services.runs.PARAMETERIZED_EVENTS", ())
        repository = sync()
    assert set(verdicts(client)) == {"flaky"}
    reexplain_history(repository)
    drain()
    assert verdicts(client) == ["new", "broken_trunk", "broken_trunk"]
    assert incidents(client) == [("regression", "open")]


@pytest.mark.slow
def test_a_schedule_that_alone_fails_steadily_gets_its_own_lane(world, sync, client):
    for day in range(4):
        commit = world.add_commit(ago(days=5 - day))
        add_test_run(world, commit, True)
        add_test_run(world, commit, day == 0, event="schedule", at=commit.at + timedelta(hours=9))
    sync()
    assert verdicts(client) == ["new", "broken_trunk", "broken_trunk"]
    assert incidents(client) == [("regression", "open")]
    assert {job.lane.label for job in Job.objects.filter(failed=True)} == {"test / scheduled"}


@pytest.mark.parametrize(
    ("pushes", "schedules", "commits", "expected"),
    [
        ("...", "FFF", "abc", True),
        ("...F", "FFFF", "abcd", False),
        ("....", "FF.F", "abcd", False),
        ("...", "FFF", "aaa", False),
    ],
)
def test_a_schedule_differs_only_by_an_error_of_its_own_on_several_commits(pushes, schedules, commits, expected):
    jobs = [
        TrunkJob(sha, scheduled, mark == ".", mark.strip("."))
        for sha, push, schedule in zip(commits, pushes, schedules, strict=True)
        for scheduled, mark in ((False, push), (True, schedule))
    ]
    assert schedule_differs(jobs) is expected


def test_uploads_whose_images_take_turns_are_not_repeats(db, github, tmp_path, client):
    for hour, version in enumerate(("2.9", "2.8", "2.9", "2.8")):
        case = Case("a.py::test_a", "failed" if version == "2.9" else "passed", hour + 1, "KeyError: 'x'")
        (tmp_path / "r.xml").write_bytes(junit_xml([case]))
        facts = [f"--sha={str(hour // 2) * 40}", f"--finished={ago(hours=9 - hour).isoformat()}", "--branch=main"]
        call_command("upload", tmp_path / "r.xml", "--repo=example/torch", f"--image=r.io/torch:{version}", *facts)
    assert {lane.label for lane in Lane.objects.exclude(job=None)} == {"tests / torch 2.8", "tests / torch 2.9"}
    assert incidents(client) == [("regression", "open")]


def test_titles_that_only_name_the_run_keep_one_lane(world, sync):
    commit = world.add_commit(ago(days=4), message=SUBJECT)
    for day in (3, 2):
        title = f"Nightly {ago(days=day):%Y-%m-%d} {world.workflows['ci'].run_count + 1 if world.workflows else 1}"
        world.add_job(world.add_run(commit, event="schedule", title=title, at=ago(days=day)))
    for title in (f"ci: {SUBJECT}", "ci for PR #5: Use ROCm 7.1", "ci for PR #6: Drop 3.9"):
        world.add_job(world.add_run(commit, event="workflow_dispatch" if "PR" in title else "push", title=title))
    sync()
    assert [lane.name for lane in Lane.objects.all()] == ["ci / test"]
    assert set(Run.objects.values_list("workflow", flat=True)) == {"ci"}


@pytest.mark.parametrize(
    ("title", "parameters"),
    [
        ("Tests", ""),
        (SUBJECT, ""),
        ("Bump numpy to…", ""),
        (f"Tests: {SUBJECT} on main by @alice", "on"),
        ("Tests #456 (attempt 2)", ""),
        ("Tests 57", ""),
        ("Tests of 9fceb02 at 2026-03-02T04:00:00Z", "of at"),
        ("Tests, Monday 2 March 2026 04:00 UTC", ""),
        ("Tests 03/02/2026", ""),
        ("Tests for PR 12 Fix 2.9 (3.12)", "for 3.12"),
        ("Tests (gfx1100, 3.12, 2.10.0a0+git1a2b3c4+rocm7.10.0a20251120)", "gfx1100 3.12 2.10.0a0++rocm7.10.0a"),
        ("Tests release/2.9 2.10.0.dev20260302", "release/2.9 2.10.0"),
        ("Tests ROCm 6 nightly", "ROCm 6 nightly"),
        ("Tests build 2.9", "build 2.9"),
    ],
)
def test_a_title_gives_its_parameters(title, parameters):
    assert title_parameters(title, workflow="Tests", subject=SUBJECT, branch="main", number=57) == parameters


@pytest.mark.parametrize(("turns", "expected"), [("aabb", False), ("aba", False), ("abab", True), ("abcab", True)])
def test_parameters_that_take_turns_are_variants_and_an_upgrade_is_not(turns, expected):
    assert are_variants([ParameterizedRun(str(sha), "main", name) for sha, name in enumerate(turns)]) is expected


def test_jenkins_builds_with_other_versions_are_not_repeats(db, world, github, client):
    assert (
        build_parameters({"PYTORCH_BRANCH": "fix", "CLEAN": "true", "ghprbPullTitle": "ROCm", "OS": "el9"}) == "OS=el9"
    )
    failing = {"result": "UNSTABLE", "cases": [Case("a.py::test_a", "failed", message="KeyError: 'x'")]}
    failing["console"] = "FAILED a.py::test_a - KeyError: 'x'\nFinished: UNSTABLE\n"
    passing = {"cases": [Case("a.py::test_a")]}
    with LocalJenkins(world.name) as jenkins:
        for hours, sha in ((9, "a" * 40), (5, "b" * 40)):
            jenkins.add("unit", Build(ago(hours=hours), sha, parameters={"ROCM_VERSION": "7.1"}, **failing))
            jenkins.add("unit", Build(ago(hours=hours - 1), sha, parameters={"ROCM_VERSION": "7.0"}, **passing))
        save_server(add_local_repository(world.name, private=False), jenkins.url, jenkins.user, jenkins.token, ["unit"])
        drain()
    assert {job.lane.label for job in Job.objects.all()} == {"unit / ROCM_VERSION=7.0", "unit / ROCM_VERSION=7.1"}
    assert verdicts(client) == ["unknown", "broken_trunk"]
