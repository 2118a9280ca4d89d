"""Verdicts on trunk. `stories` explains the marks."""

import pytest

from tests.triage.analysis.stories import MI300, Story, sha


@pytest.mark.parametrize(
    ("marks", "verdicts"),
    [
        ("..F", ["new"]),
        ("..F-F-F.", ["new", "broken_trunk", "broken_trunk"]),
        ("..F..", ["flaky"]),
        ("FFF.FFFF.FFF.", ["flaky"] * 10),
        ("..F...F..", ["flaky", "flaky"]),
        ("..F...F..F", ["flaky", "flaky", "flaky"]),
        ("FF", ["unknown", "broken_trunk"]),
        (".FXF", ["new", "new", "broken_trunk"]),
        (".FFF....FFF.", ["new", "broken_trunk", "broken_trunk"] * 2),
    ],
)
def test_a_regression_is_new_once_and_failures_between_passes_are_flaky(marks, verdicts):
    assert Story(marks).trunk_verdicts() == verdicts


def test_an_error_that_comes_and_goes_among_others_is_a_regression_only_after_many_passes():
    assert Story(".FXXFXF").trunk_verdicts()[0] != "new"
    assert Story("." * 30 + "FXXFXF").trunk_verdicts()[0] == "new"


def test_a_flaky_test_needs_a_longer_streak_to_be_broken():
    history = "...F......F.......F........F..."
    assert Story(f"{history}FFF").trunk_verdicts()[-1] == "flaky"
    assert Story(f"{history}FFFFFF").trunk_verdicts()[-7:] == ["flaky", "new", *["broken_trunk"] * 5]


@pytest.mark.parametrize(("kind", "verdict"), [("lint", "new"), ("import", "new"), ("build", "unknown")])
def test_one_lint_import_or_build_error_between_passes_is_not_excused(kind, verdict):
    assert Story("..F..", test=None, kind=kind).trunk_verdicts() == [verdict]


def test_one_failure_between_passes_is_not_excused_if_a_pull_request_on_that_commit_had_it_too():
    story = Story("..F..")
    story.pull(2)
    assert story.trunk_verdicts() == ["unknown"]


def test_a_single_failure_is_a_regression_if_a_suspect_was_reverted():
    story = Story(".-F-.")
    story.revert(culprit=1, at=3)
    explained = story.judge(story.runs[2])
    assert (explained.verdict, explained.fixed_in) == ("new", sha(3))


def test_a_sparse_lane_that_meets_a_regression_late_inherits_it():
    story = Story("..FF....")
    late = story.trunk(".--F---.", **MI300)[3]
    assert story.judge(late).reason == "main was already failing this way on MI200 at 0000002; fixed in 0000004."


def test_commit_order_counts_and_not_the_order_in_which_jobs_ran():
    story = Story(".---F")
    midpoint = story.trunk("F", start=2)[2]
    midpoint.job.at = story.runs[4].job.at.replace(day=9)
    assert (story.verdict(midpoint), story.verdict(story.runs[4])) == ("new", "broken_trunk")


def test_a_failure_that_passes_when_run_again_is_flaky():
    story = Story("..F")
    story.trunk(".", start=2)
    assert story.trunk_verdicts() == ["flaky"]


def test_failing_in_one_lane_while_another_passes_is_no_flake():
    story = Story(".FFF")
    story.trunk("....", lane=3)
    assert story.trunk_verdicts() == ["new", "broken_trunk", "broken_trunk"]


def test_a_test_that_fails_on_one_host_alone_is_the_hosts_doing():
    story = Story()
    for position in range(60):
        host = f"host{position % 4}"
        story.trunk("F" if host == "host1" and position < 32 else ".", start=position, host=host)
    explained = story.judge(story.pull(50, host="host1"))
    assert explained.verdict == "infra"
    assert explained.reason == "This test fails this way in 8 of 15 trunk runs on host1, and in 0 of 45 on other hosts."
    assert story.verdict(story.pull(50, number=2, host="host2")) == "unknown"


def test_a_regression_whose_runs_all_land_on_one_host_is_still_a_regression():
    story = Story("." * 60, host="host0")
    failures = story.trunk("FFFF", start=60, host="host1")
    assert story.verdict(failures[60]) == "new"
