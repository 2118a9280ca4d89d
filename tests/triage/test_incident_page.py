"""The lists and counts on an incident's page."""

import pytest
from django.db.models import F

from hud.ci.models import Failure, Job, Report
from hud.ci.queries.selections import DAY, Selection
from hud.triage.models import Incident
from hud.triage.queries.incident_costs import incident_costs
from hud.triage.queries.incidents import merge_choices
from hud.triage.queries.matrix import read_test_results
from hud.triage.services.changes import jobs_changed
from tests.support.pages import text_of
from tests.support.scenes import EXIT_CODE, FILE, A, B, C, Error, Scene
from tests.support.work import drain

REPO = "/repos/example/torch"
D = f"{FILE}::TestNN::test_d"


def test_every_test_of_an_incident_is_on_some_page(db, client):
    tests = [f"test_nn.py::TestNN::test_{number:02}" for number in range(60)]
    Scene().trunk(".FF", Error(tests[0]))
    drain()
    Incident.objects.update(tests=tests)
    url = f"{REPO}/incidents/{Incident.objects.get(withdrawn=False).pk}"
    first, second = (text_of(client.get(url, {"test_page": page})) for page in (1, 2))
    assert "52 more tests" in first
    assert ("test_57" in first, "test_58" in first, "test_58" in second) == (True, False, True)


def test_an_incidents_jobs_are_sorted_and_paged(db, client):
    scene = Scene()
    scene.trunk(".")
    jobs = [scene.run(position, Error(), queue_seconds=position % 7 * 100 + position) for position in range(1, 18)]
    drain()
    url = f"{REPO}/incidents/{Incident.objects.get(withdrawn=False).pk}"

    def shown(**query):
        return [jobs.index(job.id) + 1 for job in client.get(url, query).context["jobs"].rows]

    assert shown() == list(range(17, 2, -1))
    assert shown(page=2) == [2, 1]
    assert shown(sort="queued")[:4] == [7, 14, 1, 8]


def test_an_incident_can_be_merged_into_the_nearest_others_but_not_into_a_merged_one(db):
    scene = Scene(hours_apart=12)
    for lane, (test, marks) in enumerate({A: ".FFFFFFFF", B: "......FFF", C: "...FFFFFF"}.items()):
        scene.trunk(marks, Error(test, f"KeyError: {test}"), lane=f"lane{lane}")
    drain()
    first, second, third = Incident.objects.filter(withdrawn=False).order_by("first_seen")
    selection = Selection.latest(scene.repository)
    assert merge_choices(first, selection) == [(second.pk, second.title), (third.pk, third.title)]
    assert [key for key, _ in merge_choices(third, selection)] == [second.pk, first.pk]
    Incident.objects.filter(pk=second.pk).update(merged_into=third)
    assert [key for key, _ in merge_choices(first, selection)] == [third.pk]


def test_a_job_that_another_error_failed_counts_for_an_incident_nowhere(db, client):
    scene = Scene()
    scene.run(0, report=None)
    jobs = []
    for index, test in enumerate((A, B, C, D, A)):
        roaming = Error(test, "RCCL timeout", "timeout", recovered=index == 3)
        jobs.append(scene.run(2 * index + 1, roaming, *[EXIT_CODE] * roaming.recovered, report=None))
        scene.run(2 * index + 2, report=None)

    def counts():
        drain()
        incident = Incident.objects.get(problem__startswith="roaming", withdrawn=False)
        chart = client.get(f"{REPO}/incidents/{incident.pk}").context["chart"]
        marks = {trace["name"]: len(trace["x"]) for trace in chart["data"]}
        costs = incident_costs(Selection.latest(scene.repository))
        return incident.failed_job_count, costs[incident.pk].failed_jobs, marks["failed"]

    assert Job.objects.filter(id__in=jobs, failed=True).count() == 5
    assert counts() == (4, 4, 4)
    Failure.objects.filter(job=jobs[3]).update(recovered=False)
    jobs_changed(scene.repository, [jobs[3]])
    assert counts() == (5, 5, 5)


@pytest.mark.parametrize("happened_at", [F("happened_at"), None], ids=["dated", "undated"])
def test_the_matrix_has_the_results_of_every_report_in_its_period(db, monkeypatch, happened_at):
    monkeypatch.setattr("hud.triage.queries.test_runs.FEW_FILES", 0)
    scene = Scene(hours_apart=72)
    jobs = scene.trunk(".....")
    Report.objects.filter(job=jobs[1]).update(happened_at=happened_at)
    period = Selection(scene.repository, scene.time(1) - DAY, scene.time(3) + DAY)
    assert [result.job_id for result in read_test_results(period, [A])] == jobs[3:0:-1]
