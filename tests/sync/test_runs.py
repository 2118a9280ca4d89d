from datetime import timedelta

import pytest
import time_machine
from django.utils import timezone

from hud.ci.models import Job, Lane, Run
from hud.core.models import Notice, Work
from hud.simulator.formats import job_log
from hud.sync.services.polling import schedule_polls
from hud.sync.services.repositories import set_workflows
from ingest.sources import github as client
from tests.support.clock import NOW, ago
from tests.support.histories import MI200, add_report, add_shard, requests_to, trunk_run
from tests.support.work import drain


def poll_at(moment):
    with time_machine.travel(moment):
        schedule_polls()
        drain()


def test_a_job_is_stored_with_its_lane_place_and_times(world, sync):
    run = trunk_run(world, workflow="rocm")
    started = run.created_at + timedelta(minutes=7)
    add_shard(world, run, 3, 18, started_at=started, seconds=900, runner="mi250-host-4")
    sync()
    job = Job.objects.get()
    assert (job.lane.name, job.shard, job.num_shards) == ("rocm / linux-rocm / test (default)", 3, 18)
    assert (job.pool, job.host, job.gpu, job.origin) == (MI200, "mi250-host-4", "mi200", "trunk")
    assert (job.queue_seconds, job.duration_seconds) == (420, 900)
    assert [(step.name, step.seconds) for step in job.steps] == [("Set up job", 0), ("Test", 900)]


def test_a_lane_continues_across_a_new_shard_count_and_label(world, sync):
    add_shard(world, trunk_run(world, 9), 1, 6, pool="linux.rocm.gpu.2")
    add_shard(world, trunk_run(world, 3), 17, 18, pool=MI200)
    sync()
    assert (Lane.objects.count(), Job.objects.count()) == (1, 2)


def test_a_second_sync_downloads_nothing_and_its_lists_are_free(world, github, sync):
    job = add_shard(world, trunk_run(world), conclusion="failure", log=job_log("KeyError: 'x'", exit_code=1))
    add_report(world, job, "test_nn.py::TestNN::test_a")
    sync()
    github.requests.clear()
    sync()
    assert requests_to(github, "jobs", "log", "artifacts", "artifact_zip") == []
    assert {request.status for request in requests_to(github, "repo", "workflows", "runs", "commits")} == {304}


@pytest.fixture
def small_pages(monkeypatch, github):
    monkeypatch.setattr(client, "PAGE_SIZE", 3)
    monkeypatch.setattr(client, "UNFILTERED_PAGES", 2)
    github.quirks.filtered_runs_cap = 9


def test_runs_beyond_the_cap_on_filtered_lists_are_all_read(world, sync, small_pages):
    commit = world.add_commit(ago(days=3))
    for number in range(40):
        # Seven runs share each second, so that whole pages do.
        world.add_run(commit, at=ago(days=2, seconds=number // 7))
    sync()
    assert Run.objects.count() == 40


def test_a_refusal_to_page_deeper_switches_to_dates(world, github, sync, small_pages):
    github.quirks.deep_paging_limit = 3
    for hours in range(12, 2, -1):
        trunk_run(world, hours)
    sync()
    assert Run.objects.count() == 10


def test_new_runs_are_found_although_filtered_lists_lag(world, github, sync):
    github.quirks.index_lag = timedelta(days=3)
    world.add_job(trunk_run(world))
    sync()
    assert Job.objects.count() == 1


def test_runs_from_before_the_start_date_are_left_out(world, sync):
    trunk_run(world, 100)
    recent = trunk_run(world, 3)
    sync(since=ago(days=1))
    assert [run.id for run in Run.objects.all()] == [recent.id]


def test_a_partial_rerun_adds_only_the_job_that_ran_again(world, sync):
    run = trunk_run(world)
    passed, failed, carried_failure = (
        add_shard(world, run, shard, 3, conclusion=conclusion)
        for shard, conclusion in enumerate(("success", "failure", "failure"), 1)
    )
    sync()
    (again,) = world.rerun(run, [failed], ago(hours=1))
    sync()
    attempts = dict(Job.objects.values_list("id", "attempt"))
    assert attempts == {passed.id: 1, failed.id: 1, carried_failure.id: 1, again.id: 2}


def test_polling_finds_the_rerun_of_an_old_run(world, sync, small_pages):
    old = trunk_run(world, 24 * 20)
    failed = world.add_job(old, conclusion="failure")
    for hours in range(60, 50, -1):
        trunk_run(world, hours)
    sync()
    world.rerun(old, [failed], NOW + timedelta(hours=1))
    poll_at(NOW + timedelta(hours=25))
    assert sorted(Job.objects.values_list("attempt", "conclusion")) == [(1, "failure"), (2, "success")]


def test_an_unfinished_run_is_followed_to_its_end(world, sync):
    run = trunk_run(world, 1)
    world.add_job(run, started_at=NOW + timedelta(minutes=30), seconds=3600)
    sync()
    queued = Job.objects.get()
    assert (queued.state, queued.started_at, queued.queue_seconds) == ("queued", None, None)
    poll_at(NOW + timedelta(hours=1))
    assert Job.objects.get().state == "running"
    poll_at(NOW + timedelta(hours=2))
    job = Job.objects.get()
    assert (job.state, job.queue_seconds, job.duration_seconds, job.run.finished) == ("passed", 5400, 3600, True)
    assert not Work.objects.exists()


def test_a_finished_job_is_never_reopened(world, sync):
    run = trunk_run(world)
    finished = world.add_job(run, "a")
    world.add_job(run, "b", status="in_progress")
    sync()
    finished.status = "queued"
    sync()
    assert Job.objects.get(name="a").state == "passed"


def test_work_that_github_never_finishes_becomes_stale(world, sync):
    world.add_job(trunk_run(world, 24 * 40), "long ago", status="queued")
    world.add_job(trunk_run(world, 24 * 8), "last week", status="in_progress")
    sync(since=ago(days=60))
    assert set(Job.objects.values_list("conclusion", "failed")) == {("stale", False)}
    assert list(Run.objects.order_by("created_at").values_list("conclusion", flat=True)) == ["stale", None]


def test_jobs_that_never_ran_have_no_duration_or_host(world, sync):
    run = trunk_run(world)
    world.add_job(run, "skipped", conclusion="skipped", seconds=-90_000)
    world.add_job(run, "cancelled", conclusion="cancelled", runner=None, steps=[], seconds=600)
    sync()
    assert set(Job.objects.values_list("duration_seconds", "queue_seconds", "host")) == {(None, None, None)}


def test_checks_with_one_name_in_one_attempt_are_both_kept(world, sync):
    run = trunk_run(world)
    for _ in range(2):
        world.add_job(run, "Test results", runner=None, labels=[], steps=[])
    sync()
    assert Job.objects.count() == 2


def test_an_unknown_conclusion_is_kept_and_shown_on_its_job(world, sync):
    run = trunk_run(world)
    odd = world.add_job(run, "odd", conclusion="hibernated")
    world.add_job(run, "plain")
    sync()
    assert dict(Job.objects.values_list("name", "conclusion")) == {"odd": "hibernated", "plain": "success"}
    assert Job.objects.get(pk=odd.id).state == "unknown"
    assert list(Notice.objects.values_list("job_id", "text")) == [
        (odd.id, "GitHub gave the unknown conclusion 'hibernated'")
    ]


def test_a_job_list_too_large_for_github_is_read_in_small_pages(world, github, sync):
    github.quirks.large_job_pages_fail = True
    run = trunk_run(world)
    for number in range(35):
        world.add_job(run, f"job {number}", conclusion="skipped")
    sync()
    assert Job.objects.count() == 35


def test_a_run_that_has_expired_keeps_what_was_stored(world, sync):
    run = trunk_run(world)
    world.add_job(run, "done")
    world.add_job(run, "going", status="in_progress")
    sync()
    del world.runs[run.id]
    sync()
    assert dict(Job.objects.values_list("name", "conclusion")) == {"done": "success", "going": "stale"}
    assert "no longer has this run" in Notice.objects.get().text


def test_the_pytorch_preset_reads_rocm_jobs_until_the_scope_is_lifted(world, sync):
    world.name = "pytorch/pytorch"
    commit = world.add_commit(ago(hours=3))
    trunk = world.add_run(commit, workflow="trunk")
    world.add_job(trunk, "linux-rocm / build")
    world.add_job(trunk, "macos / build")
    world.add_job(world.add_run(commit, workflow="Lint"), "lintrunner")
    repository = sync()
    assert (repository.focus, repository.s3_logs_url) == (["mi200"], "")
    assert [job.name for job in Job.objects.all()] == ["linux-rocm / build"]
    set_workflows(repository, ["*"])
    drain()
    assert Job.objects.count() == 3


def test_a_branch_scope_leaves_other_branches_out(world, sync):
    commit = world.add_commit(ago(hours=3))
    for branch in ("main", "stable", "experiment"):
        world.add_run(commit, branch=branch)
    sync(branches=["stable"])
    assert dict(Run.objects.values_list("branch", "origin")) == {"main": "trunk", "stable": "trunk"}


def test_a_repository_that_turns_private_is_marked_so(world, sync):
    repository = sync()
    world.private = True
    poll_at(timezone.now() + timedelta(minutes=3))
    repository.refresh_from_db()
    assert repository.private
