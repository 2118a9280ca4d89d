"""One cause is one incident, and what people added to its parts survives their regrouping."""

import pytest

from hud.triage.models import FailureVerdict, Incident, IncidentJob
from hud.triage.queries.incidents import incident_activity, incident_summary
from hud.triage.services import incidents
from hud.triage.services.changes import request_reanalysis
from hud.triage.services.incident_actions import add_note, assign_incident, link_incident, merge_incident
from tests.support.pages import text_of
from tests.support.scenes import NAMES, A, B, C, Error, Scene, sha

ERRORS = Error(A, "KeyError"), Error(B, "TypeError"), Error(C, "OSError")


def break_three_tests(scene):
    scene.run(0)
    for position in (1, 2):
        scene.run(position, *ERRORS)


def split_by_signature(scene):
    """Store the regression as the first release did: one incident for each signature."""
    [whole] = scene.incidents()
    jobs = list(whole.members.values_list("job_id", flat=True))
    fields = Incident.objects.values().get()
    del fields["id"]
    whole.delete()
    parts = []
    for error in ERRORS:
        problem = f"regression:main {error.signature}"
        changed = {"problem": problem, "tests": [error.test], "signature": error.signature, "rules_version": 1}
        part = Incident.objects.create(**fields | changed)
        IncidentJob.objects.bulk_create(IncidentJob(incident=part, job_id=job) for job in jobs)
        FailureVerdict.objects.filter(failure__test=error.test).update(problem=problem, incident=part)
        parts.append(part)
    return parts


def test_failures_that_begin_together_are_one_regression_until_they_end_apart(scene):
    scene.run(0)
    for position in (2, 3):
        scene.run(position, *ERRORS)
    [whole] = scene.incidents()
    assert (whole.tests, sorted(whole.suspect_commits)) == ([A, B, C], [sha(1), sha(2)])
    scene.run(4, ERRORS[2])
    assert [(item.tests, item.state) for item in scene.incidents()] == [([C], "open"), ([A, B], "resolved")]


def test_what_one_commit_broke_stays_one_regression_while_it_is_fixed_in_parts(scene):
    break_three_tests(scene)
    scene.run(3, ERRORS[2])
    assert [(item.tests, item.state) for item in scene.incidents()] == [([A, B, C], "open")]


def test_a_test_that_missed_the_first_failing_run_joins_its_regression(scene):
    scene.run(0)
    scene.run(1, ERRORS[0], report=NAMES[:1])
    scene.run(2, *ERRORS)
    assert [(item.tests, item.suspect_commits) for item in scene.incidents()] == [([A, B, C], [sha(1)])]


def test_what_was_failing_in_the_first_stored_run_is_one_incident(scene):
    for position, count in enumerate((3, 3, 2, 1)):
        scene.run(position, *ERRORS[:count])
    assert [(item.tests, item.suspect_commits) for item in scene.incidents()] == [([A, B, C], [])]


def test_a_new_regression_leaves_old_ones_unread(db, monkeypatch):
    scene = Scene(hours_apart=5 * 24)
    for position in range(15):
        scene.run(position, *([Error(A, f"Fault{position // 3}Error")] if position % 3 else []))
    scene.triage()
    assert Incident.objects.filter(withdrawn=False).count() == 5
    read = []
    draft_incidents = incidents.draft_incidents

    def record_scope(repository, scope, newest):
        read.extend(scope.incidents)
        return draft_incidents(repository, scope, newest)

    monkeypatch.setattr(incidents, "draft_incidents", record_scope)
    scene.run(15, ERRORS[1])
    scene.triage()
    assert 0 < len(read) < 5


@pytest.mark.parametrize("problems_per_batch", [1, 200])
def test_incidents_of_the_first_release_are_joined_with_their_notes_owners_and_links(
    scene, client, monkeypatch, problems_per_batch
):
    monkeypatch.setattr(incidents, "PROBLEMS_PER_BATCH", problems_per_batch)
    break_three_tests(scene)
    parts = first, second, third = split_by_signature(scene)
    add_note(first, "Bisecting", "kim")
    assign_incident(second, "lee", "kim")
    link_incident(third, "ROCM-1", "kim")
    merge_incident(second, first, "kim")
    request_reanalysis(scene.repository)

    [whole] = scene.incidents()
    assert (whole.tests, whole.assignee, whole.link, whole.merged_into) == ([A, B, C], "lee", "ROCM-1", None)
    assert "Bisecting" in [activity.text for activity in incident_activity(incident_summary(whole))]
    for part in parts:
        page = client.get(f"/repos/{scene.name}/incidents/{part.id}", follow=True)
        assert "Bisecting" in page.content.decode()


def test_reanalyzing_shows_every_parts_owner_and_link_at_its_old_url(scene, client):
    break_three_tests(scene)
    parts = split_by_signature(scene)
    for part in parts:
        assign_incident(part, f"owner-{part.id}", "kim")
        link_incident(part, f"ROCM-{part.id}", "kim")
    request_reanalysis(scene.repository)

    [whole] = scene.incidents()
    for part in parts:
        text = text_of(client.get(f"/repos/{scene.name}/incidents/{part.id}", follow=True))
        assert f"assigned it to owner-{part.id}" in text
        assert f"linked ROCM-{part.id}" in text
        assert (f"on incident {part.id}, now part of this one" in text) == (part.id != whole.id)
