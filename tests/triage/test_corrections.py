"""History that version 0.1.0 stored takes up today's ids and signatures, and people's decisions follow."""

from datetime import timedelta

import pytest
from django.utils import timezone

from hud.ci.models import Failure, JobLog, Pack, ReportedError, Test
from hud.ci.queries.results import read_pack
from hud.ci.services.results import store_report
from hud.core.models import Work
from hud.sync.services.logs import store_external_log
from hud.sync.services.reanalysis import reexplain, reexplain_history
from hud.triage.models import FileDay, Overrule, Waiver
from hud.triage.queries.incidents import incident_activity, incident_summary
from hud.triage.services.incident_actions import add_note, assign_incident
from hud.triage.services.overrules import overrule_verdict
from hud.triage.services.waivers import add_waiver
from ingest.records.results import FileResults, Outcome, TestError, TestReport
from tests.support.scenes import Error

DOTTED = "org.example.TileTest.splits"
SPLIT = "org.example.TileTest::splits"
SUREFIRE_LOG = f"[ERROR] {DOTTED}  Time elapsed: 1 s  <<< ERROR!\njava.io.IOException: gone\n\tat a.B.c(B.java:3)\n"
SERVER_LOG = 'Traceback (most recent call last):\n  File "a.py", line 1, in f\nTypeError: no warps\nKilled\n'
CTEST_LOG = "1: [  FAILED  ] Scan.Sum\n1: [  FAILED  ] Scan.Max\n1/1 Test #1: scan ....***Failed 0.1 sec\n"


@pytest.fixture
def stored_by_old_rules(scene, tmp_path):
    """Give jobs a stored log, and the failures that the old rules found in it."""

    def store(job_ids, log, *errors):
        (tmp_path / "job.log").write_text(log)
        for job_id in job_ids:
            store_external_log(scene.repository, scene.get(job_id), tmp_path / "job.log")
            stored = JobLog.objects.get(job_id=job_id)
            scene.explain(job_id, *errors)
            stored.save()
        scene.triage()

    return store


def reanalyze(scene, *, triage_after_each_job=False):
    reexplain_history(scene.repository)
    for work in Work.objects.filter(kind="reexplain").order_by("id"):
        reexplain(work)
        if triage_after_each_job:
            scene.triage()
    scene.triage()


def waive(scene, test):
    until = timezone.now() + timedelta(days=3)
    add_waiver(scene.repository, test=test, owner="kim", expires_at=until, reason="Known", actor="kim")


@pytest.mark.parametrize("triage_after_each_job", [False, True])
def test_overrules_waivers_and_notes_follow_a_respelled_test(scene, stored_by_old_rules, triage_after_each_job):
    _, *failed = scene.trunk(".FFF", report=())
    stored_by_old_rules(failed, SUREFIRE_LOG, Error(DOTTED, "gone"))
    [incident] = scene.incidents()
    add_note(incident, "Only on MI200.", "kim")
    assign_incident(incident, "kim", "kim")
    overrule_verdict(Failure.objects.get(job_id=failed[0]), "infra", "The disk was bad", "kim")
    waive(scene, DOTTED)

    reanalyze(scene, triage_after_each_job=triage_after_each_job)

    [incident] = scene.incidents()
    assert (incident.tests, incident.assignee) == ([SPLIT], "kim")
    assert "Only on MI200." in [item.text for item in incident_activity(incident_summary(incident))]
    assert [scene.verdict(job) for job in failed] == ["infra", "broken_trunk", "broken_trunk"]
    assert list(Waiver.objects.values_list("test", flat=True)) == [SPLIT]


@pytest.mark.parametrize(("old", "new"), [("no warps", "no waves"), ("no waves", "no warps")])
def test_notes_follow_a_corrected_signature_in_either_order(scene, stored_by_old_rules, monkeypatch, old, new):
    # Problems are regrouped in the order of their signatures' hashes, so one of the two cases meets the new one first.
    monkeypatch.setattr("hud.triage.services.incidents.PROBLEMS_PER_BATCH", 1)
    _, *failed = scene.trunk(".FFF", report=())
    stored_by_old_rules(failed, SERVER_LOG.replace("no warps", new), Error(None, f"TypeError: {old}", "exception"))
    [incident] = scene.incidents()
    add_note(incident, "Only on MI200.", "kim")

    reanalyze(scene)

    [incident] = scene.incidents()
    assert incident.signature == f"TypeError: {new}"
    assert "Only on MI200." in [item.text for item in incident_activity(incident_summary(incident))]


def test_an_overrule_follows_a_failure_that_is_traced_to_another_cause(scene, stored_by_old_rules):
    job = scene.pull(7, 0, Error(None, "Killed", "crash"))
    stored_by_old_rules([job], SERVER_LOG, Error(None, "Killed", "crash"))
    overrule_verdict(Failure.objects.get(), "flaky", "Seen before", "kim")

    reanalyze(scene)

    assert (Failure.objects.get().signature, scene.judged(job)) == (
        "TypeError: no warps",
        ("flaky", "kim decided: Seen before."),
    )


def test_decisions_about_a_ctest_test_reach_the_tests_inside_it(scene, stored_by_old_rules):
    job = scene.pull(7, 0, Error("scan"), report=())
    stored_by_old_rules([job], CTEST_LOG, Error("scan"))
    overrule_verdict(Failure.objects.get(), "flaky", "Seen before", "kim")
    waive(scene, "scan")

    reanalyze(scene)
    reanalyze(scene)

    assert sorted(Overrule.objects.values_list("test", flat=True)) == ["Scan::Max", "Scan::Sum"]
    assert sorted(Waiver.objects.values_list("test", flat=True)) == ["Scan::Max", "Scan::Sum", "scan"]
    assert scene.verdict(job) == "flaky"


def test_an_explanation_whose_log_was_pruned_is_respelled_too(scene, stored_by_old_rules):
    [job] = scene.trunk("F", report=())
    stored_by_old_rules([job], SUREFIRE_LOG, Error(DOTTED))
    explanation = JobLog.objects.get().explanation
    [failure] = explanation["failures"]
    old_failure = {name: value for name, value in failure.items() if name not in ("target", "unlisted")}
    JobLog.objects.update(stored_as="", explanation={"failures": [old_failure | {"test": DOTTED}]})

    reanalyze(scene)

    assert Failure.objects.get().test == SPLIT


def test_stored_results_take_up_corrected_ids_and_keep_the_worst_outcome(scene):
    [job_id] = scene.trunk("F", report=())
    job = scene.get(job_id)
    names = ["Scan::Run[<Tile at 0x7f00aa001000>]", "Scan::Run[<Tile at 0x7f00aa002000>]", "Scan::Sum"]
    results = FileResults("scan.cpp", names, bytes([Outcome.FAILED, Outcome.PASSED, Outcome.PASSED]), [1, 2, 3])
    error = TestError(f"scan.cpp::{names[0]}", Outcome.FAILED, "odd", "", 1)
    store_report(scene.repository, job.run, 1, job, TestReport([results], [error]))
    waive(scene, "scan.cpp::Scan::Sum")
    scene.triage()

    reanalyze(scene)
    reanalyze(scene)

    corrected = read_pack(Pack.objects.get())
    assert (corrected.file, corrected.names) == ("Scan", ["Run[<Tile>]", "Sum"])
    assert (list(corrected.outcomes), list(corrected.seconds)) == ([Outcome.FAILED, Outcome.PASSED], [2, 3])
    assert ReportedError.objects.get().test == Failure.objects.get().test == "Scan::Run[<Tile>]"
    assert Waiver.objects.get().test == "Scan::Sum"
    assert list(FileDay.objects.values_list("file__path", flat=True)) == ["Scan"]
    assert Test.objects.filter(file__path="Scan").count() == 2
