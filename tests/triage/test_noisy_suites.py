"""Suites that are seldom green, on a trunk that runs seldom, with pull requests from forks."""

import pytest

from hud.ci.models import Failure, PullRequest
from hud.triage.queries.advice import advise_on_incident
from hud.triage.queries.incidents import incident_summaries
from tests.support.scenes import FILE, FLAKE, A, B, C, Error, Scene, sha

D = f"{FILE}::TestNN::test_d"
LINT = Error(None, "<path>/util.py:<n>:<n>: F401 unused import", "lint")
REVERT = f"Revert it\n\nThis reverts commit {sha(4)}."
UNLISTED = Error(None, "Failed tests are missing from the list", generic=True)


def others_fail(scene, *errors, base=3, **options):
    """Each error on a fork's pull request of its own."""
    for number, error in enumerate(errors, 11):
        scene.pull(number, base, error, **{"fork": True, "files": [f"src/other{number}.py"], **options})


def failure_verdicts(scene, job):
    return {failure.test: failure.judgement.verdict for failure in scene.triage().get(job).failures.all()}


@pytest.mark.parametrize(
    ("files", "verdict"),
    [(["src/a.py"], "flaky"), (["test/test_nn.py"], "unknown"), ([".github/workflows/ci.yml"], "unknown")],
)
def test_forks_show_a_flake_unless_they_edit_the_test_or_the_set_up(scene, files, verdict):
    scene.trunk("....")
    others_fail(scene, FLAKE, FLAKE)
    scene.pull(20, 3, FLAKE, fork=True, files=files)
    assert scene.verdict(scene.pull(1, 3, FLAKE)) == verdict


def test_pull_requests_alone_show_no_flake_in_a_test_that_trunk_always_passes(scene):
    scene.trunk("." * 30)
    others_fail(scene, Error(), Error(), Error(), base=29)
    assert scene.verdict(scene.pull(1, 29, Error())) == "unknown"


@pytest.mark.parametrize(
    ("path", "verdict"),
    [("test/test_nn.py", "unknown"), ("torch/nn/conv.py", "unknown"), ("torch/fft/conv.py", "flaky")],
)
def test_an_edit_to_the_test_or_to_a_file_in_its_traceback_withdraws_the_excuse(scene, path, verdict):
    scene.trunk(".F..F..", FLAKE)
    job = scene.pull(1, 6, FLAKE, files=[path])
    Failure.objects.filter(job_id=job).update(excerpt_text='  File "/opt/lib/torch/nn/conv.py", line 8, in forward')
    assert scene.verdict(job) == verdict


def test_a_text_file_that_the_build_reads_is_no_documentation(scene):
    scene.trunk("....")
    assert scene.verdict(scene.pull(1, 3, Error(), files=["CMakeLists.txt"])) == "new"


def test_a_change_to_documentation_is_never_blamed_for_a_test(scene):
    scene.trunk("....")
    job = scene.pull(1, 3, Error(), files=["README.txt", "GUIDE.md", "docs/index.rst"])
    assert scene.verdict(job) == "unknown"
    others_fail(scene, FLAKE)
    assert scene.judged(job) == (
        "flaky",
        "This change edits only documentation, and the test also failed in 1 other job.",
    )


@pytest.mark.parametrize(("signature", "verdict"), [("SocketException: reset", "flaky"), ("AssertionError: no", "new")])
def test_an_error_that_moves_between_the_tests_of_a_class_is_a_flake_unless_it_is_an_assertion(
    scene, signature, verdict
):
    scene.trunk("....")
    job = scene.pull(1, 3, Error(A, signature))
    assert scene.verdict(job) == "new"
    others_fail(scene, *(Error(test, signature) for test in (B, C, D)))
    assert scene.verdict(job) == verdict


def test_a_flake_of_a_class_does_not_excuse_a_change_that_fails_far_more_of_its_tests(scene):
    scene.trunk("....")
    others_fail(scene, *(Error(test, "KeyError: dim") for test in (B, C, D)))
    job = scene.pull(1, 3, *(Error(f"{A}[{number}]", "KeyError: dim") for number in range(6)))
    assert scene.verdict(job) == "unknown"


def test_a_change_that_brings_a_regression_back_is_not_excused_by_those_who_inherited_it(scene):
    errors = Error(A, "KeyError: dim"), Error(B, "KeyError: dim")
    for position in range(6):
        scene.run(position, *(errors if position in (1, 2) else ()))
    for number in (2, 3):
        scene.pull(number, 2, *errors)
    assert scene.verdict(scene.pull(1, 5, *errors)) == "new"


def test_a_regression_in_another_test_of_the_class_is_no_flake(scene):
    scene.trunk(".FFFFF", Error(B, "KeyError: dim"))
    assert scene.verdict(scene.pull(1, 5, Error(A, "KeyError: dim"))) == "unknown"


def test_a_flake_that_changes_its_message_is_one_flake(scene):
    for position in range(12):
        scene.run(position, *([Error(signature=f"AssertionError: got {position}")] if position % 3 == 1 else []))
    assert scene.verdict(scene.pull(1, 11, Error(signature="AssertionError: got 99"))) == "flaky"
    assert [(incident.kind, incident.job_count) for incident in scene.incidents()] == [("flaky", 5)]


@pytest.mark.parametrize(("trunk_runs", "verdict"), [(4, "unknown"), (30, "new")])
def test_other_pull_requests_errors_make_a_test_unsteady_only_where_trunk_cannot_tell(scene, trunk_runs, verdict):
    scene.trunk("." * trunk_runs)
    others_fail(scene, *(Error(signature=f"{name}Error: bad") for name in ("Key", "OS", "Type", "Value")))
    assert scene.verdict(scene.pull(1, 3, Error())) == verdict


@pytest.mark.parametrize(("seen_before", "verdict"), [(True, "flaky"), (False, "new")])
def test_a_flaky_tests_second_error_is_excused_only_if_somebody_else_had_it(scene, seen_before, verdict):
    scene.trunk(".F..F..", FLAKE)
    others_fail(scene, *[Error()] * seen_before, base=6)
    assert scene.verdict(scene.pull(1, 6, Error())) == verdict


@pytest.mark.parametrize(
    ("files", "later_message", "verdict"),
    [(["src/a.py"], "Change", "flaky"), (["test/test_nn.py"], "Change", "new"), (["src/a.py"], REVERT, "new")],
)
def test_a_change_that_landed_and_then_passed_is_cleared_unless_it_edits_the_test_or_was_reverted(
    scene, files, later_message, verdict
):
    scene.trunk("....")
    job = scene.pull(1, 3, Error(), files=files)
    assert scene.verdict(job) == "new"
    PullRequest.objects.update(head_sha="head1")
    scene.land(5, {5: later_message}, pulls={4: 1})
    scene.run(5)
    assert scene.verdict(job) == verdict


def test_failures_that_name_no_cause_excuse_nothing(scene):
    scene.trunk(".F..F..", UNLISTED)
    others_fail(scene, UNLISTED, UNLISTED, UNLISTED)
    assert scene.verdict(scene.pull(1, 6, UNLISTED, files=["README.md"])) == "unknown"


@pytest.mark.parametrize(("files", "verdict"), [(["src/a.py"], "broken_trunk"), (["src/util.py"], "new")])
def test_lint_in_an_untouched_file_is_inherited_once_someone_else_has_it(scene, files, verdict):
    scene.trunk("..")
    job = scene.pull(1, 3, LINT, files=files)
    assert scene.verdict(job) == "new"
    others_fail(scene, LINT)
    assert scene.verdict(job) == verdict


def test_lint_that_trunk_does_not_have_at_the_merge_base_is_new_although_others_have_it(scene):
    scene.trunk("....")
    others_fail(scene, LINT)
    assert scene.verdict(scene.pull(1, 3, LINT, files=["src/a.py"])) == "new"


@pytest.mark.parametrize("test", [FILE, f"{FILE}::TestNN::setUpClass"])
def test_a_file_or_class_that_fails_as_a_whole_has_the_history_of_its_tests(scene, test):
    job = scene.pull(1, 3, Error(test, "ImportError: no module"), report=None)
    assert scene.verdict(job) == "unknown"
    scene.trunk("....")
    assert scene.judged(job) == ("new", "This test passed on main on MI200 at 0000003, the merge base.")


def test_a_lane_that_is_never_green_and_has_no_reports_still_shows_regressions(scene):
    always = Error(B), Error(C)
    jobs = [scene.run(position, *always, *[Error()] * (position > 1), report=None) for position in range(5)]
    assert [failure_verdicts(scene, job)[A] for job in jobs[2:]] == ["new", "broken_trunk", "broken_trunk"]
    assert sorted((item.tests, item.suspect_commits) for item in scene.incidents()) == [([A], [sha(2)]), ([B, C], [])]


@pytest.mark.parametrize("errors", [[Error(B)], [Error(B), UNLISTED], [Error(B), Error(C, "Segfault", "crash")]])
def test_a_red_run_that_may_have_stopped_early_shows_no_pass(scene, errors):
    scene.run(0, *errors, report=None)
    assert scene.verdict(scene.run(1, Error(), report=None)) == "unknown"


def test_a_red_rerun_of_a_pull_request_shows_no_pass(scene):
    scene.trunk("....", report=None)
    job = scene.pull(1, 3, Error(), report=None)
    scene.pull(1, 3, Error(B), Error(C), report=None)
    assert scene.verdict(job) == "new"


def test_a_few_failures_in_one_run_are_settled_by_the_next_and_leave_no_incident(scene):
    scene.trunk("..")
    job = scene.run(2, Error(A), Error(B), Error(C, "KeyError"))
    assert (scene.verdict(job), len(scene.incidents())) == ("new", 1)
    scene.run(3)
    assert (scene.verdict(job), scene.incidents()) == ("flaky", [])


def test_a_disk_that_fills_up_during_the_tests_is_the_machines_fault(scene):
    full = [Error(test, "OSError: No space left on device", "disk") for test in (A, B, C)]
    scene.trunk("..")
    jobs = scene.run(2, *full), scene.pull(1, 1, *full, at=30), scene.pull(2, 1, full[0], at=60)
    assert [scene.verdict(job) for job in jobs] == ["infra", "infra", "unknown"]


@pytest.mark.parametrize("recovered", [False, True])
def test_an_error_that_roams_over_tests_is_the_environments_and_makes_no_test_flaky(scene, recovered):
    scene.run(0, report=None)
    for index, test in enumerate((A, B, C, D, A)):
        scene.run(2 * index + 1, Error(test, "RCCL timeout", "timeout", recovered), report=None)
        scene.run(2 * index + 2, report=None)
    [summary] = incident_summaries(scene.selection)
    assert (summary.incident.kind, advise_on_incident(summary).whose) == ("infra", "environment")
    assert "flaky" not in scene.states().values()


@pytest.mark.parametrize(("next_run", "verdict"), [(".", "flaky"), ("-", "unknown")])
def test_a_pull_request_that_landed_with_a_failure_which_trunk_then_passed_shows_a_flake(scene, next_run, verdict):
    scene.trunk("....")
    others_fail(scene, FLAKE, FLAKE)
    PullRequest.objects.filter(number=11).update(head_sha="head11")
    scene.land(4, pulls={4: 11})
    job = scene.pull(1, 3, FLAKE)
    assert scene.verdict(job) == "unknown"
    scene.trunk(next_run, start=4)
    assert scene.verdict(job) == verdict


@pytest.mark.parametrize(("files", "verdict"), [(["src/b.py"], "unknown"), (["src/a.py", "src/b.py"], "new")])
def test_an_authors_other_pull_request_counts_unless_it_may_be_stacked(scene, files, verdict):
    scene.trunk("....")
    scene.pull(2, 3, Error(), files=files)
    job = scene.pull(1, 3, Error(), files=["src/a.py"])
    PullRequest.objects.update(author="kim")
    assert scene.verdict(job) == verdict


def test_a_trunk_that_runs_seldom_is_judged_on_a_longer_record(db):
    scene = Scene(hours_apart=5 * 24)
    jobs = scene.trunk(".F...FF.")
    assert [scene.verdict(job) for job in jobs[5:7]] == ["flaky", "flaky"]
