"""Where GPU-hours went, from GitHub's replies to the page, against a history that is added up in the comments."""

import csv
from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from hud.ci.models import Job
from hud.ci.queries.selections import Selection
from hud.core.models import Repository
from hud.lanes.queries.job_metrics import job_metrics
from hud.simulator.entities import Step
from hud.simulator.formats import Sample, job_log, usage_log, zip_archive
from hud.sync.services.reanalysis import reexplain_history
from hud.triage.services.overrules import overrule_verdict
from hud.usage.models import DayGpuTime, JobGpuTime
from hud.usage.queries import total_gpu_time
from tests.support.clock import NOW, ago
from tests.support.histories import MI200, MI300, add_report, add_shard, trunk_run
from tests.support.pages import text_of
from tests.support.work import drain

FOUR_GPUS = "linux.rocm.gpu.mi250.4"
PAGE = "/repos/example/torch/utilization"
API = "/api/v1/repos/example/torch"


def steps(test_minutes=45, conclusion="success"):
    return [Step("Set up job", 300), Step("Pull docker image", 600), Step("Test", test_minutes * 60, conclusion)]


def monitor(world, job, samples, kind="logs"):
    log = usage_log(job.started_at, samples, interval=60)
    add_report(world, job, kind=kind, content=zip_archive({"usage_log.txt": log}))


@pytest.fixture
def history(world, sync):
    """Every job takes an hour, of which 15 minutes are set-up."""
    wide = add_shard(world, trunk_run(world, 100), pool=FOUR_GPUS, config="distributed", steps=steps())
    monitor(world, wide, [Sample(gpus=(0, 0, 0, 1))] * 15 + [Sample(gpus=(80, 40, 0, 1))] * 45)
    monitor(world, add_shard(world, trunk_run(world, 75), steps=steps()), [Sample(error="no amdsmi")])
    monitor(world, add_shard(world, trunk_run(world, 74), pool=MI300, prefix="mi300", steps=steps()), [Sample()])
    add_shard(world, trunk_run(world, 50), conclusion="cancelled", steps=steps(conclusion="cancelled"))
    lost = ["The self-hosted runner: a lost communication with the server."]
    add_shard(world, trunk_run(world, 30), conclusion="failure", steps=steps(conclusion=None), annotations=lost)
    pull = world.add_pull(ago(hours=9))
    run = world.add_run(pull.head, pull=pull)
    log = job_log("FAILED test_a.py::test_x - TimeoutError", exit_code=1)
    flaked = add_shard(world, run, conclusion="failure", steps=steps(conclusion="failure"), log=log)
    world.rerun(run, [flaked], ago(hours=6))
    add_shard(world, trunk_run(world, 4), seconds=-600)
    world.add_job(trunk_run(world, 3), "build", seconds=3600)
    return sync()


def everything(repository, **fields):
    return Selection(repository, ago(days=9), NOW, **fields)


def test_each_hour_goes_to_one_purpose_and_only_measured_time_can_be_idle(history):
    time = total_gpu_time(everything(history))
    # Seven GPUs gave a result at the first try: 7 x 45 min of tests and 7 x 15 min of set-up.
    assert time.hours_by_purpose == {"useful": 5.25, "set-up": 1.75, "flaky re-runs": 1, "infra": 1, "cancelled": 1}
    assert time.hours == job_metrics(everything(history)).gpu_hours
    # Two GPUs idled for the hour and two during set-up. Busy: 45 min x (80% + 40%), and 60 min x 1%.
    assert (time.measured_hours, time.idle_hours, time.unused_hours, time.busy) == (4, 2.5, 2, 3240 + 36)
    states = (time.monitored_jobs, time.no_gpu_data_jobs, time.monitor_failed_jobs, time.not_monitored_jobs)
    assert (time.jobs, states, time.skipped_jobs) == (7, (1, 1, 1, 4), 1)


def test_any_selection_adds_up_as_its_jobs_do(history):
    for since in range(0, 120, 13):
        for until in range(0, since, 17):
            selection = Selection(history, ago(hours=since), ago(hours=until))
            assert total_gpu_time(selection).hours == (job_metrics(selection).gpu_hours or 0)
    chosen = [{"gpu": "mi300"}, {"branch": "main"}, {"workflows": ["other"]}, {"pool": FOUR_GPUS}, {"pull": 1}]
    assert [total_gpu_time(everything(history, **fields)).hours for fields in chosen] == [1, 8, 0, 4, 2]


def test_an_overrule_moves_the_hours_and_reanalysis_rebuilds_them(history):
    overrule_verdict(Job.objects.get(pull=1, attempt=1), "infra", "The rack lost power.", "someone")
    drain()
    moved = total_gpu_time(everything(history))
    assert moved.hours_by_purpose == {"useful": 5.5, "set-up": 1.5, "flaky re-runs": 0, "infra": 2, "cancelled": 1}
    JobGpuTime.objects.all().delete()
    DayGpuTime.objects.all().delete()
    reexplain_history(history)
    drain()
    assert total_gpu_time(everything(history)) == moved


def test_the_page_the_api_and_the_csv_agree_and_absence_is_not_zero(history, client):
    with CaptureQueriesContext(connection) as queries:
        text = text_of(client.get(PAGE))
    assert not any("packed_usage" in query["sql"] or "step_rows" in query["sql"] for query in queries)
    assert "52% of 10 GPU-hours did useful work. Largest loss: set-up, 18%. Idle where monitored: 62%" in text
    assert "1 job held GPUs that it never used" in text
    assert "1 job ends before it starts, and is left out." in text
    assert "No job has GPU data, so idle time is not known" in text_of(client.get(PAGE, {"pool": MI200}))
    assert "No job finished on a GPU" in text_of(client.get(PAGE, {"workflow": "other"}))
    assert "No job finished" in text_of(client.get(PAGE, {"until": (NOW - timedelta(days=6)).date()}))

    items = client.get(f"{API}/utilization?by=pool").json()["items"]
    rows = csv.DictReader(client.get(f"{PAGE}.csv?by=pool").text.splitlines())
    expected = [(MI200, 5, None), (FOUR_GPUS, 4, 2.5), (MI300, 1, None)]
    assert [(item["name"], item["gpu_hours"], item["idle_hours"]) for item in items] == expected
    assert [(row["pool"], row["idle_hours"]) for row in rows] == [(MI200, ""), (FOUR_GPUS, "2.5"), (MI300, "")]

    [unused] = client.get(f"{API}/utilization/unused").json()["items"]
    assert (unused["gpus"], unused["unused_gpus"], unused["unused_hours"]) == (4, 2, 2)
    series = client.get(f"{API}/utilization/jobs/{unused['job']}").json()["series"]
    assert series["gpu1_peak"] == [0] * 15 + [40] * 45
    assert len(client.get(PAGE + ".csv", {"job": unused["job"]}).text.splitlines()) == 61
    assert "Never used: GPU 2, 3." in text_of(client.get(f"/example/torch/job/{unused['job']}"))

    Repository.objects.update(private=True)
    routes = (PAGE, f"{PAGE}.csv", *(f"{API}/utilization{rest}" for rest in ("", "/unused", f"/jobs/{unused['job']}")))
    assert {client.get(route).status_code for route in routes} == {404}


def test_a_flat_line_and_full_vram_show_on_their_failures(world, sync, client):
    working = [Sample(gpus=[busy], command="python test_a.py") for busy in (20, 90) * 20]
    limit = ["The job has exceeded the maximum execution time of 1h0m0s"]
    hung = add_shard(
        world, trunk_run(world, 9), conclusion="cancelled", steps=steps(45, "cancelled"), annotations=limit
    )
    monitor(world, hung, working + [Sample(gpus=[0])] * 20)
    log = job_log("FAILED test_a.py::test_x - torch.OutOfMemoryError: HIP out of memory.", exit_code=1)
    crashed = add_shard(world, trunk_run(world, 5), conclusion="failure", steps=steps(45, "failure"), log=log)
    monitor(world, crashed, [*working, working[0]._replace(gpu_memory=99), *[Sample(gpus=[0])] * 19])
    sync()
    for job, text in (
        (hung, "The GPU was idle for 20 min before the timeout."),
        (crashed, "GPU 0's memory was full before the crash: 95% or more for 1 min, up to 99%."),
    ):
        assert text in text_of(client.get(f"/example/torch/job/{job.id}"))
        assert client.get(f"{API}/jobs/{job.id}").json()["failures"][0]["usage_evidence"] == text


def test_a_logs_zip_without_a_usage_log_does_not_hide_the_actions_artifact(world, sync):
    for hours in (9, 6, 3):
        job = add_shard(world, trunk_run(world, hours), steps=steps())
        add_report(world, job, kind="logs", content=zip_archive({"test_nn.log": b"ok"}))
        monitor(world, job, [Sample(gpus=[50])] * 60, kind="usage-log")
    assert total_gpu_time(everything(sync())).monitored_jobs == 3
