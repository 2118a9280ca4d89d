"""The first line of the fleet's pages is about now, and says what its filters hide."""

from datetime import timedelta

import pytest
from django.utils import timezone

from hud.fleet.analysis.host_states import present_state
from hud.triage.analysis.hosts import HostState
from hud.triage.models import Incident
from tests.fleet.histories import add_job, add_run
from tests.support.clock import ago
from tests.support.histories import MI300, add_shard
from tests.support.pages import headline_of, text_of
from tests.support.scenes import HANG, Scene

PAGES = "/repos/example/torch"


@pytest.mark.parametrize(
    ("state", "incident_is_open", "silent", "quiet_days", "expected"),
    [
        ("suspect", None, False, 0, "suspect"),
        ("suspect", True, True, 4, "suspect"),
        ("healthy", True, False, 0, "suspect"),
        ("suspect", False, False, 0, "recovered"),
        ("suspect", False, True, 4, "silent"),
        ("healthy", None, True, 4, "silent"),
        ("healthy", None, False, 4, "idle"),
        ("healthy", False, False, 0, "healthy"),
    ],
)
def test_a_hosts_present_state(state, incident_is_open, silent, quiet_days, expected):
    quiet = timedelta(days=quiet_days)
    assert present_state(HostState(state), incident_is_open, silent=silent, slow=False, quiet=quiet) == expected


def test_a_host_that_recovered_is_no_suspect_now_and_keeps_its_state_in_the_api(db, client):
    scene = Scene()
    for position in range(16):
        for host in ("bad", "b", "c", "d"):
            scene.run(position, *([HANG] if host == "bad" and position % 2 else []), host=host, report=())
    scene.triage()
    assert headline_of(client.get(f"{PAGES}/hosts")) == "✕ 1 of 4 hosts is suspect: bad."
    assert "Hidden by the filters: 1 suspect host" in text_of(client.get(f"{PAGES}/hosts", {"gpu": "mi300"}))
    Incident.objects.update(resolved_at=timezone.now())
    expected = "✓ None of 4 hosts fails more than expected now. 1 host recovered."
    assert headline_of(client.get(f"{PAGES}/hosts")) == expected
    assert headline_of(client.get(f"{PAGES}/host", {"name": "bad"})).startswith("✓recovered")
    host = client.get(f"/api/v1{PAGES}/hosts").json()["items"][0]
    assert (host["name"], host["state"], host["present_state"]) == ("bad", "suspect", "recovered")


def test_pools_counts_the_queued_jobs_that_its_filter_hides(world, sync, client):
    add_job(world, add_run(world, 1))
    run = world.add_run(world.add_commit(ago(hours=1)), status="queued")
    add_shard(world, run, pool=MI300, status="queued")
    sync()
    response = client.get(f"{PAGES}/pools", {"gpu": "mi200"})
    assert headline_of(response).startswith("No job is queued now in these pools.")
    assert "Hidden by the filters: 1 queued job" in text_of(response)
    assert headline_of(client.get(f"{PAGES}/pools")).startswith("1 job is queued now")
