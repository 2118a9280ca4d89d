"""A flake from its incident to the end of its waiver, with real processes. `make faults` runs it."""

from datetime import timedelta

import pytest
import requests
from django.utils import timezone

from hud.simulator.formats import Case, junit_xml
from tests.faults.installation import Installation
from tests.support.processes import hud as run_hud
from tests.support.pull_requests import CONV, NOT_CLOSE, land

OWNER = "kim@example.com"


@pytest.mark.parametrize(
    "killed", [pytest.param(False, marks=pytest.mark.long), True], ids=["undisturbed", "worker killed"]
)
def test_a_flake_is_quarantined_until_it_has_stopped(tmp_path, killed):
    now = timezone.now().replace(microsecond=0)
    with Installation(tmp_path) as hud:
        hud.start(now, HUD_WORKERS="1")
        token = run_hud("token", hud.world.name, "--scope", "triage", env=hud.env).stdout.strip()

        def api(method, path, **fields):
            url = f"{hud.server.url}/api/v1/repos/{hud.world.name}/{path}"
            headers = {"Authorization": f"Bearer {token}"}
            response = requests.request(method, url, json=fields or None, headers=headers, timeout=60)
            assert response.ok, response.text
            return response.content and response.json()

        def run_trunk(hours, **options):
            with hud.github.lock:
                for hour in hours:
                    land(hud.world, hour, **options)
            api("POST", "sync")

        def gate(error):
            report = tmp_path / "report.xml"
            report.write_bytes(junit_xml([Case(CONV, "failed", message=error)]))
            env = hud.env | {"HUD_SERVER": hud.server.url}
            return run_hud("gate", report, "--repo", hud.world.name, "--gpu", "mi200", env=env).returncode

        # Clean runs count from the day after the last flake.
        run_trunk([30 - index / 10 for index in range(7)], retried=[CONV])
        hud.wait(lambda: len(hud.sql("SELECT 1 FROM hud_failureverdict")) == 7 and not hud.unfinished(), "the flakes")
        [incident] = api("GET", "incidents?kind=flaky")["items"]
        [waiver] = api("POST", f"incidents/{incident['id']}/quarantine", owner=OWNER, days=2)["items"]
        assert [gate(NOT_CLOSE), gate("TypeError: conv() takes 2 arguments")] == [0, 1]

        hud.sql("UPDATE hud_waiver SET opened_at = %s", now - timedelta(days=12))
        hud.wait(lambda: hud.mailbox.envelopes, "the warning")

        if killed:
            # The waiver is ended and its message is recorded in one transaction, which waits here for the second.
            with hud.connect() as connection, connection.transaction():
                connection.execute("LOCK TABLE hud_message IN SHARE MODE")
                run_trunk([5 - index / 10 for index in range(20)])
                waiting = "SELECT 1 FROM pg_stat_activity WHERE wait_event_type = 'Lock' AND query ~ 'hud_message'"
                hud.wait(lambda: hud.sql(waiting), "the worker to end the waiver")
                hud.kill(hud.processes("worker")[1])
                assert api("GET", f"waivers/{waiver['id']}")["state"] == "open"
        else:
            run_trunk([5 - index / 10 for index in range(20)])
        hud.wait(lambda: api("GET", f"waivers/{waiver['id']}")["state"] == "ended" and not hud.unfinished(), "its end")

        ended = api("GET", f"waivers/{waiver['id']}")
        assert ended["end_reason"] == "The flake stopped: 20 clean runs on MI200 after 7 failures."
        assert (api("GET", f"incidents/{incident['id']}")["state"], gate(NOT_CLOSE)) == ("resolved", 1)
        assert hud.sql("SELECT actor FROM hud_activity WHERE action = 'end_waiver'") == [("GPU HUD",)]
        to_owner = [message["Subject"] for message in hud.mailbox.messages if message["To"] == OWNER]
        assert to_owner == [f"[example/torch] Waiver {news}: {CONV}" for news in ("expires soon", "ended")]
