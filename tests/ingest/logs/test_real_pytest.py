"""Runs pytest itself, and reads its log beside its report."""

import os
import subprocess
import sys

import pytest

from ingest.parsers.bundles import read_bundle
from ingest.parsers.logs.evidence import merge_evidence
from ingest.records.failures import Explanation
from tests.ingest.logs.samples import job, read, step, summary

SUITE = """
import ctypes, os, subprocess, sys, time, unittest
import pytest

@pytest.fixture
def leaky():
    yield
    raise OSError("still mapped")

def test_body(leaky):
    assert 1 == 2, "tiles differ"

@pytest.mark.parametrize("value", [object()], ids=repr)
def test_address(value):
    raise ValueError("test_address met an odd tile")

@pytest.mark.xfail(strict=True, reason="old driver")
def test_fixed():
    pass

class Base:
    def test_shape(self):
        raise KeyError("warp")

globals()["TestShape_{size=(2, 3), mode='a - b'}"] = type("TestShape_{size=(2, 3), mode='a - b'}", (Base,), {})

def test_race(tmp_path_factory):
    mark = tmp_path_factory.getbasetemp() / "mark"
    first = not mark.exists()
    mark.touch()
    assert not first, "lost the race"

def test_child():
    subprocess.run([sys.executable, "-c", "raise TypeError('no warps')"], check=True)

def test_crash():
    ctypes.string_at(0)

def test_hang():
    time.sleep(60)
"""
RACE = "test_suite.py::test_race"


@pytest.fixture
def run(tmp_path):
    def run_pytest(*options, conftest=""):
        (tmp_path / "test_suite.py").write_text(SUITE)
        (tmp_path / "conftest.py").write_text(conftest)
        environment = {"PATH": os.environ["PATH"], "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        command = [sys.executable, "-m", "pytest", f"--basetemp={tmp_path / 'tmp'}", "--junitxml=report.xml", *options]
        done = subprocess.run(
            command, cwd=tmp_path, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        )
        code = done.returncode if done.returncode >= 0 else 128 - done.returncode
        ending = [f"##[error]Process completed with exit code {code}."] if code else []
        return read(job(step("pytest", done.stdout, *ending)))

    return run_pytest


@pytest.mark.parametrize("style", ["--tb=auto", "--tb=native", "-rs"])
def test_the_log_and_the_report_agree_on_ids_and_signatures(run, tmp_path, style):
    logged = run(style, "-k", "body or address or shape")
    reported = merge_evidence(Explanation(), read_bundle(tmp_path / "report.xml")[None].report.errors)

    assert sorted(summary(logged.failures)) == sorted(summary(reported.failures))
    assert summary(logged.failures) == [
        ("test", "test_suite.py::test_body", "AssertionError: tiles differ"),
        ("test", "test_suite.py::test_address[<object object>]", "ValueError: <test> met an odd tile"),
        ("test", "test_suite.py::TestShape_{size=(2, 3), mode='a - b'}::test_shape", "KeyError: 'warp'"),
    ]


def test_an_unexpected_success_and_a_childs_error_are_named(run):
    assert summary(run("-k", "fixed or child").failures) == [
        ("test", "test_suite.py::test_fixed", "[XPASS(strict)] old driver"),
        ("test", "test_suite.py::test_child", "TypeError: no warps"),
    ]


@pytest.mark.parametrize("options", [["-q"], [], ["-p", "xdist.plugin", "-n1"]], ids=["quiet", "plain", "xdist"])
def test_a_crash_is_blamed_on_the_test_in_the_stack(run, options):
    assert summary(run(*options, "-k", "crash").failures) == [
        ("crash", "test_suite.py::test_crash", "Fatal Python error: Segmentation fault")
    ]


def test_a_hang_is_blamed_on_the_test_in_the_stack(run):
    log = run("-o", "faulthandler_timeout=0.2", "-o", "faulthandler_exit_on_timeout=true", "-k", "hang")

    assert [(failure.kind, failure.test) for failure in log.failures] == [("timeout", "test_suite.py::test_hang")]


@pytest.mark.parametrize("option", ["-v", "-rR"])
def test_a_pass_on_a_rerun_is_flaky(run, option):
    log = run("-p", "pytest_rerunfailures", "--reruns=1", option, "-k", "race")

    assert ([failure.test for failure in log.flaky], log.failures) == ([RACE], ())


def test_an_internal_error_is_named(run):
    log = run("-k", "race", conftest="def pytest_runtest_logstart():\n    raise OSError('the sink is closed')\n")

    assert summary(log.failures) == [("other", None, "OSError: the sink is closed")]
