"""Jobs in which hundreds of tests fail."""

import re

from hud.bot.models import BotSettings
from hud.bot.queries.pull_report import pull_report
from hud.bot.services.comment_text import comment_text
from hud.ci.models import PullRequest
from hud.triage.models import FailureVerdict
from tests.support.scenes import FILE, NAMES, B, Error

INHERITED = [Error(f"{FILE}::TestMany::test_{number:03}") for number in range(600)]
REPORT = (*(error.test.removeprefix(f"{FILE}::") for error in INHERITED), *NAMES)


def test_a_new_failure_comes_first_among_600_inherited_ones(scene, client):
    scene.run(0, report=REPORT)
    scene.run(1, *INHERITED, report=REPORT)
    job = scene.pull(1, 1, *INHERITED, Error(B, "Its own error"), report=REPORT)
    PullRequest.objects.update(head_sha="head1")
    assert scene.verdict(job) == "new"
    assert FailureVerdict.objects.filter(failure__job=job, verdict="broken_trunk").count() == 600

    settings = BotSettings(repository=scene.repository)
    comment = comment_text(pull_report(scene.repository, PullRequest.objects.get(), settings), settings)
    assert "1 failure needs your attention; 600 are unrelated" in comment
    pages = [client.get(f"/{scene.name}/{path}").text for path in ("pull/1", f"job/{job}")]
    for text in (comment, *pages):
        assert re.search(r"test_b\b|test_\d{3}", text)[0] == "test_b"
    failures = client.get(f"/api/v1/repos/{scene.name}/jobs/{job}").json()["failures"]
    assert (len(failures), failures[0]["test"]) == (601, B)
