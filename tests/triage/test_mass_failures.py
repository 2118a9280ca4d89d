"""Jobs in which hundreds of tests fail."""

import re
from random import Random

import pytest

from hud.bot.models import BotSettings
from hud.bot.queries.pull_report import pull_report
from hud.bot.services.comment_text import comment_text
from hud.ci.models import PullRequest
from hud.triage.analysis.verdicts import judge_failure
from hud.triage.models import FailureVerdict
from hud.triage.services import judging
from hud.triage.services.changes import request_reanalysis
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


@pytest.mark.parametrize("seed", range(3))
def test_tests_with_one_history_get_the_verdicts_that_each_would_get_alone(scene, monkeypatch, seed):
    random = Random(seed)
    errors = [("AssertionError: boom", "test"), ("TimeoutError", "test"), ("GPU Hang", "gpu_fault")]
    groups = [
        [Error(error.test, *cause) for error in INHERITED[start : start + 12]]
        for start, cause in zip((0, 12, 24), errors, strict=True)
    ]
    broken = [range(2, 6), range(random.randrange(8), 8), ()]

    def failures(position):
        spells = zip(groups, broken, strict=True)
        chosen = (group for group, spell in spells if position in spell or random.random() < 0.25)
        return [error for group in chosen for error in group[random.choice((0, 0, 1)) :]]

    for position in range(8):
        scene.run(position, *failures(position), report=REPORT[:36])
        files = random.choice([(), (f"test/{FILE}",)])
        scene.pull(position + 1, position, *failures(position), report=REPORT[:36], files=files)

    def judge_all():
        cases = []
        monkeypatch.setattr(judging, "judge_failure", lambda case: cases.append(case) or judge_failure(case))
        request_reanalysis(scene.repository)
        scene.triage()
        return list(FailureVerdict.objects.order_by("pk").values()), len(cases)

    together, fewer = judge_all()
    monkeypatch.setattr(judging, "MIN_TESTS_TOGETHER", 1000)
    alone, more = judge_all()
    assert together == alone
    assert fewer < more
