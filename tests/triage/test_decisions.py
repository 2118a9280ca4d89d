"""What people add."""

from datetime import timedelta

import pytest
from django.utils import timezone

from hud.triage.models import Activity, Overrule
from hud.triage.queries.incidents import (
    incident_activity,
    incident_failures,
    incident_jobs,
    incident_summaries,
    incident_summary,
)
from hud.triage.services.changes import request_reanalysis
from hud.triage.services.incident_actions import (
    add_note,
    assign_incident,
    link_incident,
    merge_incident,
    unmerge_incident,
)
from hud.triage.services.overrules import overrule_verdict, restore_verdict
from hud.triage.services.waivers import add_waiver, end_waiver
from tests.support.pages import text_of
from tests.support.scenes import A, B, Error

OTHER = Error(B, "KeyError")


@pytest.fixture
def two_incidents(scene, once):
    def write():
        scene.trunk(".FF")
        scene.trunk("..FFF", OTHER, lane="slow")
        return scene.incidents()

    return scene.write_once(once, write)


def test_assignee_link_and_notes_survive_new_failure_rows_and_a_rebuild(scene):
    jobs = scene.trunk(".FF")
    [incident] = scene.incidents()
    assign_incident(incident, "@kim", "lee")
    link_incident(incident, "https://github.com/example/torch/issues/12", "lee")
    add_note(incident, "Only on MI200.", "kim")
    for job in jobs[1:]:
        scene.explain(job, Error())
    request_reanalysis(scene.repository)
    [incident] = scene.incidents()
    assert (incident.assignee, incident.link) == ("kim", "#12")
    assert [(item.actor, item.text) for item in incident_activity(incident_summary(incident))] == [
        ("lee", "assigned it to kim"),
        ("lee", "linked #12"),
        ("kim", "Only on MI200."),
    ]


def test_the_incident_that_takes_over_inherits_the_assignee_and_the_notes(scene):
    scene.trunk("..F")
    assign_incident(scene.incidents()[0], "kim", "kim")
    scene.trunk("..F.", start=3)
    [successor] = scene.incidents()
    assert (successor.kind, successor.assignee, incident_activity(incident_summary(successor)).count()) == (
        "flaky",
        "kim",
        1,
    )


@pytest.mark.parametrize(("given", "kept"), [("7", "#7"), ("rocm-12", "ROCM-12"), ("a/b#3", "a/b#3"), (" ", "")])
def test_a_link_is_an_issue_or_a_jira_key(two_incidents, given, kept):
    link_incident(two_incidents[0], given, "kim")
    assert two_incidents[0].link == kept


def test_merged_incidents_are_listed_as_one_until_they_are_parted(scene, two_incidents):
    larger, smaller = two_incidents
    merge_incident(smaller, larger, "kim")
    request_reanalysis(scene.repository)
    [both] = incident_summaries(scene.selection)
    assert (both.tests, both.impact, incident_jobs(both).count(), incident_failures(both).count()) == ([A, B], 5, 5, 5)
    with pytest.raises(ValueError, match="already merged"):
        merge_incident(larger, smaller, "kim")
    unmerge_incident(smaller, "kim")
    assert scene.incidents() == two_incidents


def groups(scene):
    return {item.incident.pk: [part.pk for part in item.merged] for item in incident_summaries(scene.selection)}


def test_a_merge_keeps_the_owner_and_the_ticket_and_separating_takes_them_back(two_incidents, client):
    leader, part = two_incidents
    assign_incident(part, "kim", "lee")
    link_incident(part, "ROCM-1", "lee")
    link_incident(leader, "ROCM-2", "lee")
    merge_incident(part, leader, "lee")
    page = text_of(client.get(f"/repos/example/torch/incidents/{leader.pk}"))
    assert (leader.assignee, leader.link, "tracked in ROCM-1" in page) == ("kim", "ROCM-2", True)
    unmerge_incident(part, "lee")
    leader.refresh_from_db()
    assert [(item.assignee, item.link) for item in two_incidents] == [("", "ROCM-2"), ("kim", "ROCM-1")]


def test_separating_undoes_a_chain_of_merges_one_at_a_time(scene):
    for lane in range(4):
        scene.trunk("." * (lane + 1) + "FF", Error(f"{A}{lane}", f"Fault {'abcd'[lane]}"), lane=f"lane{lane}")
    a, b, c, d = scene.incidents()
    before = []
    for part, leader in ((a, b), (b, c), (c, d)):
        before.append(groups(scene))
        merge_incident(part, leader, "kim")
    assert groups(scene) == {d.pk: sorted([a.pk, b.pk, c.pk])}
    for part in (c, b, a):
        unmerge_incident(part, "kim")
        assert groups(scene) == before.pop()


@pytest.mark.parametrize("resolved_first", [True, False])
def test_a_resolved_incident_never_hides_an_open_one(scene, client, resolved_first):
    scene.trunk(".FFF")
    scene.trunk("..FF", OTHER, lane="slow")
    ending, lasting = sorted(scene.incidents(), key=lambda incident: incident.tests != [A])
    assign_incident(ending, "kim", "kim")
    if not resolved_first:
        merge_incident(lasting, ending, "kim")
    scene.trunk("..", start=4)
    scene.triage()
    if resolved_first:
        merge_incident(lasting, ending, "kim")
    assert groups(scene) == {lasting.pk: [ending.pk]}
    page = text_of(client.get("/repos/example/torch/"))
    assert (lasting.title in page, ending.title in page, "kim" in page) == (True, False, True)


def test_a_job_that_two_merged_incidents_failed_counts_once(scene):
    scene.run(0)
    scene.run(1, Error())
    for position in (2, 3):
        scene.run(position, Error(), OTHER)
    first, second = scene.incidents()
    merge_incident(second, first, "kim")
    [both] = incident_summaries(scene.selection)
    assert (second.failed_job_count, both.failed_job_count, both.gpu_hours) == (2, 3, first.gpu_hours)


def test_an_overruled_failure_keeps_the_persons_verdict_and_ours_is_remembered(scene):
    scene.trunk("...")
    job = scene.pull(1, 2, Error())
    ours = scene.judged(job)
    overrule_verdict(scene.get(job).failures.get(), "flaky", "Seen it locally.", "kim")
    assert scene.get(job).judgement.verdict == "flaky"
    scene.explain(job, Error(signature="Better words"))
    assert scene.judged(job) == ("flaky", "kim decided: Seen it locally.")
    overrule_verdict(scene.get(job).failures.get(), "infra", "No, the machine.", "lee")
    assert Overrule.objects.values_list("our_verdict", "our_reason").get() == ours
    restore_verdict(scene.get(job).failures.get(), "kim")
    assert scene.judged(job) == ours


def test_overruling_one_failure_does_not_excuse_another(scene):
    scene.trunk("...")
    job = scene.pull(1, 2, Error(), OTHER)
    overrule_verdict(scene.triage().get(job).failures.get(test=A), "flaky", "Known.", "kim")
    assert scene.verdict(job) == "new"


def test_a_job_without_failures_can_be_overruled_as_a_whole(scene):
    job = scene.pull(1, 2, failed=True)
    overrule_verdict(scene.get(job), "infra", "The rack lost power.", "kim")
    request_reanalysis(scene.repository)
    assert scene.verdict(job) == "infra"
    restore_verdict(scene.get(job), "kim")
    assert scene.verdict(job) == "unknown"


def test_a_local_waiver_of_a_test_covers_that_test_on_its_families_until_it_is_ended(scene):
    scene.trunk("...")
    jobs = [scene.pull(1, 2, Error()), scene.pull(2, 2, OTHER), scene.pull(1, 2, Error(), gpu="mi300")]
    terms = {"owner": "kim", "expires_at": timezone.now() + timedelta(days=7), "reason": "Being fixed", "actor": "kim"}
    waiver = add_waiver(scene.triage().repository, test=A, gpus=["MI200"], **terms)
    assert [scene.verdict(job) for job in jobs] == ["unstable", "new", "unknown"]
    end_waiver(waiver, "lee")
    assert scene.verdict(jobs[0]) == "new"


def test_refusals_name_the_problem_and_record_nothing(scene, two_incidents):
    incident = two_incidents[0]
    passed = scene.get(1)
    failed = scene.get(2)

    def waive(days=1, **given):
        terms = {"owner": "kim", "reason": "Noisy", "actor": "kim", "expires_at": timezone.now() + timedelta(days=days)}
        add_waiver(scene.repository, **terms | given)

    refusals = {
        "note is empty": lambda: add_note(incident, " \n", "kim"),
        "longer than 100": lambda: assign_incident(incident, "k" * 101, "kim"),
        "Give a GitHub issue": lambda: link_incident(incident, "javascript:alert(1)", "kim"),
        "into itself": lambda: merge_incident(incident, incident, "kim"),
        "not merged": lambda: unmerge_incident(incident, "kim"),
        "failed its job": lambda: overrule_verdict(passed, "flaky", "Why not", "kim"),
        "must be one of": lambda: overrule_verdict(failed, "fine", "Why not", "kim"),
        "reason is empty": lambda: overrule_verdict(failed, "flaky", "", "kim"),
        "not overruled": lambda: restore_verdict(failed, "kim"),
        "either a job or a test": waive,
        "within the next 90 days": lambda: waive(days=91, job_name="rocm"),
        "No job has this name": lambda: waive(job_name="roc"),
        "No test has this id": lambda: waive(test="test_a"),
        "owner is empty": lambda: waive(job_name="rocm", owner=""),
    }
    for message, action in refusals.items():
        with pytest.raises(ValueError, match=message):
            action()
    assert not Activity.objects.exists()
