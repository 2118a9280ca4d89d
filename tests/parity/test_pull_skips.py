"""The tests that a pull request newly skips."""

from hud.bot.models import BotSettings
from hud.bot.queries.pull_report import pull_report
from hud.bot.services.comment_text import comment_text
from hud.ci.models import PullRequest
from ingest.records.results import Outcome
from tests.parity.history import ALL_PASS, A, B, C, D

E, F = "test_nn.py::TestNN::test_e", "test_nn.py::TestNN::test_f"


def comment(history):
    PullRequest.objects.update(head_sha="head7")
    report = pull_report(history.triage().repository, PullRequest.objects.get(), BotSettings())
    return report, comment_text(report, BotSettings())


def test_the_comment_counts_only_the_skips_that_the_pull_request_adds(history):
    more = dict.fromkeys((E, F), Outcome.PASSED)
    history.ran(0, "cuda", ALL_PASS | more | {C: "slow"})
    history.ran(0, "mi200", ALL_PASS | more | {B: "old"})
    history.ran(2, "mi200", ALL_PASS | more | {B: "old", D: "added on trunk"})
    skips = {A: "@team `hangs`", B: "old", C: "slow", D: "added on trunk", E: Outcome.DISABLED, F: "pytest.xfail: sum"}
    history.ran_on_pull(7, 1, "mi200", skips)
    report, text = comment(history)
    assert [test.test for found in report.new_skips for test in found.tests] == [A]
    assert "1 test newly skipped" in text.splitlines()[1]
    assert "This skips 1 test on MI200 that passes on CUDA" in text
    assert "`` @team `hangs` ``" in text


def test_tests_that_a_pull_request_does_not_select_are_no_skips(history):
    history.both(0, ALL_PASS | {B: "old"})
    history.ran_on_pull(7, 0, "mi200", {A: Outcome.PASSED, B: "old"})
    assert "skip" not in comment(history)[1]
