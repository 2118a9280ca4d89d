import csv
import io

import pytest
from django.contrib.auth.models import User

from hud.ci.models import Failure
from hud.ci.queries.selections import Selection
from hud.ci.services.results import store_report
from hud.core.models import Repository
from hud.simulator.formats import Case, job_log
from hud.triage.models import Incident, JobVerdict, Waiver
from hud.triage.queries.track_record import track_record
from hud.triage.views.incidents import MARGIN
from ingest.records.results import FileResults, Outcome, TestReport
from tests.support.clock import ago
from tests.support.histories import MI200, MI300, add_report, add_shard, trunk_run
from tests.support.pages import text_of
from tests.support.scenes import Error, Scene
from tests.support.work import drain

REPO = "/repos/example/torch"
TEST = "test_nn.py::TestNN::test_a"
OTHER = "test_nn.py::TestNN::test_b"
ERROR = "KeyError: 'x'"
BROKEN = Case(TEST, "failed", message=ERROR)


def add_tests(world, run, *cases, pool=MI200, **options):
    failed = [case for case in cases if getattr(case, "outcome", "") == "failed"]
    log = job_log(*(f"FAILED {case.test} - {case.message}" for case in failed), exit_code=bool(failed))
    conclusion = "failure" if failed else "success"
    job = add_shard(world, run, 1, 1, pool=pool, prefix=pool, conclusion=conclusion, log=log, seconds=1800, **options)
    add_report(world, job, *cases)
    return job


@pytest.fixture
def regression(world):
    """Green, two untested commits, then three that fail on MI200 only."""
    jobs = []
    for hours, case in ((40, TEST), (30, TEST), (26, None), (24, None), (20, BROKEN), (15, BROKEN), (10, BROKEN)):
        commit = world.add_commit(ago(hours=hours), message=f"commit {hours}")
        if case:
            jobs.append(add_tests(world, world.add_run(commit, workflow="mi200"), case, OTHER, runner=f"host-{hours}"))
            add_tests(world, world.add_run(commit, workflow="mi300"), TEST, OTHER, pool=MI300, runner="new-host")
    return jobs


@pytest.fixture
def triager(db, client):
    client.force_login(User.objects.create_user("oncall", is_staff=True))
    return client


@pytest.mark.slow
def test_the_home_page_says_since_when_mi200_is_red_and_what_to_do(regression, sync, client):
    sync()
    text = text_of(client.get(f"{REPO}/"))
    assert f"MI200 on main has been red since {regression[2].run.commit.sha[:7]}, 20 h ago." in text
    assert f"Newest green commit: {regression[1].run.commit.sha[:7]}" in text
    assert "Bisect 3 suspects" in text
    assert "MI300 on main is green" in text_of(client.get(f"{REPO}/?gpu=mi300"))


def test_a_regression_comes_before_a_flaky_test_that_hit_more_jobs(world, sync, client):
    for hours, case in ((40, TEST), (30, TEST), (20, BROKEN)):
        add_tests(world, trunk_run(world, hours), case, Case(OTHER, reruns=1, message="OSError: busy"))
    for hours in (9, 8):
        pull = world.add_pull(ago(hours=hours), base_commit=world.branches["main"][1])
        add_tests(world, world.add_run(pull.head, pull=pull), Case(OTHER, "failed", message="OSError: busy"))
    sync()
    listed = client.get(f"{REPO}/incidents").context["incidents"].rows
    assert [item.incident.kind for item in listed] == ["flaky", "regression"]
    page = client.get(f"{REPO}/")
    assert [(item.incident.kind, item.action) for item in page.context["incidents"].rows] == [("regression", "Revert")]
    assert [(item.incident.kind, item.action) for item in page.context["flaky"]] == [("flaky", "Quarantine")]
    assert '<details class="fold" id="flaky">' in page.text


def test_a_broken_build_makes_its_gpu_family_red(world, sync, client):
    for hours, conclusion in ((9, "success"), (3, "failure")):
        run = trunk_run(world, hours)
        world.add_job(run, "linux-rocm / build", conclusion=conclusion)
        if conclusion == "success":
            add_tests(world, run, TEST)
    sync()
    text = text_of(client.get(f"{REPO}/"))
    assert "MI200 on main has been red" in text


def test_a_failure_without_evidence_is_listed_as_unexplained(world, sync, client):
    pull = world.add_pull(ago(hours=5))
    add_shard(world, world.add_run(pull.head, pull=pull), conclusion="failure")
    sync()
    assert "1 unexplained failed job" in text_of(client.get(f"{REPO}/"))


def test_the_green_commit_depends_on_the_chosen_lanes(regression, sync, client):
    sync()

    def green(**query):
        return client.get(f"/api/v1{REPO}/green-commit", query).json()

    assert green()["sha"] == regression[1].run.commit.sha
    assert green(lane=green(gpu="mi300")["lanes"])["sha"] == regression[-1].run.commit.sha
    assert "has no result" in green(lane="nope")["detail"]


def test_an_incident_shows_suspects_hardware_and_the_pull_requests_to_rebase(world, regression, sync, client):
    pull = world.add_pull(ago(hours=14), base_commit=regression[3].run.commit, author="sim-dev-09")
    add_tests(world, world.add_run(pull.head, pull=pull, workflow="mi200"), BROKEN, OTHER, runner="host-15")
    sync()
    text = text_of(client.get(f"{REPO}/incidents/{Incident.objects.get(withdrawn=False).pk}"))
    assert all(f"commit {hours}" in text for hours in (26, 24, 20))
    assert "commit 30" not in text
    assert f"{TEST} 1/1 2/2 1/1 0/3" in text
    assert "1 pull request hit" in text
    assert "Rebase after the fix" in text


def test_a_flaky_incident_names_its_whole_test_and_only_the_pull_requests_that_it_failed(world, sync, client):
    retried = Case(TEST, reruns=1, message=ERROR)
    for hours in (30, 20, 10):
        add_tests(world, trunk_run(world, hours), retried, OTHER)
    pull = world.add_pull(ago(hours=5))
    add_tests(world, world.add_run(pull.head, pull=pull), retried, Case(OTHER, "failed", message="OSError"))
    sync()
    assert f"test_a is flaky {TEST}" in text_of(client.get(f"{REPO}/incidents"))
    text = text_of(client.get(f"{REPO}/incidents/{Incident.objects.get(kind='flaky').pk}"))
    assert "Flaked in 4 jobs · 1 PR" in text
    assert "pull request hit" not in text


def test_people_assign_annotate_and_link_an_incident(regression, sync, triager):
    sync()
    page = f"{REPO}/incidents/{Incident.objects.get(withdrawn=False).pk}"
    for change, value in (("assign", "sim-dev-02"), ("note", "Looking <now>"), ("link", "#77")):
        response = triager.post(f"{page}/change", {"change": change, "value": value}, follow=True)
    for said in ("oncall assigned it to sim-dev-02", "Looking <now>", "oncall linked #77"):
        assert said in text_of(response)
    assert '/example/torch/issues/77"' in response.text
    refused = triager.post(f"{page}/change", {"change": "link", "value": "javascript:x"}, follow=True)
    assert "Give a GitHub issue" in text_of(refused)


@pytest.mark.slow
def test_merged_incidents_share_a_page_until_they_are_separated(world, regression, sync, triager):
    for hours in (8, 6, 4):
        add_tests(
            world, trunk_run(world, hours, workflow="mi300"), Case(OTHER, "failed", message="OSError"), pool=MI300
        )
    sync()
    first, second = Incident.objects.filter(withdrawn=False, kind="regression").order_by("pk")
    merged = triager.post(f"{REPO}/incidents/{first.pk}/change", {"change": "merge", "value": second.pk}, follow=True)
    assert f"Includes incident {first.pk}" in text_of(merged)
    triager.post(f"{REPO}/incidents/{second.pk}/change", {"change": "unmerge", "value": first.pk})
    assert triager.get(f"{REPO}/incidents/{first.pk}").status_code == 200


def test_an_overrule_shows_on_the_job_and_the_track_record_and_can_be_undone(regression, sync, triager):
    sync()
    job = regression[2]
    subject = {"test": TEST, "digest": Failure.objects.get(job_id=job.id).digest}
    triager.post(f"{REPO}/overrule/{job.id}", {**subject, "verdict": "infra", "reason": "The rack lost power"})
    drain()
    assert "The rack lost power" in text_of(triager.get(f"/example/torch/job/{job.id}"))
    assert "Verdicts overruled: 1 of 3 failed jobs" in text_of(triager.get(f"{REPO}/track-record"))
    triager.post(f"{REPO}/overrule/{job.id}", {**subject, "restore": ""})
    drain()
    assert JobVerdict.objects.get(job_id=job.id).verdict == "new"


def test_a_local_waiver_is_added_and_ended(regression, sync, triager):
    sync()
    form = {"job_name": "mi200", "owner": "oncall", "days": 7, "reason": "New driver"}
    assert "No job has this name" in text_of(triager.post(f"{REPO}/waivers", form | {"job_name": "nope"}))
    assert "3 of 5 on trunk" in text_of(triager.post(f"{REPO}/waivers", form, follow=True))
    assert "No waiver" in text_of(triager.post(f"{REPO}/waivers/{Waiver.objects.get().pk}/end", follow=True))


@pytest.mark.parametrize("url", ["incidents/1/change", "overrule/1", "waivers", "waivers/1/end"])
def test_a_reader_can_decide_nothing(sync, client, url):
    sync()
    assert client.post(f"{REPO}/{url}").status_code in (302, 403)
    client.force_login(User.objects.create_user("reader"))
    assert client.post(f"{REPO}/{url}").status_code == 403


def test_the_track_record_counts_an_excuse_that_broke_trunk(world, sync, client):
    add_tests(world, trunk_run(world, 20), TEST)
    world.add_issue(ago(days=3), f"UNSTABLE ci / {MI200} / test", labels=["unstable"])
    pulls = [world.add_pull(ago(hours=hours), author=f"sim-dev-{hours}") for hours in (18, 17)]
    add_tests(world, world.add_run(pulls[0].head, pull=pulls[0]), BROKEN)
    add_tests(world, world.add_run(pulls[1].head, pull=pulls[1]), Case(OTHER, "failed", message="OSError"))
    for pull, hours in zip(pulls, (12, 9), strict=True):
        add_tests(world, world.add_run(world.merge(pull, ago(hours=hours), by_bot=True)), BROKEN)
    sync()
    client.get(f"{REPO}/track-record")
    drain()
    assert "The rules missed 1 of 1 real break" in text_of(client.get(f"{REPO}/track-record"))
    excuses = track_record(Selection.latest(Repository.objects.get())).excuses
    assert (excuses.wrong, excuses.total) == (1, 2)


def test_flaky_tests_are_listed_and_exported_as_text(world, sync, client):
    formula = "=cmd().py::TestNN::test_a"
    for number in range(10):
        add_tests(world, trunk_run(world, 30 - number), Case(formula, reruns=number in (2, 7), message=ERROR))
    sync()
    text = text_of(client.get(f"{REPO}/flaky"))
    assert ("1 test is flaky on MI200" in text, "2 of 10" in text, "20% (5.7% to 51%)" in text) == (True, True, True)
    (row,) = csv.DictReader(io.StringIO(client.get(f"{REPO}/flaky.csv").text))
    assert (row["test"], row["gpu"], row["flake_rate"]) == (f"'{formula}", "mi200", "0.2")


@pytest.mark.slow
def test_disabled_and_stopped_tests_are_distinguished(world, sync, client):
    title = "DISABLED test_a (__main__.TestNN)"
    skip = Case(TEST, "skipped")
    world.add_issue(ago(days=5), title, body="Platforms: rocm", labels=["skipped"])
    for day in range(9, 0, -1):
        run = trunk_run(world, 24 * day)
        add_tests(world, run, "test_x.py::TestX::test_c", *((TEST, OTHER) if day > 5 else (skip,)))
        add_report(
            world, world.add_job(run, f"x / test (default, 1, 1, {MI200}, rerun_disabled_tests)", labels=[MI200]), TEST
        )
    sync()
    assert "1 test is disabled on MI200; 1 now passes" in text_of(client.get(f"{REPO}/disabled"))
    stopped = text_of(client.get(f"{REPO}/stopped"))
    assert ("1 test stopped running" in stopped, OTHER in stopped) == (True, True)


def test_an_incident_shows_its_error_once_and_its_passes_and_suspects_on_the_timeline(regression, sync, client):
    sync()
    page = client.get(f"{REPO}/incidents/{Incident.objects.get().pk}")
    assert page.text.count('class="error-line"') == 1
    points = {trace["name"]: trace["x"] for trace in page.context["chart"]["data"]}
    assert {name: len(times) for name, times in points.items()} == {"test passed": 2, "failed": 3, "suspect": 3}
    assert max(points["test passed"]) < min(points["suspect"]) < min(points["failed"])


def test_the_timeline_shows_what_the_incidents_test_did_whatever_became_of_its_job(scene, client):
    other = Error("test_nn.py::TestNN::test_b", "KeyError: 'b'")
    before = scene.run(0, other)
    scene.trunk("FF", start=1)
    after = scene.run(3, other)
    unreported = scene.run(4, report=None)
    crashed = scene.run(5, Error(None, "Aborted", "other"))
    skipped = scene.get(scene.run(6, report=None))
    results = FileResults("test_nn.py", ["TestNN::test_a"], bytes([Outcome.DISABLED]), [0])
    store_report(scene.repository, skipped.run, 1, skipped, TestReport([results], []))
    [incident] = [item for item in scene.incidents() if item.tests == [Error().test]]

    chart = client.get(f"{REPO}/incidents/{incident.pk}").context["chart"]
    jobs = {trace["name"]: [url.rpartition("/")[2] for url in trace["customdata"]] for trace in chart["data"]}
    assert [jobs[name] for name in ("test passed", "job passed", "other failure", "test skipped")] == [
        [str(job) for job in expected] for expected in ([after, before], [unreported], [crashed], [skipped.pk])
    ]


def test_a_long_incident_lists_every_pull_request_and_says_since_when_its_matrix_counts(db, client, monkeypatch):
    monkeypatch.setattr("hud.triage.views.incidents.MAX_JOBS", 3)
    scene = Scene(hours_apart=24)
    scene.trunk(".FFF")
    for number in range(1, 17):
        scene.pull(number, 1, Error())
    scene.trunk("----FFF")
    drain()
    url = f"{REPO}/incidents/{Incident.objects.get(withdrawn=False).pk}"
    text = text_of(client.get(url))
    assert "16 pull requests hit" in text
    assert f"failed runs / all runs since {(scene.time(4) - MARGIN).day} " in text
    assert '/pull/2"' in client.get(url).text
    assert '/pull/1"' in client.get(url, {"pull_page": 2}).text
