"""A real server, Celery worker and Redis, driven by signed webhooks."""

from datetime import UTC, datetime
from itertools import groupby, pairwise

import pytest
import requests

from hud.simulator.github import LocalGitHub
from hud.simulator.github.webhooks import Webhooks
from tests.support.databases import migrated_folder
from tests.support.processes import environment, hud, serving
from tests.support.pull_requests import ADD, NOT_CLOSE, comments_on, headline_on, land, shard
from tests.support.servers import free_port, redis_server, wait_until

pytestmark = [pytest.mark.slow, pytest.mark.real_clock]

SECRET = "for tests"
SET_UP = """
from django.core.management import call_command
from hud.core.models import Repository
from hud.bot.services.settings import save_bot_settings
call_command("sync", "example/torch")
save_bot_settings(Repository.objects.get(), mode="on")
"""


def now():
    return datetime.now(UTC).replace(microsecond=0)


def test_one_comment_follows_a_pull_request_from_push_to_green(world, tmp_path):
    land(world)
    with LocalGitHub(world) as github, redis_server(free_port()) as redis:
        env = environment(migrated_folder(tmp_path), github, REDIS_URL=redis, GITHUB_WEBHOOK_SECRET=SECRET)
        assert hud("shell", "-c", SET_UP, env=env).returncode == 0
        with serving(env=env, log=tmp_path / "serve.log") as server:
            hooks = Webhooks(github)

            def deliver(*webhooks):
                for hook in webhooks:
                    url = f"{server.url}/webhooks/github"
                    assert requests.post(url, hook.body, headers=hook.headers(SECRET), timeout=60).ok

            def expect(headline, state):
                wait_until(lambda: pull.comments and headline_on(pull) == headline, headline)
                assert len(pull.comments) == 1
                assert (world.checks[-1].sha, world.checks[-1].state) == (pull.head.sha, state)
                return comments_on(pull)[0]

            def finish(job):
                job.status = None
                deliver(hooks.job(job), hooks.run(run))

            with github.lock:
                pull = world.add_pull(now(), files=["torch/ops.py"])
                run = world.add_run(pull.head, workflow="rocm", pull=pull)
                job = shard(world, run, fails={ADD: NOT_CLOSE}, seconds=0, status="in_progress")
            # The job comes first, so that the first comment can name its lane.
            deliver(hooks.job(job), hooks.run(run), hooks.pull(pull, "opened"))
            text = expect("⏳ Results are pending", "pending")
            assert "**Pending:** `rocm / linux-rocm / test (default)`" in text
            assert pull.head.sha[:7] in text

            finish(job)
            text = expect("❌ 1 failure needs your attention", "failure")
            assert f"**New:** `{ADD}`\n\n```text\n{NOT_CLOSE}\n```" in text
            assert f"{server.url}/{world.name}/job/{job.id}/log?line=" in text

            with github.lock:
                (again,) = world.rerun(run, [job], now())
                again.status = "in_progress"
            deliver(hooks.run(run), hooks.job(again))
            assert ADD not in expect("⏳ Results are pending", "pending")

            finish(again)
            assert "1 of 1 job passed" in expect("✅ No failures", "success")
            # A worker that runs between two webhooks writes the same state again, with another title.
            states = [state for state, _ in groupby(check.state for check in world.checks)]
            assert states == ["pending", "failure", "pending", "success"]
            assert all(before.title != after.title for before, after in pairwise(world.checks))
            assert sum(request.route == "add_comment" for request in github.requests) == 1
