from datetime import timedelta

import pytest
from django.core.management import CommandError, call_command
from django.utils import timezone

from hud.accounts.services.tokens import create_token
from hud.bot.models import BotAction, IncidentIssue
from hud.bot.services.incident_issues import request_filing, request_review
from hud.bot.services.settings import save_bot_settings
from hud.core.models.work import Priority, WorkKind
from hud.core.services import queue
from hud.simulator.formats import Case, job_log
from hud.triage.models import Incident
from hud.triage.services.incident_actions import merge_incident
from tests.support.bad_hosts import BAD, add_bad_host
from tests.support.clock import NOW, ago
from tests.support.histories import MI200, MI300, add_report, add_shard
from tests.support.pages import text_of
from tests.support.pull_requests import writes_to
from tests.support.work import drain

TEST = "test_ops.py::TestOps::test_conv"
ERROR = "AssertionError: @everyone see #1"


def land(world, at, outcome="passed", pool=MI200, **commit):
    run = world.add_run(world.add_commit(at, **commit), workflow="rocm")
    lines = ["ROCm version: 7.1.0", f"FAILED test/{TEST} - {ERROR}" if outcome == "failed" else "ok"]
    log = job_log("\n".join(lines), exit_code=int(outcome == "failed"))
    job = add_shard(world, run, 1, 1, pool=pool, conclusion="failure" if outcome == "failed" else "success", log=log)
    add_report(world, job, Case(TEST, outcome, message=ERROR), "test_ops.py::TestOps::test_other")


@pytest.fixture
def regression(world):
    world.contents |= {"CODEOWNERS": "/test/ @org/ops", "test/test_ops.py": '# Owner(s): ["module: ops"]'}
    land(world, ago(hours=9))
    world.add_commit(ago(hours=8), message="Speed up conv for @kim")
    for hours in (7, 6, 5):
        land(world, ago(hours=hours), "failed")


def test_filing_waits_for_old_logs_and_needs_no_round_after_them(world, regression, switch_on, clock):
    repository = switch_on()
    old_log = queue.new_work(repository, WorkKind.LOG, 1, Priority.PASSING_LOG, ago(days=2), delay=timedelta(minutes=1))
    queue.enqueue([old_log])
    save_bot_settings(repository, incident_issues="automatic")
    drain()
    assert not world.issues
    clock.shift(timedelta(minutes=11))
    drain()
    assert len(world.issues) == 1


@pytest.mark.slow
def test_an_incident_files_its_issue_keeps_it_current_and_closes_it_on_its_own_hardware(
    world, github, regression, switch_on, poll, clock
):
    github.fail("open_issue", "answer_lost")
    repository = switch_on(incident_issues="automatic")
    queue.retry_now(repository)
    drain()
    (issue,) = world.issues.values()
    assert (issue.title.startswith("CI incident: "), issue.labels) == (True, ["module: ops"])
    for text in (
        "- **GPUs:** `MI200`",
        "- **ROCm:** `7.1.0`",
        "- **Owners:** `module: ops`, @org/ops",
        "`Speed up conv for @kim`",
        f"```text\n{ERROR}\n```",
        f"python -m pytest test/{TEST}",
    ):
        assert text in issue.body
    assert Incident.objects.get().link == f"#{issue.number}"

    def then(outcome, pool=MI200, hours=1):
        land(world, timezone.now(), outcome, pool)
        poll(hours=hours)

    github.requests.clear()
    then("failed")
    assert writes_to(github) == []
    then("failed", hours=6)
    assert "5 failed jobs" in issue.body
    then("passed", MI300)
    then("skipped")
    assert issue.closed_at is None
    then("passed")
    assert (issue.closed_at is not None, issue.body[:13]) == (True, "**Resolved.**")
    assert list(BotAction.objects.order_by("id").values_list("kind", "state", "actor"))[-1] == (
        "close_incident",
        "done",
        "",
    )


def test_silence_alone_closes_no_issue(world, regression, switch_on, poll, clock):
    switch_on(incident_issues="automatic")
    for _ in range(2):
        clock.shift(timedelta(days=20))
        land(world, timezone.now(), pool=MI300)
        poll(hours=1)
    (issue,) = world.issues.values()
    assert (Incident.objects.get().state, issue.closed_at) == ("resolved", None)
    assert issue.body.startswith("**No longer seen**, but nothing has passed on `MI200`")


def test_people_file_and_close_issues_once_that_is_on_and_within_the_cap(
    world, github, regression, clock, sync, admin_client, capsys
):
    repository = sync()
    incident = Incident.objects.get()
    page = f"/repos/example/torch/incidents/{incident.pk}"
    assert "Filing a GitHub issue is off" in text_of(admin_client.get(page))
    with pytest.raises(CommandError, match="switched off"):
        call_command("issue", "example/torch", str(incident.pk), "--post")
    call_command("issue", "example/torch", str(incident.pk))
    assert capsys.readouterr().out.startswith("# CI incident: ")

    save_bot_settings(repository, incident_issues="on_request", incident_issues_per_day=1)
    drain()
    assert writes_to(github) == []
    for _ in range(2):
        admin_client.post(f"{page}/issue")
    drain()
    (issue,) = world.issues.values()
    assert "Close the issue" in text_of(admin_client.get(page))

    route = f"/api/v1{page}/issue"
    headers = {"Authorization": f"Bearer {create_token(repository, 'ci', 'triage', 'hud token')}"}
    assert admin_client.delete(route, headers=headers).status_code == 202
    drain()
    request_review(repository)
    drain()
    assert issue.closed_at is not None
    assert [change["actor"] for change in admin_client.get(route).json()["changes"]] == ["token “ci”", "admin"]
    assert admin_client.post(route, headers=headers).json() == {"detail": "The daily cap of 1 is reached."}


def test_a_merged_incident_hands_its_issue_on(world, regression, clock, sync):
    add_bad_host(world, NOW + timedelta(hours=1), commits=4)
    repository = sync()
    save_bot_settings(repository, incident_issues="on_request")
    first, second = (Incident.objects.get(kind=kind) for kind in ("regression", "host"))
    request_filing(first, "kim")
    drain()
    merge_incident(first, second, "kim")
    request_review(repository)
    drain()
    (issue,) = world.issues.values()
    assert (IncidentIssue.objects.get().incident, issue.closed_at) == (second, None)
    assert f"- **Host:** `{BAD}`" in issue.body
