from datetime import timedelta

import pytest
from django.contrib.auth.models import User
from django.core.management import CommandError, call_command
from django.utils import timezone

from hud.bot.models import BotAction, BotSettings
from hud.core.services import queue
from hud.maintenance.models import DrainSettings
from hud.simulator.formats import junit_xml
from hud.simulator.formats.junit import Case
from hud.triage.models import Drain, Incident
from hud.triage.queries.advice import advise_on_incident
from hud.triage.queries.incidents import incident_summary
from hud.triage.services.changes import request_reanalysis
from tests.support.bad_hosts import BAD, CONV, POOL, accept_burn_in_runs, run_tests
from tests.support.histories import MI200, requests_to
from tests.support.mail_servers import HANG_UP, webhook_server
from tests.support.pages import headline_of, text_of
from tests.support.work import drain

PAGES = "/repos/example/torch"


def incident():
    return Incident.objects.get(kind="host")


@pytest.mark.slow
def test_a_host_is_drained_burned_in_and_returned(world, github, sync, ask, clock, client):
    runner = world.runners[1]
    drained = ask("drain", BAD, reason="GPU hangs")
    assert (drained["state"], drained["drained_by"], runner.labels) == ("drained", "token “ops”", [])
    assert (drained["gpu_count"], round(drained["pool_share"], 2)) == (1, 0.33)
    assert ask("drain", BAD)["id"] == drained["id"]
    assert "1 host drained" in headline_of(client.get(f"{PAGES}/hosts"))

    assert ask("rerun", BAD, job_ids=drained["rerun_job_ids"][:1]) == {"job_ids": drained["rerun_job_ids"][:1]}
    assert (len(drained["rerun_job_ids"]), len(requests_to(github, "rerun_job"))) == (5, 1)

    burn_in = ask("burn-in", BAD, passes=2)["burn_in"]
    assert (burn_in["tests"], runner.labels) == ([CONV], [f"burn-in-{BAD}"])

    def run_burn_in(count, **options):
        for _ in range(count):
            run = world.add_run(world.tip(), workflow="burn-in", at=timezone.now())
            run_tests(world, run, BAD, **options)
        clock.shift(timedelta(hours=1))
        sync()

    run_burn_in(6, tests=[POOL])
    assert (incident().state, incident().resolution) == ("open", "Burn-in: 0 of 2 clean runs of 1 test.")
    run_burn_in(2)
    assert (incident().state, incident().resolution) == ("resolved", "Burn-in passed: 2 clean runs of 1 test.")

    returned = ask("return", BAD)
    assert (returned["state"], runner.labels, returned["gpu_hours_lost"]) == ("returned", [MI200, "rack-7"], 2.07)
    assert ask("return", BAD)["id"] == returned["id"]
    assert len(requests_to(github, "set_runner_labels")) == 3
    request_reanalysis(incident().repository)
    drain()
    assert incident().resolution == "Burn-in passed: 2 clean runs of 1 test."
    assert [entry.text for entry in incident().activity.all()] == [
        f"{step} {BAD}" for step in ("drained", "started a burn-in of", "returned")
    ]


def test_labels_survive_a_lost_answer_and_refusals_leave_the_host_in_service(world, github, repository, ask):
    runner = world.runners[1]
    world.permissions["sim-operator"] = "write"
    refused = ask("drain", BAD)
    assert (refused["state"], refused["gpu_hours_lost"], refused["steps"][0]["state"]) == ("requested", 0, "dropped")
    assert "403" in refused["steps"][0]["outcome"]
    assert ask("burn-in", BAD) == {"detail": f"{BAD} is not drained. Drain it first."}

    world.permissions["sim-operator"] = "admin"
    runner.labels = []
    assert "no custom label" in ask("drain", BAD)["steps"][0]["outcome"]

    runner.labels = [MI200]
    github.fail("set_runner_labels", "answer_lost")
    assert ask("drain", BAD)["state"] == "requested"
    queue.retry_now(repository)
    drain()
    assert (Drain.objects.get().state, Drain.objects.get().runner_labels) == ("drained", {BAD: [MI200]})

    DrainSettings.objects.update(drains_per_day=1)
    assert "daily cap of 1" in ask("drain", "gpu-host-1")["detail"]
    BotSettings.objects.create(repository=repository, reruns_per_day=2)
    assert "daily cap of 2" in ask("rerun", BAD)["detail"]
    assert ask("drain", "nowhere") == {"detail": "No job ran on a host named “nowhere”."}

    DrainSettings.objects.update(removes_labels=False)
    runner.labels = ["new"]
    assert (ask("return", BAD)["state"], runner.labels) == ("returned", [MI200, "new"])


def test_the_webhook_is_stored_encrypted_and_called_until_it_answers(github, repository, ask, admin_client):
    with webhook_server() as hook:
        form = {"webhook": hook.url, "drains_per_day": 3}
        assert admin_client.post(f"{PAGES}/drains/settings", form | {"webhook": "ftp://x"}).status_code == 200
        admin_client.post(f"{PAGES}/drains/settings", form)
        assert "s3cret" not in DrainSettings.objects.get().encrypted_webhook_url
        assert "s3cret" not in admin_client.get(f"{PAGES}/drains/settings").text
        hook.answers += [HANG_UP, 200, 302]
        assert ask("drain", BAD)["state"] == "requested"
        queue.retry_now(repository)
        drain()
        first, repeat = hook.bodies
        assert first == repeat
        assert (first["action"], first["host"], first["actor"]) == ("drain", BAD, "token “ops”")
        assert "redirects are not followed" in ask("return", BAD)["steps"][0]["outcome"]
        assert (ask("return", BAD, by_hand=True)["state"], len(hook.paths)) == ("returned", 3)
    assert requests_to(github, "runners", "set_runner_labels") == []


@pytest.mark.slow
def test_the_pages_offer_each_step_to_those_who_may_take_it(world, github, repository, client, admin_client):
    page = f"{PAGES}/incidents/{incident().pk}"

    def press(visitor, step, **fields):
        response = visitor.post(f"{PAGES}/host/{step}", {"host": BAD, "next": page, **fields})
        drain()
        assert response.url == page
        return text_of(visitor.get(page))

    assert f"Drain {BAD}" not in text_of(client.get(page))
    client.force_login(User.objects.create(username="kim", is_staff=True))
    assert "needs the right to write to GitHub" in press(client, "drain")
    assert not Drain.objects.exists()

    assert f"Drain {BAD} 1 GPU · 33% of the pool · Removes the runner labels." in text_of(admin_client.get(page))
    assert "5 failed jobs to re-run" in press(admin_client, "drain", reason="<b>hangs</b>")
    assert "Queued 1 re-run" in press(admin_client, "rerun", job=incident().members.latest("job_id").job_id)
    assert "must be from 1" in press(admin_client, "burn-in", passes="many")
    assert f"runs-on: burn-in-{BAD}" in press(admin_client, "burn-in")
    assert headline_of(client.get(f"{PAGES}/drains")).endswith(
        "1 host out of service: 1 GPU, 0.0 GPU-hours lost so far."
    )
    assert "Returned to service just now by admin" in press(admin_client, "return")
    assert "Drain a host" in text_of(client.get(f"{PAGES}/bot"))


def test_by_default_nothing_is_written_outside_and_uploads_pass_the_burn_in(
    github, repository, clock, tmp_path, capsys
):
    def hud_host(*arguments):
        call_command("host", "example/torch", *arguments)
        return capsys.readouterr().out

    DrainSettings.objects.all().delete()
    assert hud_host() == "No host is drained.\n"
    assert "Recorded only" in hud_host(BAD, "--drain")
    with pytest.raises(CommandError, match="--passes goes with --burn-in"):
        hud_host(BAD, "--passes", "2")
    commands = hud_host(BAD, "--burn-in", "--passes", "2")
    assert CONV in commands
    flags = next(line for line in commands.splitlines() if "hud upload" in line).split()[3:]
    for number in (1, 2):
        assert incident().state == "open"
        clock.shift(timedelta(minutes=5))
        (tmp_path / "burn-in.xml").write_bytes(junit_xml([Case(CONV, seconds=number)]))
        call_command("upload", str(tmp_path / "burn-in.xml"), *flags, "--sha", github.world.tip().sha)
        drain()
    assert incident().state == "resolved"
    assert f"{BAD}: returned since" in hud_host(BAD, "--return")
    assert {action.actor for action in BotAction.objects.all()} == {"hud host"}
    assert {request.method for request in github.requests} == {"GET"}


@pytest.mark.parametrize(
    ("workflow", "runs", "problem"),
    [
        ({}, 2, None),
        ({"fails": True}, 1, "A job failed during the burn-in."),
        ({"tests": [POOL]}, 1, "The last run added no pass on this host."),
        ({"inputs": ""}, 0, "The workflow rocm has no input named “runner”."),
    ],
)
def test_burn_in_runs_are_dispatched_until_they_decide(world, github, ask, workflow, runs, problem):
    accept_burn_in_runs(world, **workflow)
    DrainSettings.objects.update(dispatches_burn_in=True)
    ask("drain", BAD)
    burn_in = ask("burn-in", BAD, passes=2)["burn_in"]
    assert (len(requests_to(github, "dispatch")), burn_in["dispatch_problem"]) == (runs, problem)
    assert incident().state == ("open" if problem else "resolved")
    if workflow == {"fails": True}:
        assert "return the host" in advise_on_incident(incident_summary(incident())).next_step
        accept_burn_in_runs(world)
        assert ask("burn-in", BAD)["burn_in"]["passes"] == 2
        assert incident().state == "resolved"
