import gzip
from dataclasses import replace
from datetime import timedelta

import pytest
import time_machine
from django.db.models import Q

from hud.ci.models import Failure, Job, JobLog
from hud.ci.queries.stored_logs import find_lines, read_lines
from hud.core.models import Notice, Work
from hud.simulator.formats import Case, job_log
from hud.simulator.world import Step
from hud.sync.services import logs
from hud.sync.services.reanalysis import request_reexplaining
from ingest.sources.errors import TemporaryError
from tests.support.clock import NOW
from tests.support.histories import add_report, add_shard, requests_to, trunk_run
from tests.support.work import drain

TIMED_OUT = "The job has exceeded the maximum execution time of 5h0m0s"
HOUR = 3600


def add_failed(world, log, hours=3, **options):
    return add_shard(world, trunk_run(world, hours), conclusion="failure", log=log, **options)


def test_only_a_failed_jobs_log_is_kept_and_the_token_stays_with_github(world, github, sync):
    passed = add_shard(world, trunk_run(world, 6), log=job_log("ok"))
    failed = add_failed(world, job_log("compiling", "KeyError: 'x'", exit_code=1))
    sync()
    failure = Failure.objects.get()
    ((_, line),) = read_lines(JobLog.objects.get(job_id=failed.id), failure.line, 1)
    assert line.endswith(" KeyError: 'x'")
    assert JobLog.objects.get(job_id=passed.id).stored_as == ""
    assert [request.authorized for request in requests_to(github, "log_blob")] == [False, False]


def test_a_netrc_file_is_not_used_for_downloads(world, github, sync, tmp_path, monkeypatch):
    (tmp_path / "netrc").write_text("default login someone password secret\n")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    add_failed(world, job_log("KeyError: 'x'", exit_code=1))
    sync()
    assert [(request.authorized, request.status) for request in requests_to(github, "log_blob")] == [(False, 200)]


def test_the_environment_is_read_from_a_passing_log_and_outranks_the_label(world, sync):
    rocminfo = ["ROCk module version 6.10.5 is loaded", "  Name:     gfx942", "  Uuid:     GPU-124d13ccd7b050e5"]
    add_shard(world, trunk_run(world), log=job_log(*rocminfo))
    sync()
    job = Job.objects.get()
    assert (job.driver, job.gfx, job.gpu, job.gpu_uuids) == ("6.10.5", "gfx942", "mi300", ["GPU-124d13ccd7b050e5"])


def test_the_log_and_the_report_give_one_list(world, sync):
    first = "test_nn.py::TestNN::test_a"
    second = "test_nn.py::TestNN::test_b"
    job = add_failed(world, job_log(f"FAILED {first} - KeyError: 'x'", exit_code=1))
    add_report(world, job, Case(first, "failed", message="KeyError: 'x'"), Case(second, "failed", message="OSError: y"))
    sync()
    assert [(failure.test, failure.line is None) for failure in Failure.objects.all()] == [
        (first, False),
        (second, True),
    ]


def test_an_expired_log_is_said_to_have_expired(world, sync):
    add_failed(world, b"gone", log_expired=True)
    sync()
    assert (Notice.objects.get().text, Failure.objects.count()) == ("The log has expired on GitHub.", 0)


def test_a_log_above_the_limit_is_refused_and_its_job_kept(world, sync, settings):
    settings.HUD_LIMITS = replace(settings.HUD_LIMITS, log_bytes=2048)
    job = add_failed(world, gzip.compress(b"padding\n" * 1000))
    sync()
    assert "larger than the limit of 2 KB" in Notice.objects.get(job_id=job.id).text


@time_machine.travel(NOW)
def test_a_log_that_is_not_there_yet_is_asked_for_again(world, sync):
    job = add_failed(world, None, hours=0.05)
    sync()
    assert Work.objects.get().error == "GitHub does not have the log yet"
    job.log = job_log("KeyError: 'x'", exit_code=1)
    with time_machine.travel(NOW + timedelta(hours=1)):
        drain()
    assert Failure.objects.get().text == "KeyError: 'x'"


@time_machine.travel(NOW)
def test_a_lost_runner_is_explained_by_its_annotation(world, sync):
    lost = "The self-hosted runner: host-4 lost communication with the server."
    add_failed(world, None, hours=0.05, steps=[Step("Test", 60, None)], annotations=[lost])
    sync()
    assert (Failure.objects.get().kind, Work.objects.count()) == ("runner", 0)


def test_a_timeout_is_a_failure_although_github_calls_it_cancelled(world, sync):
    run = trunk_run(world)
    late = add_shard(world, run, 1, conclusion="cancelled", annotations=[TIMED_OUT], log=job_log("testing"))
    superseded = add_shard(world, run, 2, conclusion="cancelled", annotations=["The operation was canceled."])
    sync()
    assert dict(Job.objects.values_list("id", "failed")) == {late.id: True, superseded.id: False}
    assert list(Failure.objects.values_list("job_id", "kind")) == [(late.id, "timeout")]


def test_a_timeout_is_blamed_on_the_slow_step_even_if_the_history_comes_later(world, sync):
    for days in (5, 4, 3):
        add_shard(world, trunk_run(world, 24 * days), steps=[Step("Pull image", 300), Step("Test", 3 * HOUR)])
    steps = [Step("Pull image", 3 * HOUR), Step("Test", 2 * HOUR, "cancelled")]
    add_shard(
        world, trunk_run(world, 6), conclusion="cancelled", steps=steps, annotations=[TIMED_OUT], log=job_log("x")
    )
    sync()
    failure = Failure.objects.get()
    assert failure.kind == "slow_step"
    assert "'Pull image' took 3 h 00 min, against a median of 5 min in 3 passing jobs" in failure.text


def test_an_alarming_line_that_passing_jobs_print_too_is_not_the_cause(world, sync):
    cause = "the frobnicator refused the widget"
    noise = "cannot open the optional cache: invalid argument, failed"
    add_shard(world, trunk_run(world, 6), log=job_log("starting", noise))
    add_failed(world, job_log("starting", cause, noise, exit_code=1))
    sync()
    assert Failure.objects.first().text == cause


def test_a_repositorys_own_rule_is_applied_to_stored_logs(world, github, sync):
    add_failed(world, job_log("rack 7 is too warm", "KeyError: 'x'", exit_code=1))
    repository = sync()
    repository.log_rules = (
        '[[rule]]\nname = "warm"\nkind = "runner"\npattern = "rack \\\\d+ is too warm"\nexample = "rack 1 is too warm"'
    )
    repository.save()
    github.requests.clear()
    request_reexplaining(repository, Q(failed=True))
    drain()
    assert (Failure.objects.first().rule, Failure.objects.first().kind) == ("warm", "runner")
    assert requests_to(github, "log") == []


@pytest.mark.parametrize("encode", [str.encode, lambda text: gzip.compress(text.encode("utf-16"))])
def test_any_line_of_a_log_in_many_chunks_can_be_read_and_found(world, sync, encode):
    lines = [f"line {number} {'x' * (number % 300)}" for number in range(1, 16_001)]
    lines[8000] = "endless " * 400_000
    add_failed(world, encode("\r\n".join(lines)))
    sync()
    log = JobLog.objects.get()
    assert (log.lines, len(log.chunks) > 3) == (16_000, True)
    edges = {count + step for _, count in log.chunks for step in (0, 1, 2)} - {0, 8001}
    for number in sorted({1, 16_000, *edges}):
        assert read_lines(log, number, 1) == [(number, lines[number - 1])]
    assert read_lines(log, 8001, 1)[0][1].endswith("endless  …")
    assert [number for number, _ in find_lines(log, "LINE 1599", 4)] == [1599, 15990, 15991, 15992]


def add_passing(world, count):
    """Add passing jobs whose logs name the driver 6.1.N, the newest last."""
    texts = [job_log(f"ROCk module version 6.1.{number} is loaded") for number in range(count)]
    return [add_shard(world, trunk_run(world, 10 - number), log=log) for number, log in enumerate(texts)]


def test_passing_logs_are_read_in_one_batch_and_each_keeps_its_own_facts(world, github, sync, monkeypatch):
    monkeypatch.setattr("hud.sync.services.logs.MAX_BATCH_SECONDS", HOUR)
    jobs = add_passing(world, 3)
    rerun = job_log("test_nn.py::TestNN::test_a RERUN [ 50%]", "test_nn.py::TestNN::test_a PASSED [100%]")
    flaked = add_shard(world, trunk_run(world), log=rerun)
    batches = []
    save = logs._save_passing_logs
    monkeypatch.setattr(logs, "_save_passing_logs", lambda *given: (batches.append(len(given[1])), save(*given)))
    sync()
    assert batches == [4]
    assert [Job.objects.get(pk=job.id).driver for job in jobs] == ["6.1.0", "6.1.1", "6.1.2"]
    assert list(Failure.objects.values_list("job_id", "recovered")) == [(flaked.id, True)]
    assert len(requests_to(github, "log_blob")) == 4
    assert not Work.objects.filter(kind="log").exists()


def test_a_passing_log_that_tells_nothing_new_is_not_triaged_again(world, sync, monkeypatch):
    [telling] = add_passing(world, 1)
    silent = add_shard(world, trunk_run(world), log=job_log("ok"))
    announced = []
    monkeypatch.setattr("hud.triage.services.changes.jobs_changed", lambda _, job_ids: announced.extend(job_ids))
    sync()
    assert (announced.count(telling.id), announced.count(silent.id), JobLog.objects.count()) == (2, 1, 2)


def test_a_log_that_fails_in_a_batch_holds_up_no_other(world, github, sync, monkeypatch):
    _, broken, _ = add_passing(world, 3)
    read = logs._read_text

    def read_all_but_one(repository, log, *others):
        if log.job_id == broken.id:
            raise TemporaryError("the download was cut off")
        return read(repository, log, *others)

    monkeypatch.setattr(logs, "_read_text", read_all_but_one)
    sync()
    assert sorted(JobLog.objects.values_list("job__driver", flat=True)) == ["6.1.0", "6.1.2"]
    waiting = Work.objects.get(kind="log")
    assert (waiting.job_id, waiting.leased_by, waiting.error) == (broken.id, None, "the download was cut off")
