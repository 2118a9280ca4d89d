import pytest

from hud.core.analysis.verdicts import Verdict
from hud.triage.analysis.verdict_types import Cause, ExplainedVerdict
from hud.triage.analysis.verdicts import apply_waiver
from hud.triage.analysis.waivers import LaneName, WaiverFacts, find_covering_waiver, issues_fixed_by, matches_lane
from ingest.parsers.waiver_issues import parse_waivers
from ingest.records.issues import IssueRecord, WaiverRecord
from tests.triage.analysis.stories import TEST, Story, hour

LANE = LaneName("rocm-mi200", "linux-rocm-py3 / test", "default")
JOB = Story().pull(9).job


def issue(title, body="", association="MEMBER", labels=()):
    return IssueRecord(5, title, body, "kim", association, labels, hour(0), hour(0), None)


@pytest.mark.parametrize(
    ("name", "covers"),
    [
        ("rocm-mi200 / linux-rocm-py3 / test (default)", True),
        ("rocm-mi200 / linux-rocm-py3 / test", True),
        ("rocm-mi200", True),
        ("rocm-mi200 / linux-rocm-py3 / test (default, 2, 6, linux.rocm.gpu)", True),
        ("rocm-mi200 / linux-rocm-py3 / test (default, 3, 6, linux.rocm.gpu)", False),
        ("rocm-mi200 / linux-rocm-py3 / test (inductor)", False),
        ("rocm-mi200 / linux-rocm", False),
        ("rocm", False),
        ("periodic-rocm-mi200 / linux-rocm-py3 / test", False),
    ],
)
def test_a_name_covers_a_lane_only_by_whole_parts(name, covers):
    assert matches_lane(name, LANE, shard=2) is covers


@pytest.mark.parametrize(
    ("opened", "closed", "covers"), [(0, 20, True), (15, None, True), (0, 5, False), (15, 20, False)]
)
def test_a_waiver_covers_a_job_if_it_was_open_then_or_is_now(opened, closed, covers):
    waiver = WaiverFacts(1, hour(opened), closed and hour(closed), job_name="rocm-mi200")
    assert bool(find_covering_waiver([waiver], JOB, LANE, None)) is covers


@pytest.mark.parametrize(
    ("test", "platforms", "covers"),
    [
        ("TestNN::test_x", [], True),
        ("TestNN::test_x", ["rocm"], True),
        ("TestNN::test_x", ["mi300"], False),
        ("TestNN::test_x", ["linux"], False),
        ("TestNN::test_x_y", [], False),
        ("NN::test_x", [], False),
    ],
)
def test_a_disabled_test_is_matched_exactly_and_by_platform(test, platforms, covers):
    assert (
        bool(find_covering_waiver([WaiverFacts(1, hour(0), test=test, platforms=platforms)], JOB, LANE, TEST)) is covers
    )


def test_a_disabled_issue_excuses_neither_evidence_against_the_change_nor_its_supposed_fix():
    disabled = WaiverFacts(1, hour(0), test="TestNN::test_x", issue=5)
    flaky = ExplainedVerdict(Verdict.FLAKY, "", Cause.FLAKE)
    assert apply_waiver(ExplainedVerdict(Verdict.UNKNOWN, ""), disabled, False).reason == "Issue #5 disables this test."
    assert apply_waiver(ExplainedVerdict(Verdict.NEW, ""), disabled, False).verdict == "new"
    assert apply_waiver(flaky, disabled, False).verdict == "flaky"
    assert (
        apply_waiver(flaky, disabled, False, issues_fixed_by("Fixes https://example.com/a/b/issues/5")).verdict == "new"
    )


@pytest.mark.parametrize(
    ("record", "waivers"),
    [
        (issue("UNSTABLE rocm / test (default)"), [WaiverRecord(False, job_name="rocm / test (default)")]),
        (issue("DISABLED rocm / test"), [WaiverRecord(True, job_name="rocm / test")]),
        (
            issue("DISABLED test_x (__main__.TestNN)", "Platforms: rocm, Linux\r\n\r\nIt fails on mac."),
            [WaiverRecord(True, test="TestNN::test_x", platforms=("linux", "rocm"))],
        ),
        (
            issue("DISABLED MULTIPLE tests in test_nn.py", "```\ntest_a (__main__.A): rocm\ntest_b (B):\nnoise\n```"),
            [WaiverRecord(True, test="A::test_a", platforms=("rocm",)), WaiverRecord(True, test="B::test_b")],
        ),
        (issue("UNSTABLE rocm", association="NONE", labels=["unstable"]), [WaiverRecord(False, job_name="rocm")]),
        (issue("UNSTABLE rocm", association="CONTRIBUTOR", labels=["bug"]), []),
        (issue("Unstable results in conv"), []),
        (issue("DISABLED test_x"), []),
        (issue("UNSTABLE"), []),
    ],
)
def test_issues_give_waivers_only_in_their_format_and_from_trusted_hands(record, waivers):
    assert parse_waivers(record) == waivers
