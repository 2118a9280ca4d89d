"""Real workers are killed once a merge, a new pull request or a reply has taken effect. `make faults` runs it."""

from django.utils import timezone

from hud.simulator.github.webhooks import Webhooks
from tests.faults.installation import SECRET, Installation
from tests.support.pull_requests import replies_on, say

SWITCH_ON = """
from hud.bot.services.settings import save_bot_settings
from hud.core.models import Repository
save_bot_settings(Repository.objects.get(), commands=["merge", "cherry-pick"])
"""


def test_a_killed_worker_merges_once_and_opens_one_backport(tmp_path):
    with Installation(tmp_path) as hud:
        hud.start(timezone.now())
        hud.shell(SWITCH_ON)
        world, github = hud.world, hud.github
        hooks = Webhooks(github)
        world.add_commit(timezone.now(), branch="release/2.6")
        pull = world.add_pull(timezone.now(), files=["ops.py"])
        job = world.add_job(world.add_run(pull.head, pull=pull), seconds=0)
        for hook in (hooks.pull(pull, "opened"), hooks.run(job.run), hooks.job(job)):
            hud.deliver(hook, hook.headers(SECRET))
        hud.wait(lambda: world.checks and world.checks[-1].state == "success", "the check to pass")

        def kill_at(route):
            def kill():
                del github.traps[route]
                hud.kill(hud.processes("worker")[1])

            github.traps[route] = kill

        for route in ("merge_pull", "open_pull", "add_comment"):
            kill_at(route)
        for command in ("cherry-pick --onto release/2.6", f"merge {pull.head.sha}"):
            comment = say(world, pull, f"@gpu-hud {command}", "sim-operator")
            item = {"id": comment.id, "body": comment.body, "created_at": comment.created_at}
            hook = hooks.comment(pull, item | {"user": {"login": comment.author}, "issue_url": f"/{pull.number}"})
            hud.deliver(hook, hook.headers(SECRET))
        hud.wait(lambda: len(hud.sql("SELECT 1 FROM hud_botcommand WHERE answered")) == 2, "both commands to end")

        assert not github.traps
        assert sorted(reply.split()[0] for reply in replies_on(pull)) == ["Created", "Merged"]
        writes = [
            (entry.route, entry.status) for entry in github.requests if entry.route in ("merge_pull", "open_pull")
        ]
        assert writes == [("merge_pull", 200), ("open_pull", 201)]
