from dataclasses import replace
from datetime import timedelta

import pytest
import time_machine

from hud.ci.models import Failure, Job, JobLog, Report, UsageLog
from hud.core.models import Notice
from hud.simulator.formats import Case, Sample, job_log, junit_xml, usage_log, zip_archive
from hud.simulator.world import Store
from tests.support.clock import NOW, ago
from tests.support.histories import MI300, add_report, add_shard, report_zip, requests_to, trunk_run

A = "test_nn.py::TestNN::test_a"
B = "test_nn.py::TestNN::test_b"


def passed_by_job():
    return dict(Report.objects.values_list("job_id", "passed"))


def test_a_report_joins_its_job_by_the_id_in_the_artifacts_name(world, sync):
    run = trunk_run(world)
    twin = add_shard(world, run, prefix="other")
    job = add_shard(world, run)
    add_report(world, job, A, Case(B, reruns=1, message="AssertionError: off by one"))
    sync()
    assert Job.objects.get(pk=job.id).report.counts == {"passed": 1, "failed": 0, "flaky": 1, "skipped": 0}
    assert twin.id not in passed_by_job()
    assert list(Failure.objects.values_list("job_id", "test", "recovered")) == [(job.id, B, True)]


def test_reports_in_one_artifact_join_by_the_ids_in_their_file_names(world, sync):
    run = trunk_run(world)
    first = world.add_job(run, "a")
    second = world.add_job(run, "b")
    files = {f"report_{first.id}.xml": [A], f"report_{second.id}.xml": [A, B]}
    world.add_artifact(
        run, "test-reports", zip_archive({name: junit_xml(map(Case, tests)) for name, tests in files.items()})
    )
    sync()
    assert passed_by_job() == {first.id: 1, second.id: 2}


def test_a_report_without_an_id_joins_by_config_shard_and_the_attempt_of_its_time(world, sync):
    run = trunk_run(world)
    add_shard(world, run, 1)
    first = add_shard(world, run, 2, conclusion="failure")
    (second,) = world.rerun(run, [first], ago(hours=1))
    # The later artifact gets the lower id.
    world.add_artifact(run, "test-reports-default-2-2", report_zip(A, B), at=second.completed_at)
    world.add_artifact(run, "test-reports-default-2-2", report_zip(A), at=first.completed_at)
    sync()
    assert passed_by_job() == {first.id: 1, second.id: 2}


def test_reports_that_name_no_job_stay_on_the_run_with_the_worst_outcome(world, sync):
    run = trunk_run(world)
    world.add_job(run)
    world.add_artifact(run, "junit-py3.11", report_zip(A, Case(B, "failed", message="KeyError")))
    world.add_artifact(run, "junit-py3.12", report_zip(A, B))
    sync()
    report = Report.objects.get()
    assert (report.job, report.run_id, report.passed, report.failed) == (None, run.id, 1, 1)


def test_an_artifact_that_is_not_zipped_is_read(world, sync):
    job = add_shard(world, trunk_run(world))
    add_report(world, job, content=junit_xml([Case(A)]))
    sync()
    assert passed_by_job() == {job.id: 1}


def test_wheels_are_never_downloaded(world, github, sync):
    run = trunk_run(world)
    world.add_job(run)
    world.add_artifact(run, "torch-2.9-cp311-linux.whl", b"a wheel")
    sync()
    assert requests_to(github, "artifact_zip") == []


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"content": b"PK\x03\x04 not a zip at all"}, "zip"),
        ({"expired": True}, "has expired on GitHub"),
        ({"size": 3 * 2**30}, "is larger than the limit of 2 GB"),
    ],
)
def test_an_unreadable_artifact_affects_only_its_own_job_and_is_tried_once(world, github, sync, options, said):
    run = trunk_run(world)
    broken = add_shard(world, run, 1)
    healthy = add_shard(world, run, 2)
    add_report(world, broken, A, **options)
    add_report(world, healthy, A)
    sync()
    assert passed_by_job() == {healthy.id: 1}
    assert said in Notice.objects.get(job_id=broken.id).text
    github.requests.clear()
    sync()
    assert requests_to(github, "artifact_zip") == []


def test_cut_off_xml_keeps_the_tests_before_the_cut(world, sync):
    job = add_shard(world, trunk_run(world))
    xml = junit_xml([Case(A), Case(B)])
    add_report(world, job, content=zip_archive({"report.xml": xml[: xml.index(b"test_b")]}))
    sync()
    assert passed_by_job() == {job.id: 1}
    assert "report.xml" in Notice.objects.get(job_id=job.id).text


def test_a_download_larger_than_it_was_listed_stops_at_the_limit(world, sync, settings):
    settings.HUD_LIMITS = replace(settings.HUD_LIMITS, artifact_bytes=100)
    add_report(world, add_shard(world, trunk_run(world)), A, size=10)
    sync()
    assert "larger than the limit of 100 bytes" in Notice.objects.get().text


def test_a_usage_log_is_stored_with_its_summary(world, sync):
    job = add_shard(world, trunk_run(world))
    log = usage_log(job.started_at, [Sample(cpu=10, gpus=[40]), Sample(cpu=30, gpus=[80])])
    add_report(world, job, kind="logs", content=zip_archive({"usage_log.txt": log}))
    sync()
    summary = UsageLog.objects.get(job_id=job.id).summary
    assert (summary["state"], summary["samples"], summary["cpu_avg"]) == ("ok", 2, 20)
    assert summary["gpus"][0]["util_avg"] == 60


def test_a_lane_whose_logs_hold_no_usage_log_is_tried_once_a_day(world, github, sync):
    def add_job_with_logs(hours):
        add_report(world, add_shard(world, trunk_run(world, hours)), kind="logs", content=zip_archive({"a.log": b"x"}))

    for hours in (9, 6, 3):
        add_job_with_logs(hours)
    sync()
    assert len(requests_to(github, "artifact_zip")) == 1
    add_job_with_logs(-24)
    with time_machine.travel(NOW + timedelta(hours=26)):
        sync()
    assert len(requests_to(github, "artifact_zip")) == 2


def test_outside_the_focus_only_failed_jobs_are_read_in_full(world, sync):
    run = trunk_run(world)
    focused = add_shard(world, run, 1, log=job_log("ok"))
    passed = add_shard(world, run, 1, pool=MI300, prefix="b", log=job_log("ok"))
    failed = add_shard(world, run, 2, pool=MI300, prefix="b", conclusion="failure", log=job_log(exit_code=1))
    for job in (focused, passed, failed):
        add_report(world, job, A)
    sync(focus=["mi200"])
    assert set(passed_by_job()) == set(JobLog.objects.values_list("job_id", flat=True)) == {focused.id, failed.id}


@pytest.fixture
def sync_with_s3(github, sync):
    return lambda: sync(s3_logs_url=f"{github.s3_url}/logs/log", s3_artifacts_url=f"{github.s3_url}/artifacts")


@pytest.mark.parametrize("listing", [True, False])
def test_copies_in_s3_are_read_in_place_of_githubs(world, github, sync_with_s3, listing):
    github.quirks.s3_listing = listing
    github.quirks.s3_page_size = 1
    run = trunk_run(world)
    log = job_log("KeyError: 'x'", exit_code=1)
    jobs = [add_shard(world, run, conclusion="failure", log=log, store=Store.BOTH, prefix=name) for name in "ab"]
    add_report(world, jobs[0], A, store=Store.BOTH)
    add_report(world, jobs[1], A, B, store=Store.S3)
    sync_with_s3()
    assert passed_by_job() == {jobs[0].id: 1, jobs[1].id: 2}
    assert [failure.text for failure in Failure.objects.all()] == ["KeyError: 'x'"] * 2
    assert requests_to(github, "log", "artifact_zip") == []


@pytest.mark.parametrize("listing", [True, False])
def test_what_s3_lacks_comes_from_github(world, github, sync_with_s3, listing):
    github.quirks.s3_listing = listing
    run = trunk_run(world)
    job = add_shard(world, run, conclusion="failure", log=job_log("KeyError: 'x'", exit_code=1))
    add_shard(world, run, 2, log=job_log("uploads nothing"))
    add_report(world, job, A)
    sync_with_s3()
    assert (passed_by_job(), Failure.objects.get().text, Notice.objects.count()) == ({job.id: 1}, "KeyError: 'x'", 0)
