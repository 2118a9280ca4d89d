"""Verdicts on pull requests. `stories` explains the marks."""

import pytest

from hud.ci.analysis.branch_history import BranchHistory, TrunkCommitFacts
from tests.triage.analysis.stories import MI300, Pass, Story, hour, sha

FLAKY = "...F......F.......F........F..."


def test_a_test_that_passes_around_the_merge_base_is_new():
    story = Story(".---.")
    explained = story.judge(story.pull(2))
    assert explained.verdict == "new"
    assert (
        explained.reason
        == "This test passed on main on MI200 at 0000000, before the merge base, and at 0000004 after it."
    )
    assert explained.evidence == {"jobs": [1, 2], "commits": [sha(0), sha(4)]}


def test_a_failure_on_both_sides_of_the_base_is_inherited_and_names_the_fix():
    story = Story(".-F---F--.")
    story.revert(culprit=1, at=8)
    explained = story.judge(story.pull(3))
    assert explained.verdict == "broken_trunk"
    assert explained.reason == (
        "main failed the same way on MI200 at 0000002, 1 commit before the merge base; "
        "fixed on main in 0000008, so rebase."
    )
    assert explained.evidence["fixed_in"] == sha(8)


def test_a_revert_places_both_ends_of_a_regression_between_sparse_runs():
    story = Story(".---F---F---.")
    story.revert(culprit=2, at=10)
    assert [story.verdict_at(base) for base in (1, 2, 9, 10, 12)] == [
        "new",
        "broken_trunk",
        "broken_trunk",
        "new",
        "new",
    ]


def test_without_a_revert_a_base_between_a_pass_and_a_failure_is_unknown():
    story = Story(".---F---F---.")
    assert [story.verdict_at(base) for base in (2, 6, 10)] == ["unknown", "broken_trunk", "unknown"]


def test_an_unrelated_pull_request_on_an_earlier_base_settles_such_a_gap():
    story = Story(".---F---F")
    story.pull(1, number=7)
    assert story.verdict(story.pull(2)) == "broken_trunk"


def test_the_culprit_is_no_witness_for_such_a_gap():
    story = Story(".---F---F")
    story.pull(1, number=1003)
    assert story.verdict(story.pull(2)) == "unknown"


def test_a_base_newer_than_trunks_last_failing_run_inherits_it_only_while_that_is_recent():
    story = Story(".FF")
    assert [story.verdict_at(base) for base in (5, 200)] == ["broken_trunk", "unknown"]


def test_the_culprit_is_not_excused_by_the_breakage_that_it_caused():
    story = Story(".---F---F")
    assert story.verdict(story.pull(1), landings=[3]) == "unknown"
    assert story.verdict(story.pull(0), landings=[3]) == "new"


def test_a_reland_is_not_excused_by_its_first_merge():
    story = Story(".F--F--.")
    assert story.verdict(story.pull(3), landings=[1]) == "new"


def test_a_reland_is_not_excused_by_those_who_inherited_its_first_merge():
    story = Story(".FFFF....")
    for number in (2, 3, 4):
        story.pull(2, number=number)
    assert story.verdict(story.pull(7)) == "new"


def test_another_lane_speaks_for_trunk_unless_the_jobs_own_lane_passed_meanwhile():
    sparse = Story(".------.")
    spared = Story(".-.-.-..")
    for story in (sparse, spared):
        story.trunk(".FFFFF..", **MI300)
    assert (sparse.verdict_at(3), spared.verdict_at(3)) == ("broken_trunk", "new")


def test_a_different_error_in_a_broken_test_is_new():
    story = Story(".XXXX")
    explained = story.judge(story.pull(3))
    assert (explained.verdict, explained.reason) == (
        "new",
        "This test fails with a different error on main on MI200 at 0000003, the merge base; this error is new.",
    )


def test_a_release_branch_is_compared_with_its_own_runs():
    story = Story("....FFFF")
    release = [TrunkCommitFacts(position, f"release{position}", hour(position)) for position in (3, 4, 5)]
    lines = {"main": story.line, "release/2": BranchHistory("release/2", [*story.line.between(-1, 2), *release])}
    failure = story.pull(0, target="release/2", hours=6)
    failure.job.base = "release4"
    explained = story.judge(failure, lines=lines)
    assert (explained.verdict, explained.commits) == ("new", [sha(2)])


def test_a_known_flake_is_excused_with_its_counts():
    story = Story(FLAKY)
    explained = story.judge(story.pull(30))
    assert explained.verdict == "flaky"
    assert explained.reason == "Known flake, seen in 4 of 31 trunk runs on MI200."


def test_one_earlier_flake_neither_excuses_nor_accuses():
    assert Story("...F......").verdict_at(8) == "unknown"


def test_an_edit_to_the_test_needs_no_trunk_run_near_the_merge_base():
    story = Story("....")
    failure = story.pull(200)
    assert story.verdict(failure) == "unknown"
    reason = story.judge(failure, files=["test/test_nn.py"]).reason
    assert reason == "This change edits test_nn.py, where the error occurs, and main did not have that error before."


def test_an_edit_to_the_test_outweighs_one_earlier_flake():
    story = Story("...F......")
    assert story.verdict(story.pull(8), files=["test/test_nn.py"]) == "new"


def test_a_doubt_says_whether_others_had_this_error_or_other_ones():
    story = Story("...F......")
    assert story.judge(story.pull(8)).reason.endswith("this error also failed 1 other job.")
    story = Story("..........")
    for number, error in enumerate(("KeyError", "OSError"), 2):
        other = story.pull(number + 3, number=number)
        other.digest = other.signature = error
    assert story.judge(story.pull(8)).reason.endswith(": this test had other errors in 2 other jobs.")


def test_a_new_error_in_a_flaky_test_is_new():
    story = Story(FLAKY)
    assert story.verdict(story.pull(30, "X")) == "new"


@pytest.mark.parametrize(("marks", "verdict"), [("FF", "flaky"), ("FFFF", "new"), ("FF.FF", "flaky")])
def test_a_flakes_excuse_is_withdrawn_when_it_repeats_too_often(marks, verdict):
    story = Story(FLAKY)
    assert story.verdict(story.pull(30, marks)) == verdict


def test_failing_every_try_is_not_excused_by_a_flake_that_retries_always_save():
    story = Story("r..." * 25)
    assert story.verdict(story.pull(99)) == "unknown"
    assert story.verdict(story.pull(99)) == "new"


def test_a_flake_that_has_stopped_excuses_only_branches_from_before_that():
    story = Story(".F.F..F.F.F" + "." * 40)
    assert (story.verdict_at(50), story.verdict_at(12, hours=51)) == ("unknown", "flaky")


def test_a_flake_on_other_hardware_does_not_excuse_a_family_with_a_long_clean_record():
    young = Story(".....")
    proven = Story("." * 80)
    for story in (young, proven):
        story.trunk(FLAKY, **MI300)
    assert (young.verdict_at(4), proven.verdict_at(4)) == ("flaky", "unknown")


def test_a_flake_that_the_change_itself_brought_to_trunk_does_not_excuse_it():
    story = Story("......" + FLAKY)
    assert story.verdict(story.pull(2), landings=[6]) == "new"


@pytest.mark.parametrize(
    ("others", "verdict"),
    [
        ([{"author": name} for name in "abc"], "flaky"),
        ([{"author": name} for name in "aab"], "unknown"),
        ([{"author": "me"}] * 3, "new"),
        ([{"author": name, "from_fork": True} for name in "abc"], "flaky"),
    ],
)
def test_three_other_authors_make_a_flake_but_not_ones_own_stack(others, verdict):
    story = Story("." * 12)
    for number, options in enumerate(others, 2):
        story.pull(number * 2, number=number, **options)
    assert story.verdict(story.pull(10, author="me")) == verdict


def test_other_authors_failing_on_untested_commits_show_that_trunk_is_broken():
    story = Story("...")
    for number in (2, 3, 4):
        story.pull(3 + number, number=number)
    assert story.verdict(story.pull(8)) == "broken_trunk"


def test_a_pass_on_the_same_commit_excuses_and_warns_if_the_change_added_the_test():
    story = Story()
    explained = story.judge(story.pull(3, "F.", head="same"), files=["test/test_nn.py"])
    assert explained.verdict == "flaky"
    assert "may be adding a flaky one" in explained.reason


def test_a_pass_on_a_newer_test_merge_is_not_a_pass_on_the_same_code():
    story = Story(".....")
    story.pull(4, ".", head="same", merged_onto=sha(4))
    assert story.verdict(story.pull(2, head="same", merged_onto=sha(2))) == "new"


def test_a_test_that_the_change_added_is_new_but_one_that_trunk_never_runs_is_unknown():
    story = Story()
    failure = story.pull(3)
    assert story.verdict(failure, files=["test/test_nn.py"]) == "new"
    assert story.verdict(failure, files=["test/my_test_nn.py"]) == "unknown"


@pytest.mark.parametrize("kind", ["build", "import", "lint"])
def test_an_error_outside_tests_is_new_unless_trunk_has_it(kind):
    assert Story("....", test=None, kind=kind).verdict_at(2) == "new"
    assert Story(".FFF", test=None, kind=kind).verdict_at(2) == "broken_trunk"


def test_a_lint_error_is_never_flaky_because_others_made_the_same_mistake():
    story = Story(FLAKY, test=None, kind="lint")
    for number in (2, 3, 4):
        story.pull(number, number=number)
    assert story.verdict(story.pull(30)) == "new"


def test_a_build_error_in_a_file_that_the_change_edits_needs_no_baseline():
    story = Story(test=None, kind="build")
    failure = story.pull(2)
    failure.signature = "<path>/Reduce.cuh:<n>: error: undeclared identifier"
    assert story.judge(failure, files=["aten/Reduce.cuh"]).reason.startswith("This change edits Reduce.cuh, where")


def test_in_a_lane_without_reports_a_passing_job_stands_for_a_pass():
    story = Story("....")
    story.passes = [Pass(job, presumed=True) for job, _ in story.passes]
    assert story.judge(story.pull(3)).reason == "This job passed on main on MI200 at 0000003, the merge base."


def test_in_a_lane_with_reports_a_job_without_one_is_not_a_pass():
    story = Story(".FF.FF")
    story.passes[1] = Pass(story.passes[1].job, presumed=True)
    assert story.verdict_at(3) == "broken_trunk"
