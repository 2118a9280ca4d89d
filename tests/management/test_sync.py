import socket

import pytest
from django.core.management import CommandError, call_command

from hud.simulator.formats import job_log
from hud.simulator.github import LocalGitHub
from hud.simulator.world import World
from tests.support.databases import migrated_folder
from tests.support.histories import add_shard, requests_to, trunk_run
from tests.support.processes import environment, hud


@pytest.fixture
def env(tmp_path, github):
    return environment(migrated_folder(tmp_path / "data"), github)


@pytest.fixture
def refusal(db, github, monkeypatch):
    """Call it to run `hud sync` in this process. It returns the error, which `HudCommand` prints as one line."""
    # This hides `gh`, and with it the developer's own token.
    monkeypatch.setenv("PATH", "")

    def refusal(name):
        with pytest.raises(CommandError) as raised:
            call_command("sync", name)
        assert raised.value.returncode == 1
        return str(raised.value)

    return refusal


def only_line(result, status=1):
    assert (result.returncode, result.stderr.count("\n")) == (status, 1), result.stderr
    return result.stderr


@pytest.mark.slow
@pytest.mark.real_clock
def test_sync_estimates_its_cost_and_reports_what_it_stored(world, github, env):
    add_shard(world, trunk_run(world), conclusion="failure", log=job_log("KeyError: 'x'", exit_code=1))
    result = hud("sync", "https://github.com/Example/Torch.git", env=env)
    assert result.returncode == 0, result.stderr
    assert "example/torch: about " in result.stderr
    assert "of which 1 failed" in result.stdout
    assert f"{5000 - github.budget.used:,} of 5,000 requests left" in result.stdout
    assert "1 job" in hud("reanalyze", "example/torch", env=env).stdout
    assert len(requests_to(github, "log")) == 1


@pytest.mark.slow
@pytest.mark.real_clock
def test_work_that_fails_makes_sync_fail_with_its_cause(world, github, env):
    add_shard(world, trunk_run(world))
    github.fail("jobs", "forbidden")
    result = hud("sync", world.name, env=env)
    assert (result.returncode, "'List jobs'" in result.stderr, "403" in result.stderr) == (1, True, True)


@pytest.mark.parametrize(
    ("changed", "said"),
    [
        ({"GITHUB_TOKEN": "wrong"}, "GitHub refused the token"),
        ({"GITHUB_API_URL": "example"}, "GITHUB_API_URL is not a valid address"),
        ({"DATABASE_URL": "postgres://user:secret@host:port/name"}, "DATABASE_URL is not a valid address"),
        ({"HUD_REQUIRE_LOGIN": "maybe"}, "HUD_REQUIRE_LOGIN is 'maybe'. Set it to true or false"),
        ({"HUD_MAX_LOG_BYTES": "big"}, "HUD_MAX_LOG_BYTES is 'big'. Set it to a size"),
        ({"HUD_DATA_DIR": "/dev/null/data"}, "Set HUD_DATA_DIR to another folder"),
    ],
)
def test_a_bad_setting_gets_one_line_with_its_remedy(world, env, changed, said):
    line = only_line(hud("sync", world.name, env=env | changed))
    assert said in line
    assert "secret" not in line


@pytest.mark.parametrize(
    ("token", "said"),
    [("", "no GitHub token was found. Set GITHUB_TOKEN"), ("\u201cquoted\u201d", "invalid character")],
)
def test_a_missing_or_garbled_token_is_named(world, refusal, settings, token, said):
    settings.GITHUB_TOKEN = token
    assert said in refusal(world.name)


def test_an_unknown_or_hidden_repository_is_named(refusal):
    assert "does not show example/nope to this token" in refusal("example/nope")


@pytest.mark.slow
def test_a_server_that_is_down_is_named(world, env, refusal, settings):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{deaf.getsockname()[1]}"
        settings.GITHUB_API_URL = f"http://{address}"
        assert "cannot reach 127.0.0.1" in refusal(world.name)
        result = hud("sync", world.name, env=env | {"DATABASE_URL": f"postgres://hud@{address}/hud"})
        assert "Check DATABASE_URL" in only_line(result)


@pytest.mark.parametrize("arguments", [("sync", "torch"), ("sync", "a/b", "--since", "Tuesday"), ("snyc",)])
def test_wrong_usage_exits_with_two(env, arguments):
    result = hud(*arguments, env=env)
    assert (result.returncode, "Traceback" in result.stderr) == (2, False)


@pytest.mark.slow
@pytest.mark.real_clock
def test_the_token_of_gh_is_used_when_none_is_set(tmp_path, env):
    with LocalGitHub(World(), token="from-gh") as github:
        gh = tmp_path / "gh"
        gh.write_text(f'#!/bin/sh\n[ "$4" = "{github.url.removeprefix("http://")}" ] && echo from-gh\n')
        gh.chmod(0o755)
        settings = {"GITHUB_API_URL": github.url, "GITHUB_TOKEN": "", "PATH": str(tmp_path)}
        assert hud("sync", "example/torch", env=env | settings).returncode == 0
