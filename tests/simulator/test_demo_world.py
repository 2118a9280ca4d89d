import io
import re
import zipfile
from collections import Counter
from datetime import UTC, datetime, timedelta
from functools import cache
from xml.etree import ElementTree

import pytest

from hud.simulator.demo import demo_world
from hud.simulator.entities import read_content

END = datetime(2026, 3, 16, 12, tzinfo=UTC)


@cache
def world_of(seed):
    return demo_world(END, seed)


@pytest.fixture
def world():
    return world_of(0)


def all_jobs(world):
    return [job for run in world.runs.values() for job in run.jobs]


def caused_by(world, cause):
    return [world.job(job_id) for job_id, truth in world.truth.jobs.items() if cause in truth.causes]


def reports_of(job):
    [artifact] = [a for a in job.run.artifacts if a.name.startswith("test-reports") and f"_{job.id}." in a.name]
    return zipfile.ZipFile(io.BytesIO(read_content(artifact.content)))


def failed_in_reports(job):
    archive = reports_of(job)
    cases = [
        case for name in archive.namelist() for case in ElementTree.fromstring(archive.read(name)).iter("testcase")
    ]
    return {"{file}::{classname}::{name}".format(**case.attrib) for case in cases if case.find("failure") is not None}


def test_the_two_weeks_are_mostly_green_and_still_under_way_at_their_end(world):
    jobs = all_jobs(world)
    assert 1000 < len(jobs) < 1450
    assert sum(job.conclusion == "success" for job in jobs) > 0.88 * len(jobs)
    assert {job.status_at(END) for job in jobs} == {"queued", "in_progress", "completed"}
    assert max(job.created_at for job in jobs) <= END


def test_it_has_the_noise_of_real_ci(world):
    assert sum(bool(pull.fork) for pull in world.pulls.values()) > 0.6 * len(world.pulls)
    noisy = [job for job in all_jobs(world) if job.run.workflow.name == "integration"]
    assert 0 < sum(job.conclusion == "success" for job in noisy) < 0.35 * len(noisy)
    assert {job.run.event for job in noisy} == {"schedule", "pull_request"}
    logs = b"".join(read_content(job.log) for job in noisy)
    assert len(set(re.findall(rb"AssertionError: the worker is (\w+)", logs))) >= 3


def test_the_seed_decides_the_content_and_the_end_only_shifts_it(world):
    [job] = caused_by(world, "crashing_test")
    [same_job] = caused_by(demo_world(END), "crashing_test")
    assert read_content(job.log) == read_content(same_job.log)
    assert demo_world(END + timedelta(hours=31)).truth.jobs == world.truth.jobs
    assert world_of(1).truth.flaky_tests("mi200").isdisjoint(world.truth.flaky_tests("mi200"))


@pytest.mark.parametrize("seed", range(3))
def test_every_seed_tells_every_story(seed):
    world = world_of(seed)
    causes = Counter(cause for truth in world.truth.jobs.values() for cause in truth.causes)
    repeated = {"reverted_regression", "open_regression", "image_change", "hanging_host", "full_disk"}
    repeated |= {"registry_outage", "unstable_lane", "flaky_test"}
    single = {"slow_image_pull", "lost_runner", "expired_log", "compile_error", "crashing_test"}
    single |= {"flaky_test_really_broken", "flake_beside_real_failure", "nightly_hang", "nightly_out_of_memory"}
    repeated |= {"broken_nightly_image", "noisy_suite"}
    single |= {"real_failure_in_noise"}
    assert set(causes) == repeated | single
    assert min(causes[cause] for cause in repeated) >= 3
    failed = {job.id for job in all_jobs(world) if job.conclusion == "failure" and job.started_at >= job.created_at}
    assert failed <= set(world.truth.jobs)


def test_the_log_and_the_reports_name_the_failures_that_were_planted(world):
    [job] = caused_by(world, "flake_beside_real_failure")
    truth = world.truth.jobs[job.id]
    assert (len(truth.tests), truth.verdicts) == (2, {"new"})
    assert set(truth.tests) <= failed_in_reports(job)
    for test in truth.tests:
        assert f"FAILED CONSISTENTLY: test/{test}\n" in read_content(job.log).decode()


def test_a_crash_shows_only_in_the_log(world):
    [job] = caused_by(world, "crashing_test")
    assert "Got exit code -6 (SIGABRT)" in read_content(job.log).decode()
    assert world.truth.jobs[job.id].tests[0] not in failed_in_reports(job)


def test_a_regression_fails_trunk_only_between_its_culprit_and_its_revert(world):
    [regression] = [planted for planted in world.truth.regressions if planted.cause == "reverted_regression"]
    trunk = [commit.sha for commit in world.branches["main"]]
    broken = trunk[trunk.index(regression.culprit) : trunk.index(regression.fixed_by)]
    assert {job.run.commit.sha for job in caused_by(world, regression.cause) if not job.run.pull} <= set(broken)
    assert f"This reverts commit {regression.culprit}" in world.commits[regression.fixed_by].message


def test_a_slow_pull_times_the_job_out_during_its_tests(world):
    [job] = caused_by(world, "slow_image_pull")
    steps = {step.name: step for step in job.steps}
    assert (job.conclusion, steps["Test"].conclusion) == ("cancelled", "cancelled")
    assert steps["Pull docker image"].seconds > 3 * 3600
    assert "exceeded the maximum execution time" in job.annotations[0]
