"""The compose file's own commands on real PostgreSQL and Redis, sharing nothing else but a bucket."""

import json
import shlex
import shutil
import subprocess
from contextlib import ExitStack

import psycopg
import pytest
import requests

from hud.core.models.queues import queue_of
from tests.ops import compose
from tests.support.databases import migrated_folder
from tests.support.histories import add_failed_job
from tests.support.processes import HUD, environment, hud
from tests.support.pull_requests import ADD, NOT_CLOSE, comments_on, land, propose, shard
from tests.support.servers import free_port, postgres_server, redis_server, wait_until

LONG_RUNNING = ("web", "urgent", "bulk", "bulk", "outgoing", "beat")
POLL_NOW_WITH_THE_BOT_ON = """
from hud.core.models import Repository
from hud.bot.services.settings import save_bot_settings
from django.core.management import call_command
call_command("sync", "example/torch")
save_bot_settings(Repository.objects.get(), mode="on")
Repository.objects.update(next_poll_at=None, swept_at={}, log_rules="# a\\0b", workflow_names={"a\\0": "\\\\u0000"})
"""


def test_there_is_no_default_password_and_only_the_pages_are_published():
    with pytest.raises(LookupError, match="Set POSTGRES_PASSWORD"):
        compose.services({})
    services = compose.services({"POSTGRES_PASSWORD": "chosen"})
    assert {name: service["ports"] for name, service in services.items() if "ports" in service} == {
        "web": ["127.0.0.1:8000:8000"],
        "mailpit": ["127.0.0.1:8025:8025"],
    }
    unchecked = {name for name, service in services.items() if "healthcheck" not in service}
    assert unchecked == {"migrate", "mailpit"}


@pytest.mark.skipif(not shutil.which("docker-compose"), reason="docker-compose is not installed")
def test_docker_compose_reads_the_file_as_these_tests_do(tmp_path):
    variables = {"POSTGRES_PASSWORD": "chosen", "REPO": "a/b", "PORT": "81"}
    shutil.copy(compose.FILE, tmp_path)
    command = [shutil.which("docker-compose"), "config", "--format", "json"]
    theirs = json.loads(subprocess.check_output(command, cwd=tmp_path, env=variables))["services"]
    for name in ("migrate", *LONG_RUNNING):
        ours = compose.services(variables)[name]
        assert theirs[name]["command"] == shlex.split(ours["command"])
        filled = {key: (value or "").strip() for key, value in ours["environment"].items()}
        assert {key: value.strip() for key, value in theirs[name]["environment"].items()} == filled


@pytest.mark.slow
@pytest.mark.long
@pytest.mark.real_clock
def test_a_move_from_sqlite_to_separate_machines_and_an_outage_of_redis(world, github, bucket, tmp_path):
    land(world)
    old_job = add_failed_job(world)
    embedded = environment(migrated_folder(tmp_path / "embedded"), github)
    assert hud("shell", "-c", POLL_NOW_WITH_THE_BOT_ON, env=embedded).returncode == 0
    pull, run = propose(world)
    new_job = shard(world, run, fails={ADD: NOT_CLOSE})

    web = free_port()
    database = free_port()
    broker = free_port()
    addresses = {"postgres:5432/hud": f"127.0.0.1:{database}/postgres", "redis:6379": f"127.0.0.1:{broker}"}
    addresses |= {"0.0.0.0": "127.0.0.1", "8000": str(web)}
    dot_env = {"POSTGRES_PASSWORD": "chosen", "HUD_SECRET_KEY": "shared", "HUD_WORKERS": "1", "REPO": world.name}
    dot_env |= {"GITHUB_API_URL": github.url, "GITHUB_TOKEN": github.token, **bucket.variables}
    url = f"http://127.0.0.1:{web}"
    with (
        postgres_server(database) as postgres,
        ExitStack() as redis,
        compose.Project(tmp_path, dot_env, addresses) as project,
    ):
        redis.enter_context(redis_server(broker))
        step = project.start("migrate")
        assert step.process.wait(120) == 0, step.log.read_text()
        with subprocess.Popen([HUD, "backup", "-"], env=embedded, stdout=subprocess.PIPE) as backup:
            subprocess.run([HUD, "restore", "-"], env=step.env, stdin=backup.stdout, check=True, timeout=120)
        with psycopg.connect(postgres) as sql:
            stored = sql.execute("SELECT log_rules, workflow_names FROM hud_repository").fetchall()
        assert stored == [("# a\ufffdb", {"a\ufffd": "\\u0000"})]

        containers = [project.start(name) for name in LONG_RUNNING]
        wait_until(lambda: any(NOT_CLOSE in text for text in comments_on(pull)), "the comment")
        for container in containers:
            wait_until(container.is_healthy, container.name)
        assert (len(pull.comments), len(bucket.keys())) == (1, 2)
        assert not list(tmp_path.glob("*-*/data/files"))
        for job, text in ((old_job, "größe"), (new_job, NOT_CLOSE)):
            assert text in requests.get(f"{url}/{world.name}/job/{job.id}/log", timeout=60).text
        doctor = hud("doctor", env=step.env)
        assert doctor.returncode == 0, doctor.stdout

        redis.close()
        with requests.Session() as browser:
            for path in ("/healthz", "/metrics", f"/repos/{world.name}/", f"/{world.name}/pull/{pull.number}"):
                assert browser.get(url + path, timeout=60).status_code == 200
            token = browser.get(f"{url}/accounts/sign-in", timeout=60).cookies["csrftoken"]
            # Without a password, which would be slow to hash.
            form = {"username": "admin", "csrfmiddlewaretoken": token}
            answers = [browser.post(f"{url}/accounts/sign-in", form, timeout=60).status_code for _ in range(11)]
            assert answers == [200] * 10 + [429]
        redis.enter_context(redis_server(broker))

        for container in containers:
            container.process.terminate()
        assert [container.process.wait(120) for container in containers] == [0] * len(containers)

    done = {(box.name, entry["kind"]) for box in containers for entry in box.entries() if "kind" in entry}
    assert done >= {("urgent", "jobs"), ("bulk", "log"), ("bulk", "triage"), ("outgoing", "comment")}
    assert all(name == queue_of(kind) for name, kind in done)
    assert {"path": "/accounts/sign-in", "status": 429}.items() <= containers[0].entries()[-1].items()
