"""A real worker on Redis takes a bad host and its issue to their end, also when killed. `make faults` runs it."""

import pytest
import requests
from django.utils import timezone

from tests.faults.installation import Installation
from tests.support.bad_hosts import BAD, accept_burn_in_runs, add_bad_host
from tests.support.histories import MI200, requests_to

SET_UP = """
from django.core.management import call_command
from hud.bot.services.settings import save_bot_settings
from hud.core.models import Repository
from hud.maintenance.models import DrainSettings
call_command("sync", "example/torch")
save_bot_settings(Repository.objects.get(), incident_issues="on_request")
DrainSettings.objects.create(repository=Repository.objects.get(), removes_labels=True, dispatches_burn_in=True)
call_command("token", "example/torch", scope="triage")
"""


@pytest.mark.parametrize("kills", [False, True], ids=["undisturbed", "killed"])
def test_a_bad_host_is_reported_drained_burned_in_and_returned(tmp_path, kills):
    with Installation(tmp_path) as hud:
        now = timezone.now().replace(microsecond=0)
        hud.prepare(now)
        world = hud.world
        runner, _ = add_bad_host(world, now)
        accept_burn_in_runs(world)
        token = hud.shell(SET_UP).split()[-1]
        hud.running = hud
        hud.serve()
        killed = []

        def post(route, *writes, **body):
            for write in writes if kills else ():
                hud.kill_workers_once_at(write, killed)
            url = f"{hud.server.url}/api/v1/repos/{world.name}/{route}"
            response = requests.post(url, json=body, headers={"Authorization": f"Bearer {token}"}, timeout=60)
            assert response.ok, response.text

        def wait_for(state):
            hud.wait(lambda: hud.server.api(world.name, "drains")["items"][0]["state"] == state, state)
            return hud.server.api(world.name, "drains")["items"][0]

        [incident] = hud.server.api(world.name, "incidents?kind=host")["items"]
        post(f"incidents/{incident['id']}/issue", "open_issue")
        hud.wait(lambda: hud.server.api(world.name, f"incidents/{incident['id']}/issue")["number"], "the issue")
        [issue] = world.issues.values()

        post("hosts/drain", "set_runner_labels", host=BAD)
        job_ids = wait_for("drained")["rerun_job_ids"][:1]
        assert runner.labels == []
        post("hosts/rerun", "rerun_job", host=BAD, job_ids=job_ids)
        hud.wait(lambda: hud.sql("SELECT 1 FROM hud_botaction WHERE kind = 'rerun' AND state = 'done'"), "the re-run")

        post("hosts/burn-in", "set_runner_labels", "dispatch", "edit_issue", host=BAD, passes=2)
        hud.wait(lambda: issue.closed_at, "the issue to be closed")
        [resolved] = hud.server.api(world.name, "incidents?kind=host&state=resolved")["items"]
        assert resolved["resolution"] == "Burn-in passed: 2 clean runs of 1 test."

        post("hosts/return", "set_runner_labels", host=BAD)
        assert [step["state"] for step in wait_for("returned")["steps"]] == ["done"] * 3
        hud.wait(lambda: not hud.sql("SELECT 1 FROM hud_botaction WHERE state = 'waiting'"), "the last write")
        assert (runner.labels, len(world.issues), len(killed)) == ([MI200, "rack-7"], 1, 7 if kills else 0)
        counts = [len(requests_to(hud.github, route)) for route in ("set_runner_labels", "rerun_job", "dispatch")]
        assert counts == [3, 1, 2]
