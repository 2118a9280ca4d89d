"""Comparisons of stored runs, through the API and the pages."""

import csv

import pytest

from hud.ci.models import Pack, Report, SkipReason
from hud.mail.models import ReportFilter
from hud.mail.services.report.builder import write_report
from hud.mail.services.report.parity import parity_section
from hud.mail.services.report.week import ReportWeek
from hud.ops.services.pruning import prune_in_batches
from hud.owners.models import OwnedFile
from hud.parity.models import ParityComparison
from hud.sync.services.repositories import remove_repository
from ingest.records.results import Outcome
from tests.parity.history import ALL_PASS, A, B, C, D
from tests.support.scenes import Error, sha

PAGE = "/repos/example/torch/parity"
OTHER = "test_store.py::TestStore::test_a"


def figures(result):
    return [result[name] for name in ("baseline_tests", "agree_percent", "skipped", "missed", "failed")]


def test_a_comparison_has_its_figures_tests_page_and_csv(history, api, client):
    history.both(0, {A: Outcome.FLAKY, B: "<i>needs FP8", C: Outcome.FAILED})
    result = api()
    assert (result["gpu"], result["baseline"], result["sha"]) == ("mi200", "cuda", sha(0))
    assert (figures(result), result["reasons"]) == ([4, 50.0, 1, 1, 1], [{"reason": "<i>needs FP8", "count": 1}])
    assert figures(api(gpu="cuda", baseline="MI200")) == [3, 100.0, 0, 0, 0]

    tests = api("parity/tests", offset=1, limit=2)
    assert tests["count"] == 4
    assert [(item["test"], item["status"], item["baseline_status"]) for item in tests["items"]] == [
        (B, "SKIPPED", "PASSED"),
        (C, "FAILED", "PASSED"),
    ]
    assert [item["test"] for item in api("parity/tests", category="FP8")["items"]] == [B]

    page = client.get(PAGE, {"by": "category", "status": "MISSED"})
    assert [(group.name, group.total) for group in page.context["groups"].rows] == [("", 2), ("FP8", 1)]
    assert [gap.test for gap in page.context["gaps"].rows] == [D]
    assert "&lt;i&gt;needs FP8" in client.get(PAGE).text
    rows = csv.DictReader(client.get(f"{PAGE}.csv").text.splitlines())
    assert [row["status_rocm"] for row in rows] == ["PASSED", "SKIPPED", "FAILED", "MISSED"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"shard": 1, "num_shards": 2}, "shard 2/2 is missing"),
        ({"timed_out": True, "failed": True}, "timed out"),
        ({"stopped_early": True, "failed": True}, "stopped at a failure"),
        ({"failed": True}, "failed outside its tests"),
        ({"damaged": True}, "has a damaged report"),
        ({"mode": "mem_leak_check"}, "did not run it"),
        ({"mode": "rerun_disabled_tests"}, "did not run it"),
    ],
)
def test_an_incomplete_run_or_a_special_mode_is_passed_over_for_the_last_complete_one(history, api, options, cause):
    history.both(0)
    history.both(1, {A: Outcome.PASSED}, **options)
    assert (api()["sha"], api()["missed"]) == (sha(0), 0)
    assert cause in api(sha=sha(1))["detail"]


def test_a_crash_is_a_failure_and_the_rest_of_its_file_is_not_missed(history, api):
    history.ran(0, "cuda", ALL_PASS | {OTHER: Outcome.PASSED})
    history.ran(0, "mi200", {D: Outcome.PASSED}, Error(C, "Segmentation fault", "crash"))
    assert (figures(api()), api()["left_out"]) == ([3, 66.67, 0, 1, 1], 2)


def test_a_file_in_another_config_is_paired_and_is_left_out_when_that_lane_did_not_run(history, api):
    for position in (0, 1):
        history.ran(position, "cuda", ALL_PASS | {OTHER: Outcome.PASSED})
        history.ran(position, "mi200", ALL_PASS)
    history.ran(0, "mi200", {OTHER: "two GPUs"}, config="multigpu")
    assert figures(api(sha=sha(0))) == [5, 80.0, 1, 0, 0]
    assert (figures(api(sha=sha(1))), api(sha=sha(1))["left_out"]) == ([4, 100.0, 0, 0, 0], 1)


@pytest.mark.parametrize("all_at_once", [True, False])
def test_gaps_have_their_first_commit_and_last_weeks_gains_and_losses(history, api, all_at_once):
    for position in range(9):
        results = {
            A: "always",
            B: "late" if position >= 3 else Outcome.PASSED,
            C: "early" if position < 5 else Outcome.PASSED,
        }
        history.ran(position, "mi200", results | ({D: Outcome.PASSED} if position < 6 else {}))
        if position in (1, 8):
            history.ran(position, "cuda", ALL_PASS)
        if not all_at_once:
            history.triage()
    gaps = api("parity/tests", gaps=True)["items"]
    assert [(gap["test"], gap["first_sha"], gap["previous_sha"], gap["is_new"]) for gap in gaps] == [
        (A, sha(0), None, False),
        (B, sha(3), sha(2), True),
        (D, sha(6), sha(5), True),
    ]
    result = api()
    assert (result["gained_tests"], result["lost"], result["agree_change"]) == ([C], 2, -25.0)
    assert [day["agree_percent"] for day in result["trend"]] == [{"default": 50.0}, {"default": 25.0}]


def test_a_version_guard_is_stale_once_the_family_runs_that_version(history, api):
    results = ALL_PASS | {A: "requires ROCm >= 7.14"}
    history.both(0, results, rocm="7.2.0")
    assert api()["stale"] == []
    history.ran(1, "mi200", results, rocm="7.14.1")
    assert api()["stale"] == [{"reason": "requires ROCm >= 7.14", "count": 1, "cause": "MI200 runs ROCm 7.14.1"}]


def test_the_page_is_offered_only_with_two_gpu_families(history, client):
    history.ran(0, "mi200", ALL_PASS)
    assert PAGE not in client.get("/repos/example/torch/flaky").text
    assert "needs test reports from two GPU families" in client.get(PAGE).text
    history.ran(1, "mi300", ALL_PASS)
    assert PAGE in client.get("/repos/example/torch/flaky").text
    assert "No recent commit of main ran on both MI200 and MI300" in client.get(PAGE).text


def test_a_reason_shows_on_the_job_and_the_test_in_search_and_in_the_api(history, api, client):
    job = history.both(0, ALL_PASS | {A: "no cupti", B: "no cupti", C: Outcome.SKIPPED})
    history.triage()
    assert [(item["test"], item["reason"]) for item in api("skips", job=job.id, offset=1)["items"]] == [
        (B, "no cupti"),
        (C, ""),
    ]
    assert api("skips", test=A)["items"] == [{"test": A, "reason": "no cupti", "job": job.id, "gpu": "mi200"}]
    assert api("skips", reason="no cupti")["count"] == 2
    assert "no cupti" in client.get(job.get_absolute_url()).text
    assert "no cupti" in client.get("/repos/example/torch/test", {"id": A}).text
    found = client.get("/repos/example/torch/search", {"q": "CUPTI"}, follow=True)
    assert [skip.test for skip in found.context["skips"].rows] == [A, B]


def test_results_stored_without_reasons_say_so(history, api, client):
    job = history.both(0, ALL_PASS | {A: Outcome.SKIPPED})
    Report.objects.update(has_skip_reasons=False)
    assert (api()["has_reasons"], api("skips", job=job.id)["items"][0]["reason"]) == (False, None)
    for url in (PAGE, job.get_absolute_url(), f"/repos/example/torch/test?id={A}"):
        assert "version 0.1.0" in client.get(url).text


def test_pruning_keeps_the_counts_and_removal_takes_everything(history, api, client):
    history.both(0, ALL_PASS | {A: "no cupti"})
    list(prune_in_batches(history.triage().repository))
    assert (Pack.objects.count(), SkipReason.objects.count()) == (0, 0)
    assert (api()["agree_percent"], api("parity/tests")["count"]) == (75.0, 0)
    assert "deleted for their age" in client.get(PAGE).text
    remove_repository(history.repository)
    assert not ParityComparison.objects.exists()


def test_gaps_count_for_each_owner_of_their_file(history, api, client):
    history.ran(0, "cuda", ALL_PASS | {OTHER: Outcome.PASSED})
    history.ran(0, "mi200", ALL_PASS | {A: "no FP8", B: "no FP8"})
    owned = {"file": "test_nn.py", "path": "test/test_nn.py", "labels": ["module: nn", "module: rocm"]}
    OwnedFile.objects.create(repository=history.repository, **owned)
    assert [item["test"] for item in api("parity/tests", owner="module: nn")["items"]] == [A, B]
    groups = client.get(PAGE, {"by": "owner"}).context["groups"].rows
    assert [(group.name, group.total) for group in groups] == [("module: nn", 2), ("module: rocm", 2), ("", 1)]


def test_the_weekly_report_has_a_line_for_a_week_with_a_comparison(history):
    history.both(0)
    history.both(7, ALL_PASS | {A: "no FP8"})
    repository = history.triage().repository
    report = write_report(repository, history.time(7).date(), ReportFilter("mi200"))
    assert f"MI200: 75.00% on {sha(7)[:7]} (-25.00 since 2 Mar: 0 gained, 1 lost)" in str(report)
    assert parity_section(ReportWeek(repository, history.time(14).date(), ReportFilter())) is None


def test_the_api_tells_a_missing_comparison_from_a_missing_repository(history, client):
    responses = [client.get(f"/api/v1/repos/{name}/parity") for name in (history.name, "nobody/nothing")]
    assert [response.status_code for response in responses] == [409, 404]
