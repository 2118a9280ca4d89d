"""Verdicts that must not wait for trunk's next run."""

import pytest

from tests.triage.analysis.stories import Story


def test_a_flake_counts_before_trunk_has_passed_again():
    assert Story("..F....F").verdict_at(4) == "flaky"


def test_trunk_itself_waits_for_the_next_run():
    assert Story("..F....F").trunk_verdicts()[-1] == "unknown"


def test_a_first_failure_on_trunk_after_the_merge_base_is_no_flake():
    assert Story(".......F").verdict_at(4) != "flaky"


@pytest.mark.parametrize(("authors", "verdict"), [(3, "unknown"), (4, "flaky")])
def test_a_test_that_crashes_with_no_message_for_four_others_is_flaky(authors, verdict):
    story = Story("....", kind="crash", generic=True)
    for number in range(authors):
        story.pull(3, number=10 + number)
    assert story.verdict_at(3) == verdict


def test_such_a_crash_is_not_excused_outside_a_test_nor_when_the_test_is_edited_or_it_repeats():
    stories = [Story("....", kind="crash", generic=True, **options) for options in ({"test": None}, {}, {})]
    for story in stories:
        for number in range(4):
            story.pull(3, number=10 + number)
    outside, edited, repeated = stories
    assert outside.verdict_at(3) == "unknown"
    assert edited.verdict(edited.pull(3), files=["test/test_nn.py"]) == "unknown"
    repeated.trunk("." * 20, start=4)
    assert repeated.verdict(repeated.pull(3, "FFFFFF")) == "new"
