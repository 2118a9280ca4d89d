import os
import signal
import socket
from contextlib import ExitStack

import pytest
import redis

from hud.simulator.formats import job_log
from tests.support.databases import migrated_folder
from tests.support.histories import add_report, add_shard, trunk_run
from tests.support.processes import environment, hud, serving
from tests.support.servers import free_port, postgres_server, redis_server, wait_until


@pytest.fixture(params=["embedded", "PostgreSQL and Redis"])
def backends(request):
    with ExitStack() as stack:
        if request.param == "embedded":
            yield {}
        else:
            database = stack.enter_context(postgres_server(free_port()))
            yield {"DATABASE_URL": database, "REDIS_URL": stack.enter_context(redis_server(free_port()))}


def child(server, word):
    ids = [pid for pid, parent, command in server.processes() if parent == server.process.pid and word in command]
    return ids[0] if ids else None


@pytest.mark.slow
@pytest.mark.real_clock
def test_serve_syncs_through_a_real_worker_restarts_it_and_stops_on_ctrl_c(world, github, backends, tmp_path):
    for hours in range(12, 2, -1):
        job = add_shard(world, trunk_run(world, hours), conclusion="failure", log=job_log("KeyError: 'x'", exit_code=1))
        add_report(world, job, "test_nn.py::TestNN::test_a")

    def complete_jobs():
        return sum(bool(job["tests"] and job["failures"]) for job in server.api(world.name, "jobs")["items"])

    # No process may import from the working directory.
    for stray in ("click", "hud", "jinja2", "requests", "smtplib", "yaml"):
        (tmp_path / f"{stray}.py").write_text("print('A stray module ran.', file=__import__('sys').stderr)")
    env = environment(tmp_path / "data", github, **backends)
    with serving(world.name, env=env, log=tmp_path / "log", cwd=tmp_path) as server:
        first = {word: child(server, word) for word in (" worker ", "gunicorn")}
        for pid in first.values():
            os.kill(pid, signal.SIGKILL)
        wait_until(lambda: all(child(server, word) not in (None, pid) for word, pid in first.items()), "restarts")
        # A worker that is killed while it forks leaves a child that complains.
        restarted = len(server.output)
        wait_until(lambda: complete_jobs() == 10, "the jobs")
        assert "Sign in as the administrator, once: " + server.url in server.output
        assert (tmp_path / "data" / "hud.sqlite3").exists() == (not backends)
        if backends:
            assert redis.from_url(backends["REDIS_URL"]).info("commandstats")["cmdstat_lpush"]["calls"] > 0

        os.killpg(server.process.pid, signal.SIGINT)
        assert server.process.wait(60) == 0
        wait_until(lambda: not server.processes(), "every process to end")
        assert "Traceback" not in server.output[restarted:]
        assert "stray" not in server.output


def test_a_port_in_use_gets_one_line(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        result = hud("serve", "--port", port, env=environment(migrated_folder(tmp_path)))
    assert (result.returncode, result.stderr) == (
        1,
        f"hud: port {port} is in use. Choose another with --port, or PORT= for make.\n",
    )


@pytest.mark.slow
@pytest.mark.real_clock
def test_a_new_repository_needs_github_but_a_stored_one_is_served_without(world, github, tmp_path):
    add_shard(world, trunk_run(world))
    env = environment(migrated_folder(tmp_path), github)
    refused = hud("serve", world.name, "--port", 0, env=env | {"GITHUB_TOKEN": "wrong"})
    assert (refused.returncode, "refused the token" in refused.stderr) == (1, True)
    hud("sync", world.name, env=env)
    with serving(world.name, "--no-worker", env=env | {"GITHUB_TOKEN": "wrong"}, log=tmp_path / "log") as server:
        assert server.api(world.name, "jobs")["count"] == 1
        assert child(server, "celery") is None
        assert hud("signin", "admin", env=env).stdout.startswith(f"{server.url}/accounts/sign-in/")
