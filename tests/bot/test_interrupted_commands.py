"""Every write of a command loses its response, or is followed by the worker's death, and nothing is done twice."""

from contextlib import suppress
from datetime import timedelta

import pytest
from django.db.models import Q

from hud.bot.analysis import Arguments
from hud.bot.models import BotCommand
from hud.bot.services.commands import request_command
from hud.core.models import Work
from hud.core.models.work import WorkKind
from hud.core.services import queue
from hud.github.models import Budget
from hud.site import worker
from ingest.sources.errors import TemporaryError
from ingest.sources.github_transport import GitHubTransport
from tests.bot.git_helpers import ALL_COMMANDS, Clone, commit_on, open_pull, run_ci, source, start_trunk
from tests.support.histories import requests_to
from tests.support.pull_requests import replies_on


class Killed(BaseException):
    """Like a signal, it passes every handler of errors."""


@pytest.fixture
def world(git_world):
    return git_world


@pytest.mark.parametrize("fault", [Killed(), TemporaryError("the connection broke")], ids=["killed", "answer lost"])
@pytest.mark.slow
def test_each_command_takes_effect_once_and_replies_once(world, github, switch_on, poll, clock, monkeypatch, fault):
    start_trunk(world)
    commit_on(world, "release/2.5", {"ops.py": source(line5="an older way")}, hours=8)
    commit_on(world, "release/2.6", {"nn.py": source(line18="only here")}, hours=8)
    pull = open_pull(world)
    commit_on(world, "main", {"docs.md": "Later\n"}, hours=0.5)
    repository = switch_on(commands=ALL_COMMANDS)
    send = GitHubTransport._send
    struck = []

    def strike_each_write_once(self, url, headers, stream=False, method="GET", body=None):
        response = send(self, url, headers, stream, method, body)
        if method != "GET" and b"MergeStatus" not in body and (method, url, body) not in struck:
            struck.append((method, url, body))
            raise fault
        return response

    def obey(word, **arguments):
        request_command(repository, word, pull.number, Arguments(**arguments), "a script", "hud token")
        with monkeypatch.context() as patch:
            patch.setattr(GitHubTransport, "_send", strike_each_write_once)
            for _ in range(40):
                # Far more faults than a work item is allowed tries.
                Work.objects.update(tries=0)
                Budget.objects.update(write_locked_until=None)
                with suppress(Killed):
                    worker.run_next_work(Q(kind=WorkKind.COMMAND))
                if not BotCommand.objects.filter(answered=False).exists():
                    break
                clock.shift(queue.LEASE + timedelta(seconds=11))
        return replies_on(pull)[-1]

    assert obey("rebase").startswith("Rebased onto `main`")
    run_ci(world, pull)
    poll()
    assert obey("merge").startswith("Merged")
    assert obey("cherry-pick", onto=["release/2.5", "release/2.6"]).count("Created branch") == 2
    assert obey("revert").startswith("Opened #4")

    assert len(struck) > 20
    assert (len(pull.heads), len(world.pulls), len(replies_on(pull))) == (2, 4, 4)
    assert [request.status for request in requests_to(github, "merge_pull", "open_pull")] == [200, 201, 201, 201]
    git = Clone(world)
    assert git("log", "--format=%s", "origin/main").splitlines().count("Fix add (#1)") == 1
    assert git.history(world.pulls[3].head.sha) == git.do("origin/release/2.6", "cherry-pick", "-x", "origin/main")
    assert "temporary" not in git("branch", "--remotes")
