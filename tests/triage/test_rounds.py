"""Verdicts and incidents follow the evidence as it arrives."""

from dataclasses import replace
from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from hud.ci.models import Commit, JobLog
from hud.core.models import Work
from hud.site import worker
from hud.triage.analysis.thresholds import THRESHOLDS
from hud.triage.models import Change, Excuse, FailureVerdict, Incident, JobVerdict
from hud.triage.services import evidence, incident_groups, judging
from hud.triage.services.changes import PRIORITIZE_KEY, request_reanalysis, trunk_changed
from tests.support.scenes import FLAKE, NAMES, NO_IMAGE, RETRIED, A, B, C, Error, Scene, sha
from tests.support.work import drain


def watch_judged_tests(monkeypatch):
    judged = set()
    judge = judging.judge_failure
    monkeypatch.setattr(judging, "judge_failure", lambda case: judged.add(case.sighting.test) or judge(case))
    return judged


def test_a_verdict_is_revised_when_trunk_catches_up(scene):
    scene.trunk("..")
    job = scene.pull(1, 4, Error())
    assert scene.verdict(job) == "new"
    scene.trunk("F-F", start=3)
    assert scene.verdict(job) == "broken_trunk"
    scene.land(7, {7: f"Revert it\n\nThis reverts commit {sha(2)}."})
    scene.run(8)
    assert scene.judged(job)[1].endswith("fixed on main in 0000007, so rebase.")


def test_a_job_takes_its_most_serious_failure(scene):
    scene.trunk(".F..F..", FLAKE)
    job = scene.pull(1, 6, FLAKE, Error(B))
    assert scene.judged(job) == (
        "new",
        "This test passed on main on MI200 at 0000006, the merge base (one of 2 failures).",
    )
    assert [failure.judgement.verdict for failure in scene.get(job).failures.all()] == ["flaky", "new"]


def test_an_old_excuse_does_not_cover_a_failure_that_arrives_later(scene):
    scene.trunk(".F..F..", FLAKE)
    job = scene.pull(1, 6, FLAKE)
    assert scene.verdict(job) == "flaky"
    scene.explain(job, FLAKE, Error(B))
    assert not JobVerdict.objects.filter(job_id=job).exists()


def test_an_excused_failure_that_stopped_the_shard_says_how_many_tests_did_not_run(scene):
    scene.trunk(".F..F..", FLAKE)
    job = scene.pull(1, 6, FLAKE, report=NAMES[:1], stopped_early=True)
    assert scene.judged(job)[1].endswith("; the shard stopped early, so about 2 tests did not run.")
    assert scene.get(job).judgement.tests_not_run == 2


def test_the_commit_that_a_test_merge_was_made_on_is_the_base(scene):
    scene.trunk("...FF")
    assert scene.verdict(scene.pull(1, 1, Error(), at=5, merged_onto=sha(4))) == "broken_trunk"


def test_a_merge_base_older_than_the_window_is_still_compared(db):
    scene = Scene(hours_apart=24)
    scene.trunk(".FF.")
    assert scene.verdict(scene.pull(1, 2, Error(), at=30)) == "broken_trunk"
    assert scene.verdict(scene.pull(2, 2, Error(), at=60)) == "unknown"


@pytest.mark.slow
def test_a_regression_that_outlasts_the_window_keeps_its_suspects(db):
    scene = Scene(hours_apart=72)
    scene.trunk("..FFFFFFFFFFFF")
    [incident] = scene.incidents()
    assert (incident.suspect_commits, incident.job_count, scene.states()) == ([sha(2)], 12, {(A, "mi200"): "broken"})
    scene.run(14)
    assert ([item.state for item in scene.incidents()], scene.states()) == (["resolved"], {(A, "mi200"): "healthy"})


def test_a_hang_that_roams_over_trunks_tests_is_not_pinned_on_a_change(scene):
    hangs = [Error(test, "GPU Hang", "gpu_fault") for test in (B, C, "other.py::test_d", A)]
    scene.trunk("....")
    job = scene.pull(1, 3, hangs.pop())
    assert scene.verdict(job) == "new"
    for position, hang in enumerate(hangs, 4):
        scene.run(position, hang)
    assert scene.verdict(job) == "unknown"
    scene.run(7, Error("other.py::test_e", "GPU Hang", "gpu_fault"))
    assert [item.title for item in scene.incidents()] == ["Same error in different tests: GPU Hang"]


def test_a_common_error_in_other_tests_excuses_nothing(scene):
    scene.trunk(".F..F..", Error(B))
    scene.trunk(".FFFFFF", Error(C), lane="slow")
    assert scene.verdict(scene.pull(1, 6, Error(A))) == "new"


def test_disabled_test_reruns_make_no_test_flaky(scene):
    scene.trunk("....")
    scene.trunk("F.F.F", FLAKE, mode="rerun_disabled_tests", failed=False)
    assert (scene.states(), scene.incidents()) == ({}, [])


def test_an_incident_keeps_its_id_as_it_grows_backwards_and_through_a_rebuild(scene):
    scene.trunk("FF", start=6)
    [first] = scene.incidents()
    jobs = scene.trunk(".-F-F")[1:]
    for job in jobs:
        scene.explain(job, Error())
    request_reanalysis(scene.repository)
    [later] = scene.incidents()
    assert (later.id, first.suspect_commits, later.suspect_commits) == (first.id, [], [sha(1), sha(2)])


def test_an_incident_keeps_its_id_when_new_log_rules_change_its_signature(scene):
    jobs = scene.trunk(".FF")[1:]
    [before] = scene.incidents()
    for job in jobs:
        scene.explain(job, Error(signature="Better words"))
    assert [(item.id, item.signature) for item in scene.incidents()] == [(before.id, "Better words")]


def test_a_supposed_regression_that_turns_out_a_flake_is_withdrawn(scene):
    scene.trunk("..F")
    [regression] = scene.incidents()
    scene.trunk("..F.", start=3)
    [flake] = scene.incidents()
    regression.refresh_from_db()
    assert (flake.kind, regression.withdrawn, regression.superseded_by) == ("flaky", True, flake)


def test_an_outage_is_one_incident_that_passing_jobs_resolve(scene):
    scene.trunk("..FFF", NO_IMAGE)
    scene.pull(7, 2, NO_IMAGE)
    [incident] = scene.incidents()
    assert (incident.kind, incident.state, incident.pulls, incident.gpu_hours) == ("infra", "open", [7], 8)
    scene.trunk("...", start=5)
    assert [(item.id, item.resolution) for item in scene.incidents()] == [(incident.id, "3 jobs have passed since.")]


def test_a_lull_splits_an_outage_only_if_something_passed_in_it(scene):
    scene.trunk("FFF-----FFF", NO_IMAGE)
    assert [item.job_count for item in scene.incidents()] == [6]
    scene.run(5)
    assert [item.job_count for item in scene.incidents()] == [3, 3]


def test_the_files_of_suspects_are_asked_for_and_reorder_them(scene):
    scene.trunk(".-FF")
    Commit.objects.update(files=None)
    assert scene.incidents()[0].suspect_commits == [sha(1), sha(2)]
    assert set(Work.objects.filter(kind="commit_files").values_list("key", flat=True)) == {sha(1), sha(2)}
    Commit.objects.filter(sha=sha(2)).update(files=["test/test_nn.py"])
    trunk_changed(scene.repository, "main")
    assert scene.incidents()[0].suspect_commits == [sha(2), sha(1)]


def test_the_track_record_keeps_an_excuse_given_at_the_time_but_not_one_from_a_backfill(db):
    for scene in (Scene(name="a/live", start=timezone.now() - timedelta(hours=9)), Scene(name="a/backfill")):
        scene.ids = iter(range(scene.repository.id * 100, 10**9))
        flakes = scene.trunk(".F..F..", FLAKE)
        job = scene.pull(1, 6, FLAKE)
        assert scene.verdict(job) == "flaky"
        for flake in (flakes[1], flakes[4]):
            scene.explain(flake, Error(signature="Something else"))
        assert scene.verdict(job) == "new"
    assert list(Excuse.objects.values_list("repository__slug", "verdict")) == [("a/live", "flaky")]


def test_a_new_job_leaves_the_verdicts_of_other_tests_unread(scene, monkeypatch):
    scene.trunk(".F..F..", FLAKE)
    scene.trunk(".F..F..", Error(B), lane="slow")
    scene.triage()
    judged = watch_judged_tests(monkeypatch)
    assert (scene.verdict(scene.pull(1, 6, FLAKE)), judged) == ("flaky", {A})


@pytest.mark.parametrize(("shard", "shards", "expected"), [(3, 3, {A}), (1, 3, {B}), (2, 3, set()), (2, 2, {A})])
def test_a_pass_without_a_report_revises_only_what_failed_in_its_shard(scene, monkeypatch, shard, shards, expected):
    """A shard that a commit no longer has passes with any other."""
    monkeypatch.setattr(evidence, "THRESHOLDS", replace(THRESHOLDS, sparse_commits=0))
    scene.trunk(".F", Error(A), report=None, shard=3, num_shards=3)
    scene.trunk(".F", Error(B), report=None, shard=1, num_shards=3)
    scene.triage()
    judged = watch_judged_tests(monkeypatch)
    scene.run(2, report=None, shard=shard, num_shards=shards)
    scene.triage()
    assert judged == expected


def test_a_pull_requests_pass_leaves_other_tests_with_its_earlier_error_unread(scene, monkeypatch):
    scene.trunk("..")
    for number, test in enumerate((A, B), 1):
        scene.pull(number, 1, Error(test, "GPU Hang", "gpu_fault"))
    scene.triage()
    judged = watch_judged_tests(monkeypatch)
    scene.pull(1, 1, head="fixed")
    scene.triage()
    assert judged == {A}


def test_a_pass_does_not_regroup_an_error_that_roams(scene, monkeypatch):
    scene.trunk(".")
    for position, test in enumerate((A, B, C, "other.py::test_d", "other.py::test_e"), 1):
        scene.run(position, Error(test, "GPU Hang", "gpu_fault", recovered=True))
    assert [item.problem.partition(":")[0] for item in scene.incidents()] == ["roaming"]
    regrouped = []
    monkeypatch.setattr(incident_groups, "regroup_problems", lambda _, times, __: regrouped.extend(times))
    scene.pull(1, 5)
    scene.triage()
    assert regrouped == []


def test_the_lulls_of_an_outage_read_each_days_jobs_once(scene):
    scene.trunk("FFF.-----FFF.---FFF.", NO_IMAGE)
    with CaptureQueriesContext(connection) as queries:
        assert [item.job_count for item in scene.incidents()] == [3, 3, 3]
    reads = [query for query in queries if query["sql"].startswith('SELECT "hud_job"."started_at"')]
    assert 1 <= len(reads) <= 4


def test_a_commit_in_any_lane_can_end_a_sparse_trunk(scene, monkeypatch):
    monkeypatch.setattr(evidence, "THRESHOLDS", replace(THRESHOLDS, sparse_commits=4))
    scene.trunk(".F.")
    scene.triage()
    before = FailureVerdict.objects.get()
    scene.run(3, lane="lint", report=None)
    scene.triage()
    after = FailureVerdict.objects.get()
    assert [(verdict.reads_until - verdict.reads_from).days for verdict in (before, after)] == [91, 22]


def test_a_round_that_is_cut_off_loses_nothing(scene, monkeypatch):
    scene.trunk(".FF")
    with monkeypatch.context() as patch:
        patch.setattr("hud.triage.services.incident_groups.regroup_problems", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            scene.triage()
    assert (FailureVerdict.objects.count(), Incident.objects.count()) == (2, 0)
    assert len(scene.incidents()) == 1


def test_many_changes_are_one_work_item_that_goes_last_until_its_timer_prioritizes_it(scene):
    scene.trunk(".FF")
    assert dict(Work.objects.values_list("key", "priority")) == {"changes": 200, "hurry": 10}
    Work.objects.filter(key=PRIORITIZE_KEY).update(due_at=timezone.now())
    worker.run_next_work()
    scene.run(3)
    assert Work.objects.get(key="changes").priority == 10
    drain()
    assert (Work.objects.count(), Change.objects.count(), JobVerdict.objects.count()) == (0, 0, 2)


def test_a_report_alone_does_not_excuse_a_job_whose_log_may_hold_a_crash(scene):
    scene.trunk(".FFF")
    job = scene.pull(1, 3, Error())
    assert scene.verdict(job) == "broken_trunk"
    JobLog.objects.filter(job_id=job).update(found=False)
    request_reanalysis(scene.repository)
    drain()
    assert scene.verdict(job) == "unknown"


def test_a_disabled_test_that_flakes_when_repeated_opens_no_incident(scene):
    scene.trunk("FFFF", RETRIED, mode="rerun_disabled_tests", failed=False)
    assert scene.incidents() == []


def test_every_failure_of_a_job_is_judged(scene):
    errors = [Error(f"test_many.py::TestMany::test_{number}", recovered=True) for number in range(501)]
    scene.run(0, *errors)
    scene.triage()
    verdicts = FailureVerdict.objects.order_by("failure__position").values_list("verdict", flat=True)
    assert list(verdicts) == ["flaky"] * 501
