"""The routes that have the bot write to GitHub."""

import pytest
from django.contrib.auth.models import User

from hud.ci.models import Job
from tests.support.api import api_client
from tests.support.pull_requests import CONV, comments_on, flake, lost_runner, propose, writes_to
from tests.support.work import drain


@pytest.mark.slow
def test_a_token_has_the_bot_comment_rerun_and_keep_an_issue(world, github, sync):
    flake(world)
    pull, run = propose(world)
    job = lost_runner(world, run)
    repository = sync()
    User.objects.create(username="lee", is_staff=True)
    assert api_client(repository, "lee")("POST", f"pulls/{pull.number}/comment").status_code == 403
    api = api_client(repository)

    assert api("POST", f"jobs/{job.id}/rerun").status_code == 202
    [waiting] = api("GET", "bot/waiting").json()["items"]
    cancel = f"bot/waiting?kind={waiting['kind']}&id={waiting['id']}"
    assert [api("DELETE", cancel).status_code for _ in range(2)] == [204, 409]
    assert api("POST", f"jobs/{Job.objects.filter(failed=False).first().id}/rerun").status_code == 422
    drain()
    assert writes_to(github) == []

    assert api("POST", f"pulls/{pull.number}/rerun").json() == {"jobs": [job.id]}
    api("POST", f"pulls/{pull.number}/comment")
    api("POST", "tests/issue", {"test": CONV})
    drain()
    api("DELETE", f"tests/issue?test={CONV}")
    assert api("POST", "sync").status_code == 202
    drain()
    done = [item for item in api("GET", "bot/actions").json()["items"] if item["state"] == "done"]
    assert {(item["kind"], item["actor"]) for item in done} == {
        (kind, "token “script”") for kind in ("rerun", "open_issue", "close_issue")
    }
    assert len(comments_on(pull)) == 1
