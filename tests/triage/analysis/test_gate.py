import json
from dataclasses import replace
from datetime import UTC, date, datetime

import pytest

from hud.triage.analysis.gate import GatedJob, decide_gate
from hud.triage.analysis.skip_lists import SkipListFormat, skip_list
from hud.triage.analysis.waiver_endings import count_clean_runs, stopped_reason
from hud.triage.analysis.waivers import LaneName, WaiverFacts
from ingest.records.failures import Failure, FailureKind
from ingest.records.results import FileResults, Outcome, TestError, TestReport

NOW = datetime(2026, 3, 2, tzinfo=UTC)
TEST = "test_nn.py::TestNN::test_x"
FLAKE = Failure("TimeoutError", FailureKind.TEST, "TimeoutError", TEST)
WAIVER = WaiverFacts(1, NOW, test=TEST, platforms=["mi200"], signatures=["TimeoutError"], url="https://hud/w")


def report(outcome):
    errors = [TestError(TEST, outcome, "TimeoutError", "", 1)] if outcome == Outcome.FAILED else []
    return TestReport([FileResults("test_nn.py", ["TestNN::test_x"], bytes([outcome]), [1.0])], errors)


JOB = GatedJob(report(Outcome.FAILED), [FLAKE], status=1, gpu="mi200")


@pytest.mark.parametrize(
    ("changes", "why"),
    [
        ({}, ""),
        ({"report": report(Outcome.PASSED), "failures": [], "status": 0}, ""),
        ({"failures": [replace(FLAKE, signature="TypeError")]}, "other errors"),
        ({"gpu": "mi300"}, "only on mi200"),
        ({"gpu": None}, "--gpu"),
        ({"failures": [replace(FLAKE, kind=FailureKind.CRASH)]}, "crash"),
        ({"failures": [FLAKE, Failure("disk full", FailureKind.DISK, "disk full")]}, "Not a test failure"),
        ({"report": report(Outcome.PASSED)}, "Not in any report"),
        ({"report": None, "failures": [], "status": None}, "no JUnit report"),
        ({"report": report(Outcome.SKIPPED), "failures": [], "status": 0}, "no test ran"),
        ({"unreadable": ["b.xml is cut off"]}, "cut off"),
        ({"stopped_early": True}, "stopped early"),
        ({"status": 139}, "status 139"),
        ({"report": report(Outcome.PASSED), "failures": []}, "status 1"),
    ],
)
def test_the_gate_passes_only_a_whole_run_whose_failures_are_waived(changes, why):
    result = decide_gate(replace(JOB, **changes), [WAIVER])
    assert result.passes is not bool(why)
    assert why in " ".join([*result.problems, *(item.objection for item in result.failures)])


def test_a_waiver_of_a_job_covers_its_tests_but_no_crash_and_no_other_job():
    waivers = [WaiverFacts(1, NOW, job_name="rocm / test")]
    job = replace(JOB, lane=LaneName("rocm", "test"))
    crashed = replace(job, failures=[replace(FLAKE, kind=FailureKind.CRASH)])
    assert [decide_gate(item, waivers).passes for item in (job, crashed, JOB)] == [True, False, False]


WAIVERS = [
    WAIVER,
    WaiverFacts(2, NOW, test="TestNN::test_y", platforms=["inductor", "rocm"], issue=7, url="https://gh/7"),
    WaiverFacts(3, NOW, test="Sizes/Scan::Sum/0", platforms=["mi200"]),
    WaiverFacts(4, NOW, test="Scan::*"),
    WaiverFacts(5, NOW, job_name="rocm"),
]


def test_a_gtest_filter_names_only_this_familys_gtest_cases():
    assert [skip_list(WAIVERS, SkipListFormat.GTEST, gpu) for gpu in ("mi200", "mi300")] == [
        "*-Sizes/Scan.Sum/0\n",
        "*\n",
    ]


def test_pytorchs_list_keeps_an_issues_platforms_and_adds_this_familys_waivers():
    of_issue = {"test_y (__main__.TestNN)": ["7", "https://gh/7", ["inductor", "rocm"]]}
    local = {"test_x (__main__.TestNN)": ["0", "https://hud/w", []]}
    lists = [json.loads(skip_list(WAIVERS, SkipListFormat.PYTORCH, gpu)) for gpu in ("mi200", "mi300")]
    assert lists == [of_issue | local, of_issue]


def test_a_flake_has_stopped_only_once_it_has_on_every_family():
    failures = {"mi200": [NOW] * 5, "mi300": [NOW] * 5}
    runs = {NOW.date(): (10, 5), date(2026, 3, 3): (30, 0)}
    assert not stopped_reason(count_clean_runs(failures, {"mi200": runs}))
    assert stopped_reason(count_clean_runs(failures, {"mi200": runs, "mi300": runs}))


def test_one_failure_after_many_passes_may_be_a_rare_flake():
    runs = {date(2026, 3, 1): (500, 0), NOW.date(): (2, 1), date(2026, 3, 3): (500, 0)}
    assert not stopped_reason(count_clean_runs({None: [NOW]}, {None: runs}))
