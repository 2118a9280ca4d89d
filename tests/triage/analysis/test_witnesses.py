"""Which other failures may speak for a pull request's own. `stories` explains the marks."""

import pytest

from tests.triage.analysis.stories import Pass, Story


@pytest.mark.parametrize(("from_fork", "verdict"), [(False, "broken_trunk"), (True, "unknown")])
def test_a_fork_does_not_show_where_a_regression_began(from_fork, verdict):
    story = Story(".---F---F")
    story.pull(1, number=7, from_fork=from_fork)
    assert story.verdict(story.pull(2)) == verdict


@pytest.mark.parametrize(("from_fork", "verdict"), [(False, "flaky"), (True, "new")])
def test_retries_on_two_pull_requests_prove_a_flake_unless_they_are_forks(from_fork, verdict):
    story = Story("." * 8)
    for number in (2, 3):
        story.pull(number, "r", number=number, from_fork=from_fork)
    assert story.verdict(story.pull(6)) == verdict


def test_a_failure_that_names_no_cause_is_not_excused_by_one_on_trunk():
    assert Story(".FFF", test=None, kind="other", generic=True).verdict_at(2) == "unknown"


@pytest.mark.parametrize(("base", "from_fork", "inherited"), [(8, False, True), (8, True, False), (3, False, False)])
def test_untested_trunk_is_not_called_broken_by_forks_alone_or_by_later_bases(base, from_fork, inherited):
    story = Story("...")
    for number in (2, 3, 4):
        story.pull(3 + number, number=number, from_fork=from_fork)
    assert (story.verdict(story.pull(base)) == "broken_trunk") == inherited


@pytest.mark.parametrize(("marks", "verdict"), [("F", "flaky"), ("FF", "unknown")])
def test_other_authors_who_keep_failing_show_no_flake(marks, verdict):
    story = Story("." * 12)
    for number in (2, 3, 4):
        story.pull(number * 2, marks, number=number)
    assert story.verdict(story.pull(10)) == verdict


@pytest.mark.parametrize(("reported", "cause"), [(True, "flake"), (False, "unexplained")])
def test_a_passing_rerun_counts_against_the_test_only_if_its_report_shows_it(reported, cause):
    story = Story("....")
    failure = story.pull(3, "F.", head="same")
    story.passes[-1] = Pass(story.passes[-1].job, presumed=not reported)
    assert story.judge(failure).cause == cause


def test_a_host_that_alone_fails_a_test_does_not_excuse_a_change_that_fails_it_elsewhere_too():
    story = Story()
    for position in range(60):
        host = f"host{position % 4}"
        story.trunk("F" if host == "host1" and position < 32 else ".", start=position, host=host)
    story.pull(50, host="host2")
    assert story.verdict(story.pull(50, host="host1")).blocks


def test_an_authors_own_stack_makes_no_outage():
    story = Story("....", kind="network")
    for number in (2, 3):
        story.pull(3, number=number, author="me")
    assert story.verdict(story.pull(3, author="me")) == "unknown"


@pytest.mark.parametrize(("step", "verdict"), [("Setup ROCm", "infra"), ("Test", "unknown")])
def test_a_full_disk_speaks_for_itself_only_before_the_changes_code_runs(step, verdict):
    assert Story("....", test=None, kind="disk").verdict_at(3, failed_step=step) == verdict
