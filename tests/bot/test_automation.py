from datetime import timedelta

import pytest
from django.utils import timezone

from hud.bot.models import BotAction
from hud.bot.services.issues import request_issue
from hud.bot.services.reruns import request_reruns
from hud.ci.models import Job
from hud.triage.models import Waiver
from tests.support.clock import ago
from tests.support.histories import MI200, MI300, add_report, requests_to
from tests.support.pull_requests import (
    ADD,
    CONV,
    MUL,
    NOT_CLOSE,
    SHUTDOWN,
    flake,
    land,
    log_of,
    lost_runner,
    propose,
    shard,
    writes_to,
)
from tests.support.work import drain

TITLE = "DISABLED test_conv (__main__.TestOps)"


def log():
    return list(BotAction.objects.order_by("id").values_list("kind", "state"))


def reruns(github):
    return [request.route for request in requests_to(github, "rerun_job", "rerun_failed_jobs")]


@pytest.mark.slow
def test_an_infra_failure_is_rerun_once(world, github, switch_on, poll):
    land(world)
    _, run = propose(world, 0)
    lost_runner(world, run, 1, 2)
    shard(world, run, 2, 2, fails={ADD: NOT_CLOSE})
    switch_on(reruns_infra=True)
    poll()
    again = run.jobs[-1]
    assert (run.attempt, again.name) == (2, run.jobs[0].name)
    again.conclusion = "failure"
    again.log = log_of(SHUTDOWN)
    poll()
    poll()
    assert (reruns(github), log()) == (["rerun_job"], [("rerun", "done")])


@pytest.mark.slow
def test_nothing_is_rerun_without_opting_in_or_from_before_the_bot_was_on(world, github, switch_on, poll):
    land(world)
    lost_runner(world, propose(world, 30)[1])
    lost_runner(world, propose(world, 0)[1], seconds=60)
    switch_on()
    poll()
    switch_on(mode="preview")
    switch_on(reruns_infra=True)
    assert reruns(github) == []


@pytest.mark.slow
def test_a_run_is_rerun_when_it_ends_in_one_request_even_if_the_answer_is_lost(world, github, switch_on, poll):
    land(world)
    _, run = propose(world, 0)
    lost_runner(world, run, 1, 3)
    lost_runner(world, run, 2, 3)
    shard(world, run, 3, 3, seconds=200)
    github.fail("rerun_failed_jobs", "answer_lost")
    switch_on(reruns_infra=True)
    poll()
    assert (reruns(github), log()) == ([], [("rerun", "waiting")] * 2)
    for _ in range(4):
        poll()
    assert (reruns(github), log()) == (["rerun_failed_jobs"], [("rerun", "done")] * 2)


@pytest.mark.parametrize("polled", [True, False])
def test_a_rerun_waits_for_a_newer_run_that_it_would_cancel(world, github, switch_on, poll, clock, polled):
    github.quirks.reruns_cancel_runs = True
    lost_runner(world, world.add_run(world.add_commit(ago(minutes=10)), workflow="rocm"))
    newest = shard(world, world.add_run(world.add_commit(timezone.now()), workflow="rocm"), seconds=200)
    if not polled:
        newest.run.created_at += timedelta(seconds=1)
    repository = switch_on()
    clock.shift(1)
    request_reruns(repository, list(Job.objects.filter(failed=True)), actor="sim-dev-01")
    drain()
    poll()
    assert (reruns(github), "A newer run" in BotAction.objects.get().outcome) == ([], True)
    poll()
    poll()
    assert (reruns(github), log(), newest.conclusion) == (["rerun_job"], [("rerun", "done")], "success")


def test_a_rerun_is_dropped_after_a_push(world, github, switch_on, poll):
    land(world)
    pull, run = propose(world, 0)
    lost_runner(world, run, 1, 2)
    shard(world, run, 2, 2, seconds=300)
    switch_on(reruns_infra=True)
    poll()
    world.push(pull, timezone.now())
    poll()
    poll()
    assert (reruns(github), BotAction.objects.get().outcome) == ([], "The pull request has a newer commit.")


@pytest.mark.slow
def test_reruns_stop_at_the_daily_cap_and_the_log_says_so(world, github, switch_on, poll):
    land(world)
    for _ in range(3):
        lost_runner(world, propose(world, 0)[1])
    switch_on(reruns_infra=True, reruns_per_day=2)
    poll()
    assert (len(reruns(github)), sorted(state for _, state in log())) == (2, ["capped", "done", "done"])


def pass_now(world, runs, pool=MI200, **options):
    run = world.add_run(world.add_commit(timezone.now()), workflow="rocm")
    for number in range(1, runs + 1):
        shard(world, run, number, runs, pool=pool, **options)


@pytest.fixture
def issue(world, switch_on):
    flake(world)
    switch_on(keeps_issues=True)
    (issue,) = world.issues.values()
    return issue


def test_a_flaky_test_gets_one_issue_in_pytorchs_format(github, issue, poll):
    assert (issue.title, issue.labels) == (TITLE, ["skipped", "module: flaky-tests"])
    assert issue.body.startswith("Platforms: rocm\n\nGPU families: `MI200`\n")
    assert "flaked in 4 of 8 runs" in issue.body
    poll(hours=2)
    assert writes_to(github) == ["open_issue"]
    assert list(Waiver.objects.values_list("test", "platforms")) == [("TestOps::test_conv", ["rocm"])]


def test_the_issue_is_updated_when_another_family_flakes(world, issue, poll):
    for host in (1, 2):
        pass_now(world, 1, MI300, retried=[CONV], runner=f"gpu-host-{host}")
    poll(hours=2)
    assert "GPU families: `MI200`, `MI300`" in issue.body
    assert log() == [("open_issue", "done"), ("update_issue", "done")]


@pytest.mark.slow
def test_the_issue_is_closed_only_by_passes_on_its_own_hardware_and_reopened_by_new_flakes(world, issue, poll, clock):
    clock.shift(timedelta(days=1))
    pass_now(world, 25, MI300)
    pass_now(world, 5)
    poll(hours=2)
    assert issue.closed_at is None
    pass_now(world, 20)
    poll(hours=2)
    assert issue.closed_at is not None
    assert "25 clean runs" in BotAction.objects.get(kind="close_issue").reason
    clock.shift(timedelta(minutes=1))
    pass_now(world, 1, retried=[CONV])
    poll(hours=2)
    assert (issue.closed_at, len(world.issues)) == (None, 1)


@pytest.mark.slow
def test_a_disabled_tests_issue_is_closed_by_three_verifications_on_its_hardware(world, issue, poll):
    def verify(pool):
        run = world.add_run(world.add_commit(timezone.now()), workflow="rocm")
        for number in (1, 2, 3):
            name = f"linux-rocm / test (default, {number}, 3, {pool}, rerun_disabled_tests)"
            add_report(world, world.add_job(run, name, labels=[pool]), CONV)
        poll(hours=2)

    verify(MI300)
    assert issue.closed_at is None
    verify(MI200)
    assert issue.closed_at is not None
    poll(hours=2)
    assert log() == [("open_issue", "done"), ("close_issue", "done")]


def test_an_issue_that_a_person_closed_stays_closed(issue, poll):
    issue.closed_at = timezone.now() + timedelta(minutes=1)
    poll(hours=2)
    assert (issue.closed_at is not None, log()) == (True, [("open_issue", "done")])


def test_a_test_that_fails_on_one_host_gets_no_issue(world, switch_on):
    flake(world, hosts=1)
    repository = switch_on(keeps_issues=True)
    with pytest.raises(ValueError, match="one host only"):
        request_issue(repository, CONV, "sim-dev-02")
    assert world.issues == {}


def test_a_test_that_has_not_flaked_for_days_gets_no_issue(world, switch_on):
    flake(world, first_hour=100)
    land(world, 1)
    switch_on(keeps_issues=True)
    assert world.issues == {}


def test_a_test_that_someone_has_disabled_gets_no_second_issue(world, switch_on):
    flake(world)
    world.add_issue(timezone.now() - timedelta(hours=1), TITLE)
    switch_on(keeps_issues=True)
    assert (len(world.issues), log()) == (1, [])


def test_a_lost_answer_does_not_give_a_second_issue(world, github, switch_on, poll):
    flake(world)
    github.fail("open_issue", "answer_lost")
    switch_on(keeps_issues=True)
    poll()
    assert (len(world.issues), log()) == (1, [("open_issue", "done")])


@pytest.mark.slow
def test_issues_stop_at_the_daily_cap_and_go_on_the_next_day(world, switch_on, poll):
    flake(world, (ADD, MUL, CONV))
    switch_on(keeps_issues=True, issues_per_day=2)
    assert (len(world.issues), sorted(state for _, state in log())) == (2, ["capped", "done", "done"])
    poll(days=1)
    assert len(world.issues) == 3
