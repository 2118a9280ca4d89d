"""Which other failures may speak for a pull request's own. `stories` explains the marks."""

import pytest

from tests.triage.analysis.stories import Pass, Story


def test_a_fork_shows_where_a_regression_began():
    story = Story(".---F---F")
    story.pull(1, number=7, from_fork=True)
    assert story.verdict(story.pull(2)) == "broken_trunk"


@pytest.mark.parametrize(("authors", "verdict"), [("ab", "flaky"), ("aa", "unknown")])
def test_retries_on_two_pull_requests_prove_a_flake_unless_they_have_one_author(authors, verdict):
    story = Story("." * 8)
    for number, author in enumerate(authors, 2):
        story.pull(number, "r", number=number, author=author, from_fork=True)
    assert story.verdict(story.pull(6)) == verdict


def test_a_failure_that_names_no_cause_is_not_excused_by_one_on_trunk():
    assert Story(".FFF", test=None, kind="other", generic=True).verdict_at(2) == "unknown"


@pytest.mark.parametrize(("base", "inherited"), [(8, True), (3, False)])
def test_untested_trunk_is_not_called_broken_by_later_bases(base, inherited):
    story = Story("...")
    for number in (2, 3, 4):
        story.pull(3 + number, number=number, from_fork=True)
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


def test_a_full_disk_is_the_machines_fault_until_it_repeats_on_one_change_alone():
    story = Story("....", test=None, kind="disk")
    failure = story.pull(3, head="same", failed_step="Test", host="a")
    assert story.verdict(failure) == "infra"
    story.pull(3, head="same", failed_step="Test", host="b")
    assert story.verdict(failure) == "unknown"
