"""Bursts, full disks, roaming errors and inherited failures each make one incident, and no flaky test."""

import pytest

from hud.ci.models import Commit, TrunkCommit
from hud.triage.models import Incident
from hud.triage.queries.advice import advise_on_incident
from hud.triage.queries.incidents import incident_summary
from hud.triage.services.changes import trunk_changed
from tests.support.scenes import FILE, A, B, C, Error, sha

MANY = [Error(f"test_{number % 2}.py::test_{number}", "RuntimeError: device lost") for number in range(12)]
RELEASE = "release/2"


def advice(incident):
    return advise_on_incident(incident_summary(incident))


def test_a_burst_is_one_resolved_incident_of_the_environment_which_the_first_one_leads_to(scene):
    scene.run(0, report=None)
    scene.run(1, *MANY, report=None)
    [regression] = scene.incidents()
    scene.run(2, report=None)
    [burst] = scene.incidents()
    assert burst.title == "12 tests failed at once on main: RuntimeError: device lost"
    assert (burst.state, advice(burst).whose) == ("resolved", "environment")
    assert Incident.objects.get(pk=regression.pk).superseded_by == burst


def test_two_bursts_in_the_same_tests_make_none_of_them_flaky(scene):
    jobs = [scene.run(position, *MANY * (position % 2), report=None) for position in range(5)]
    assert [(item.kind, item.job_count) for item in scene.incidents()] == [("infra", 1)] * 2
    assert (set(scene.states().values()), scene.verdict(jobs[1])) == ({"healthy"}, "infra")


def test_a_flake_is_no_burst_although_many_broken_tests_have_its_error(scene):
    for position in range(5):
        scene.run(position, *MANY, *[Error(A, MANY[0].signature)] * (position % 2), report=None)
    assert scene.states()[A, "mi200"] == "flaky"


@pytest.mark.parametrize("recovered", [False, True])
def test_a_full_disk_that_keeps_hitting_one_test_does_not_make_it_flaky(scene, recovered):
    scene.trunk(".F..F..F.", Error(A, "OSError: No space left on device", "disk", recovered))
    assert set(scene.states().values()) == {"healthy"}
    assert "flaky" not in [item.kind for item in scene.incidents()]


@pytest.mark.parametrize(("extra_hits", "state"), [(0, "healthy"), (5, "flaky")])
def test_a_roaming_error_that_returns_to_each_test_makes_flaky_only_one_that_stands_out(scene, extra_hits, state):
    tests = [A, B, C, f"{FILE}::TestNN::test_d"] * 3 + [A] * extra_hits
    for position, test in enumerate(tests):
        scene.run(position, Error(test, "RCCL timeout", "timeout", recovered=True), report=None)
    states = scene.states()
    assert (states.pop((A, "mi200")), set(states.values())) == (state, {"healthy"})


def run_release(scene, position, *errors):
    """Adds a commit to a release branch that was cut at commit 2, and runs it."""
    repository = scene.repository
    at = scene.time(position + 0.5)
    own = Commit.objects.create(repository=repository, sha=f"release{position}", committed_at=at, files=[])
    shared = [(index, Commit.objects.get(sha=sha(index))) for index in range(3)]
    for index, commit in [*shared, (position, own)]:
        TrunkCommit.objects.get_or_create(repository=repository, branch=RELEASE, position=index, commit=commit)
    trunk_changed(repository, RELEASE)
    return scene.job(at, errors, origin="trunk", branch=RELEASE, sha=own.sha)


def test_a_regression_that_a_release_branch_inherited_is_one_incident_until_both_pass(scene):
    scene.trunk(".FFF.")
    job = run_release(scene, 3, Error())
    [incident] = scene.incidents()
    assert (incident.branch, incident.job_count, incident.state) == ("main", 4, "open")
    assert incident.resolution == "Fixed in 0000004, and passing since then, but it still fails on release/2."
    assert advice(incident).next_step == "Backport the likely fix, 0000004, to release/2."
    assert scene.verdict(job) == "broken_trunk"
    run_release(scene, 4)
    assert [(item.pk, item.state) for item in scene.incidents()] == [(incident.pk, "resolved")]


def test_a_backport_that_breaks_a_release_branch_is_that_branchs_own_regression(scene):
    scene.trunk("...FFF")
    run_release(scene, 3)
    run_release(scene, 4, Error())
    assert {item.branch: item.suspect_commits for item in scene.incidents()} == {
        "main": [sha(3)],
        RELEASE: ["release4"],
    }
