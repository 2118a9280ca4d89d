"""A real worker on Redis takes a regression from its incident to its end, also when killed. `make faults` runs it."""

import pytest
import requests

from hud.simulator.github.webhooks import Webhooks
from tests.faults.installation import SECRET, Installation
from tests.support.clock import ago
from tests.support.regressions import BrokenTrunk

SET_UP = """
from django.core.management import call_command
from hud.bisection.services.automation import save_settings
from hud.core.models import Repository
call_command("sync", "example/torch")
save_settings(Repository.objects.get(), mode="on_request")
call_command("token", "example/torch", scope="triage")
"""
WRITES = ("create_ref", "dispatch", "delete_ref", "add_comment")


@pytest.mark.parametrize("kills", [(), WRITES], ids=["undisturbed", "killed"])
def test_a_regression_is_bisected_told_and_resolved(tmp_path, kills):
    with Installation(tmp_path) as hud:
        hud.prepare(ago())
        world = hud.world
        trunk = BrokenTrunk(world, suspects=6, culprit=4)
        trunk.run(world.add_run(world.add_commit(ago(hours=9)), workflow="rocm"), broken=True)
        token = hud.shell(SET_UP).split()[-1]
        hud.running = hud
        hud.serve()
        killed = []
        for route in kills:
            hud.kill_workers_once_at(route, killed)

        [incident] = hud.server.api(world.name, "incidents?kind=regression")["items"]
        route = f"incidents/{incident['id']}/bisection"
        url = f"{hud.server.url}/api/v1/repos/{world.name}/{route}/start"
        assert requests.post(url, headers={"Authorization": f"Bearer {token}"}, timeout=60).ok
        hud.wait(lambda: hud.sql("SELECT 1 FROM hud_bisection WHERE ended_at IS NOT NULL"), "the bisection to end")
        hud.wait(lambda: not hud.unfinished(), "the comment")

        found = hud.server.api(world.name, route)
        assert (found["cause"], found["culprit_sha"]) == ("code", trunk.commits[4].sha)
        assert sorted(killed) == sorted(kills)
        assert len({run.branch for run in trunk.runs}) == len(trunk.runs) == len(found["steps"])
        assert [len(pull.comments) for pull in trunk.pulls[1:]] == [0, 0, 0, 1, 0, 0]
        assert not [name for name in world.branches if name.startswith("gpu-hud/")]

        message = f'Revert "Change 4"\n\nThis reverts commit {trunk.commits[4].sha}.'
        revert = world.add_commit(ago(hours=3), message=message)
        job = trunk.run(world.add_run(revert, workflow="rocm"), broken=False)
        webhook = Webhooks(hud.github).run(job.run)
        hud.deliver(webhook, webhook.headers(SECRET))
        resolved = hud.wait(lambda: hud.server.api(world.name, "incidents?state=resolved")["items"], "the resolution")
        assert resolved[0]["resolution"].startswith(f"Reverted in {revert.sha[:7]}")
        assert resolved[0]["suspect_commits"] == [trunk.commits[4].sha]
