"""Jobs in which hundreds of tests fail."""

import re
from datetime import timedelta
from random import Random

import pytest

from hud.bot.models import BotSettings
from hud.bot.queries.pull_report import pull_report
from hud.bot.services.comment_text import comment_text
from hud.ci.models import Failure, PullRequest
from hud.triage.analysis.facts import FailureFacts, JobFacts, TimeSpan
from hud.triage.analysis.hosts import review_fleet
from hud.triage.analysis.verdicts import judge_failure
from hud.triage.models import FailureVerdict, Incident, MachineFinding
from hud.triage.queries import duplicates
from hud.triage.queries.job_facts import JobFactsCache
from hud.triage.services import failure_verdicts, judging, unchanged
from hud.triage.services.changes import request_reanalysis
from hud.triage.services.overrules import overrule_verdict
from tests.support.conclusions import conclusions
from tests.support.scenes import FILE, NAMES, START, B, Error

INHERITED = [Error(f"{FILE}::TestMany::test_{number:03}") for number in range(600)]
REPORT = (*(error.test.removeprefix(f"{FILE}::") for error in INHERITED), *NAMES)


@pytest.mark.slow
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
@pytest.mark.slow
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


def mass(start, *cause):
    return [Error(error.test, *cause) for error in INHERITED[start : start + 12]]


def test_one_more_job_of_a_long_regression_has_only_its_own_failures_judged(scene, monkeypatch):
    monkeypatch.setattr(unchanged, "MIN_FAILURES", 1)
    scene.run(0, report=REPORT[:12])
    for position in range(1, 5):
        scene.run(position, *mass(0), report=REPORT[:12])
    scene.triage()
    judged = set()

    def judge_failures(jobs, failures):
        judged.update(failure.job.id for failure in failures)
        return judging.judge_failures(jobs, failures)

    monkeypatch.setattr(failure_verdicts, "judge_failures", judge_failures)
    job = scene.run(5, *mass(0), report=REPORT[:12])
    scene.triage()
    incident = Incident.objects.get()
    assert (judged, len(incident.tests), incident.job_count, incident.verdicts.count()) == ({job}, 12, 5, 60)


def test_one_test_is_judged_for_those_of_other_files_unless_a_pull_request_edits_them(scene, monkeypatch):
    errors = [Error(f"test_{file}.py::test_{number}") for file in "abc" for number in range(4)]
    scene.run(0, report=None)
    scene.run(1, *errors, report=None)
    scene.pull(1, 1, *errors, report=None, files=["test/test_b.py"])
    scene.run(2, *errors, report=None)
    judged = set()
    monkeypatch.setattr(judging, "judge_failure", lambda case: judged.add(case.sighting.test) or judge_failure(case))
    job = scene.run(3, *errors, report=None)
    failure_verdicts.update_failure_verdicts(
        JobFactsCache(scene.repository), scene.get(job).failures.values_list("id", flat=True), [job]
    )
    assert judged == {"test_a.py::test_0", "test_b.py::test_0"}


def test_a_stored_verdict_that_differs_from_its_groups_is_not_taken_for_unchanged(scene, monkeypatch):
    monkeypatch.setattr(unchanged, "MIN_FAILURES", 1)
    scene.run(0, report=REPORT[:12])
    jobs = [scene.run(position, *mass(0), report=REPORT[:12]) for position in range(1, 4)]
    scene.triage()
    *equal, overruled = Failure.objects.filter(job=jobs[-1])
    overrule_verdict(overruled, "flaky", "It is known.", "someone")
    ids = [failure.id for failure in (*equal, overruled)]
    found = unchanged.find_unchanged_verdicts(JobFactsCache(scene.repository), ids, TimeSpan(START, START))
    assert found == set(ids[:-1])


@pytest.mark.slow
def test_reading_one_test_for_many_gives_what_reading_each_gives(scene, monkeypatch):
    """With a regression that goes on in one lane, a burst, a bad host, and a test that differs from its group."""
    monkeypatch.setattr(unchanged, "MIN_FAILURES", 1)
    broken, burst, hung = mass(0), mass(12, "OSError"), mass(24, "GPU Hang", "gpu_fault")
    for position in range(33):
        host = "abc"[position % 3]
        errors = broken[position == 6 :] if 3 <= position < 15 else []
        errors += burst if position == 1 else hung if host == "a" else []
        scene.run(position, *errors, report=REPORT[:36], host=host)
        if position in (5, 7):
            scene.run(position, *broken, report=REPORT[:12], lane="other")
            scene.pull(position, position, *broken, report=REPORT[:12])
        if position in (1, 4, 6, 8, 14, 15, 32):
            scene.triage()
    together = conclusions()
    assert len(MachineFinding.objects.get().blamed) == 11 * 12
    titles = [incident.title.partition(":")[0] for incident in Incident.objects.filter(withdrawn=False)]
    assert {"12 tests broke on main", "12 tests failed at once on main", "a is failing jobs"} < set(titles)

    monkeypatch.setattr(duplicates, "MIN_EQUAL_TESTS", 1000)
    request_reanalysis(scene.repository)
    scene.triage()
    assert conclusions() == together


@pytest.mark.parametrize(("runs", "suspects"), [(21, []), (27, ["a"])])
def test_a_failure_that_stands_for_many_counts_as_that_many_comparisons(runs, suspects):
    times = [START + timedelta(minutes=minute) for minute in range(runs)]
    jobs = [
        JobFacts(key, 1, at, str(key), "trunk", "main", host="abc"[key % 3], passed=True, started_at=at)
        for key, at in enumerate(times)
    ]
    first, *others = (error.test for error in mass(0))
    each = [FailureFacts(0, job, test, "hang", recovered=True) for job in jobs[::3] for test in (first, *others)]
    one = [FailureFacts(0, job, first, "hang", recovered=True, equal_tests=others) for job in jobs[::3]]
    for failures in (each, one):
        assert [finding.name for finding in review_fleet(jobs, failures)] == suspects
