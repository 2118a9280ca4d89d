"""`hud parity` on files."""

import ast
import csv
import json
import subprocess
import sys
from io import StringIO

import pytest
from django.core.management import CommandError, call_command

from hud.simulator.formats import Case, junit_xml, zip_archive

REASON = "hipSOLVER xgeev requires ROCm >= 7.14"


def case(number, outcome="passed", message="", file="test_linalg.py", seconds=1.0):
    return Case(f"{file}::TestLinalg::test_{number}", outcome, seconds, message)


def passing(count, **options):
    return [case(number, **options) for number in range(count)]


@pytest.fixture
def parity(tmp_path):
    """Call it with each side's reports by path, or with the cases of one report."""

    def parity(baseline, candidate, *options):
        for side, reports in (("cuda", baseline), ("rocm", candidate)):
            for name, content in (reports if isinstance(reports, dict) else {"report.xml": reports}).items():
                path = tmp_path / side / name
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(content if isinstance(content, bytes) else junit_xml(content))
        output = StringIO()
        call_command("parity", str(tmp_path / "cuda"), str(tmp_path / "rocm"), *options or ["--json"], stdout=output)
        return output.getvalue() if options and "--json" not in options else json.loads(output.getvalue())

    return parity


def figures(result):
    return [result[name] for name in ("baseline_tests", "agree_percent", "skipped", "missed", "failed")]


def test_eight_passes_and_two_skips_against_a_failure_a_skip_and_a_miss_agree_on_80_percent(parity, tmp_path):
    cuda = [*passing(8), case(8, "skipped", "slow"), case(9, "skipped", "slow")]
    rocm = [*passing(5, seconds=1.5), case(5, "failed", "=boom"), case(6, "skipped", REASON), case(8), case(10)]
    result = parity(cuda, rocm)
    assert figures(result) == [10, 80.0, 1, 1, 1]
    assert (result["reasons"], result["candidate_only"]) == ([{"reason": REASON, "count": 1}], 2)

    text = parity(cuda, rocm, "--csv", str(tmp_path / "out.csv"))
    assert text.startswith("AGREE 80.00% of 10 baseline tests: 1 skipped, 1 missed, 1 failed")
    with (tmp_path / "out.csv").open() as file:
        rows = {row["test_name"]: row for row in csv.DictReader(file)}
    assert len(rows) == 11
    assert (
        ",".join(rows["test_0"].values())
        == "test_linalg,TestLinalg,test_0,default,,,,PASSED,,1.5,PASSED,,1.0,0.5,50.0,,"
    )
    assert (rows["test_6"]["skip_reason"], ast.literal_eval(rows["test_6"]["message_rocm"])) == (
        "Linalg",
        {"message": REASON},
    )
    assert [rows[name]["status_rocm"] for name in ("test_5", "test_6", "test_7")] == ["FAILED", "SKIPPED", "MISSED"]
    assert rows["test_10"]["status_cuda"] == "MISSED"


def test_only_a_pass_on_the_baseline_can_disagree_and_an_expected_failure_does_not(parity):
    cuda = [case(0, "failed"), case(1, "xfailed"), case(2), case(3)]
    rocm = [case(0, "skipped"), case(2, "xfailed", "known"), case(3, "skipped")]
    assert figures(parity(cuda, rocm)) == [4, 75.0, 1, 0, 0]


def test_an_empty_skipped_element_is_a_skip(parity):
    rocm = b'<testsuite><testcase classname="test_linalg.TestLinalg" name="test_0"><skipped/></testcase></testsuite>'
    assert parity(passing(1), {"a.xml": rocm})["reasons"] == [{"reason": "", "count": 1}]


def test_the_best_result_holds_across_reports_and_each_backend_counts(parity):
    cuda = {"a.xml": passing(2), "dist-gloo/t/a.xml": [case(2)], "dist-nccl/t/a.xml": [case(2)]}
    rocm = {
        "a.xml": [case(0, "failed"), case(1, "failed")],
        "other.xml": [case(0), case(1, "skipped")],
        "dist-gloo/t/a.xml": [case(2)],
        "dist-nccl/t/a.xml": [case(2, "skipped")],
    }
    assert figures(parity(cuda, rocm)) == [4, 50.0, 2, 0, 0]


def test_names_with_memory_addresses_pair_and_excluded_tests_do_not_count(parity):
    excluded = [case(0, file="inductor/test_cpu_repro.py"), Case("test_rpc.py::TensorPipeCudaRpcTest::test_x")]
    cuda = {
        "a.xml": [case("[<Op at 0x7f3a5c1d2e50>]"), *excluded],
        "test/junit_xml_testdata/expected/b.xml": passing(3),
    }
    assert figures(parity(cuda, [case("[<Op at 0x7f0000001e50>]")])) == [1, 100.0, 0, 0, 0]


def test_a_lost_shard_leaves_its_config_out_and_is_named(parity):
    cuda = {"test-default-1-1/a.xml": passing(100), "test-inductor-1-1/a.xml": passing(2)}
    rocm = {
        "test-reports-test-default-2-2-linux.rocm.gpu_123456.zip": zip_archive({"a.xml": junit_xml(passing(10))}),
        "test-inductor-1-1/a.xml": passing(2),
    }
    result = parity(cuda, rocm)
    assert figures(result) == [2, 100.0, 0, 0, 0]
    assert result["not_compared"]["default"].endswith("has no report of shard 1/2")
    assert parity(cuda, rocm, "--json", "--partial")["missed"] == 90


def test_a_cut_off_report_is_refused(parity):
    with pytest.raises(CommandError, match=r"a\.xml is cut off.*--partial"):
        parity(passing(100), {"a.xml": junit_xml(passing(100))[:2000]})


def test_reports_of_special_modes_are_not_read(parity):
    verification = "Test is enabled but --rerun-disabled-tests verification mode is set, so only disabled tests are run"
    cuda = {"a.xml": passing(2), "mem_leak_check/a.xml": passing(50), "rerun-disabled-tests/a.xml": passing(60)}
    cuda["b.xml"] = [case(70), case(71, "skipped", verification)]
    assert figures(parity(cuda, passing(2))) == [2, 100.0, 0, 0, 0]


@pytest.mark.parametrize(
    ("folder", "expected", "left_out"),
    [("test-distributed_4gpu-1-1", [52, 98.08, 1, 0, 0], 0), ("test-inductor-1-1", [2, 100.0, 0, 0, 0], 50)],
    ids=["paired", "its config has no reports"],
)
def test_tests_that_moved_to_another_config_are_not_missed(parity, folder, expected, left_out):
    moved = passing(50, file="distributed/test_store.py")
    other = [*moved[1:], moved[0]._replace(outcome="skipped")] if "distributed" in folder else [case(9)]
    rocm = {"test-default-1-1/a.xml": passing(2), f"{folder}/a.xml": other}
    result = parity({"test-default-1-1/a.xml": [*passing(2), *moved]}, rocm)
    assert (figures(result), result["left_out"], result["candidate_only"]) == (expected, left_out, 0)


def test_a_side_without_results_is_named(parity):
    with pytest.raises(CommandError, match="rocm has no test results"):
        parity(passing(1), {"notes.txt": b"hello"})


SUITE = """
import os, unittest, pytest
ROCM = "ON_ROCM" in os.environ

@pytest.mark.skipif(ROCM, reason="no block_table")
def test_marked(): pass

@pytest.mark.xfail(ROCM, reason="wrong sum")
def test_expected(): assert not ROCM

class TestCase(unittest.TestCase):
    @unittest.skipIf(ROCM, "größe <needs> 2 GPUs")
    def test_decorated(self): pass
"""
MODULE = """
import os, pytest
if "ON_ROCM" in os.environ:
    pytest.skip("no cupti", allow_module_level=True)
def test_a(): pass
"""


def test_a_real_pytest_run_gives_its_reasons(parity, tmp_path):
    (tmp_path / "test_suite.py").write_text(SUITE)
    (tmp_path / "test_module.py").write_text(MODULE)
    for side, environment in (("cuda", {}), ("rocm", {"ON_ROCM": "1"})):
        command = [sys.executable, "-m", "pytest", f"--junitxml={side}/a.xml"]
        subprocess.run(command, cwd=tmp_path, env={"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", **environment}, check=True)
    result = parity({}, {})
    assert figures(result) == [4, 25.0, 2, 1, 0]
    assert [item["reason"] for item in result["reasons"]] == ["größe <needs> 2 GPUs", "no block_table"]


def test_gtests_skips_and_disabled_tests_give_their_reasons(parity):
    def report(skipped, disabled):
        cases = (
            f'<testcase classname="Scan" name="Warp" {skipped}<testcase classname="Scan" name="DISABLED_Big" {disabled}'
        )
        return {
            "a.xml": f'<testsuites name="AllTests"><testsuite name="Scan">{cases}</testsuite></testsuites>'.encode()
        }

    passed = 'status="run" result="completed"/>'
    skipped = 'status="run" result="skipped"><skipped message="t.cc:4&#x0A;needs warp size 32"/></testcase>'
    result = parity(report(passed, passed), report(skipped, 'status="notrun" result="suppressed"/>'))
    assert [item["reason"] for item in result["reasons"]] == ["Disabled by the prefix DISABLED_", "needs warp size 32"]
