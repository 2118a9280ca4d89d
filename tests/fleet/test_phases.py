from datetime import UTC, datetime, timedelta

import pytest

from hud.ci.analysis.phases import phase_columns
from ingest.parsers.conventions import load_conventions
from ingest.records.ci import Step


def split(steps, duration=None, conventions=None):
    now = datetime(2026, 1, 1, tzinfo=UTC)
    timed = []
    for name, seconds in steps.items():
        conclusion = "skipped" if seconds is None else "success"
        timed.append(Step(name, "completed", conclusion, now, now + timedelta(seconds=seconds or 0)))
        now += timedelta(seconds=max(0, seconds or 0))
    total = duration or sum(max(0, seconds or 0) for seconds in steps.values())
    return tuple(phase_columns(timed, total, conventions or load_conventions()).values())


ROCM = {
    "Checkout PyTorch": 60,
    "Calculate docker image": 5,
    "Pull docker image": 300,
    "Download build artifacts": 40,
    "Check for keep-going label and re-enabled test issues": 2,
    "Set Test step time": 1,
    "Configure AWS credentials for in-run test-result upload": 2,
    "Test": 100,
    "Print remaining test logs": 3,
    "Upload test artifacts": 20,
}


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        (ROCM, (110, 300, 100)),
        (
            {"Run actions/checkout@v4": 5, "Install test dependencies": 90, "Build": 30, "Run pytest": 20},
            (125, None, 20),
        ),
        ({"Initialize containers": 50, "Checkout": 5, "Build": 30, "Upload build": 9}, (5, 50, 30)),
        ({"Set up job": 2, "Warm up": 10, "./ci.sh": 70, "Post Checkout": 99}, (12, None, 70)),
        ({"Check the pull request's docker files": 4, "Test": 6}, (4, None, 6)),
        ({"Setup ROCm": 8, "Pull docker image": None, "Test": None, "Teardown ROCm": 3}, (8, None, None)),
        ({"Setup ROCm": 8, "Pull docker image": -500, "Test": 7}, (8, None, 7)),
        ({}, (None, None, None)),
    ],
)
def test_steps_are_split_into_set_up_pull_and_test(steps, expected):
    assert split(steps) == expected


def test_steps_that_outlast_their_job_give_nothing():
    assert split({"Setup ROCm": 3600, "Test": 10}, duration=60) == (None, None, None)


def test_an_operator_can_name_the_steps(tmp_path):
    (tmp_path / "own.toml").write_text("[steps]\npull = ['^Fetch rootfs$']\ntest = ['^Soak$']\n")
    steps = {"Fetch rootfs": 50, "Warm up": 99, "Soak": 20}
    assert split(steps, conventions=load_conventions(tmp_path / "own.toml")) == (99, 50, 20)
