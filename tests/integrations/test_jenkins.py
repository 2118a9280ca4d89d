import pytest
from django.core.management import call_command

from hud.ci.models import Job, PullRequest, TrunkCommit
from hud.core.models import Repository, Work
from hud.core.services import queue
from hud.github.models import Budget
from hud.integrations.jenkins.models import JenkinsServer
from hud.integrations.jenkins.services.polling import save_server
from hud.simulator.formats.junit import Case
from hud.simulator.github.transport import HttpServer, Reply
from hud.simulator.jenkins import Build, LocalJenkins
from hud.sync.services.external_jobs import store_commented_build
from hud.sync.services.local_repositories import add_local_repository
from ingest.limits import DEFAULT_LIMITS
from ingest.parsers.jenkins_builds import parse_build
from ingest.parsers.jenkins_names import BuildName
from ingest.parsers.jenkins_reports import parse_test_reports
from ingest.records.results import Outcome
from tests.support.clock import ago
from tests.support.pages import crawl, text_of
from tests.support.servers import free_port
from tests.support.work import drain

A = "a" * 40
B = "b" * 40
C = "c" * 40
TEST = "test_nn.py::TestNN::test_x"
FAILING = {
    "result": "UNSTABLE",
    "cases": [Case(TEST, "failed", message="AssertionError: off by one"), Case("test_nn.py::TestNN::test_y")],
    "console": f"Running on gpu-7 in /work\nFAILED test/{TEST} - AssertionError: off by one\nFinished: UNSTABLE\n",
}


@pytest.fixture
def jenkins(world, github):
    with LocalJenkins(world.name) as server:
        yield server


@pytest.fixture
def repository(db, world, github):
    return add_local_repository(world.name, private=False)


@pytest.fixture
def read(repository, jenkins):
    def read(*jobs):
        if jobs:
            save_server(repository, jenkins.url, jenkins.user, jenkins.token, jobs)
        queue.retry_now(repository)
        drain()
        return list(Job.objects.order_by("created_at", "name"))

    return read


@pytest.mark.slow
def test_a_freestyle_job(jenkins, read, github, client, repository):
    jenkins.add("team/unit tests", Build(ago(days=20), C))
    jenkins.add("team/unit tests", Build(ago(hours=3), A, agent="gpu-1", cases=[Case(TEST)], console="fine\n"))
    jenkins.add("team/unit tests", Build(ago(hours=2), B, agent="gpu-2", **FAILING))
    passed, failed = read("team")
    assert (passed.name, passed.sha, passed.branch, passed.origin) == ("team/unit tests", A, "main", "trunk")
    assert (passed.host, passed.duration_seconds, passed.report.passed) == ("gpu-1", 600, 1)
    assert (failed.host, failed.judgement.verdict, failed.log.lines) == ("gpu-2", "new", 3)
    assert [failure.test for failure in failed.failures.all()] == [TEST]
    assert list(TrunkCommit.objects.order_by("position").values_list("commit__sha", flat=True)) == [A, B]
    assert not github.requests
    pages = crawl(client, f"/{repository.full_name}/job/{failed.id}")
    assert {url: page.status_code for url, page in pages.items() if page.status_code != 200} == {}
    assert f"{jenkins.url}/job/team/job/unit%20tests/3/" in pages[f"/{repository.full_name}/job/{failed.id}"].text


def test_a_matrix_build_is_a_job_for_each_configuration(jenkins, read):
    build = jenkins.add("test", Build(ago(hours=1), A, None, building=True))
    assert [(job.name, job.status) for job in read("test")] == [("test", "in_progress")]
    build.building = False
    build.result = "FAILURE"
    build.configurations = {
        "gpu=mi200,py=3.12": Build(ago(minutes=50), A, agent="gpu-1", cases=[Case(TEST)]),
        "gpu=mi300,py=3.12": Build(ago(minutes=50), A, agent="gpu-2", **FAILING),
    }
    assert [(job.name, job.gpu, job.host, job.failed, job.report.failed) for job in read()] == [
        ("test (mi200, 3.12)", "mi200", "gpu-1", False, 0),
        ("test (mi300, 3.12)", "mi300", "gpu-2", True, 1),
    ]


def test_a_multibranch_pipeline(jenkins, read):
    jenkins.multibranch.add("org/ci")
    stages = {"Build": "SUCCESS", "Test": "FAILED", "Publish": "NOT_EXECUTED"}
    jenkins.add("org/ci/release%2F2.7", Build(ago(hours=3), A, "ABORTED", stages=stages))
    jenkins.add("org/ci/PR-7", Build(ago(hours=2), B, stages=stages, **FAILING))
    jenkins.add("org/ci/main", Build(ago(hours=1), None, "FAILURE", stages=stages))
    release, pull, no_checkout = read("org")
    assert {job.lane.name for job in (release, pull, no_checkout)} == {"Jenkins / org/ci"}
    assert (release.branch, release.origin, release.failed) == ("release/2.7", "trunk", False)
    assert (pull.pull, pull.sha, pull.host) == (7, B, "gpu-7")
    assert [(step.conclusion, step.seconds) for step in pull.steps] == [
        ("success", 60),
        ("failure", 60),
        ("skipped", 60),
    ]
    # Only the shared library was checked out.
    assert (no_checkout.sha, no_checkout.origin, no_checkout.judgement.verdict) == ("", "other", "unknown")


def test_a_result_is_not_final_while_the_build_goes_on(jenkins, read):
    build = jenkins.add("test", Build(ago(hours=1), A, building=True, **FAILING))
    assert [(job.status, job.failed) for job in read("test")] == [("in_progress", False)]
    del jenkins.jobs["test"][1]
    jenkins.jobs["test"][2] = build
    build.building = False
    assert {job.conclusion for job in read()} == {"stale", "failure"}


def test_a_poll_asks_only_for_what_is_new(jenkins, read, monkeypatch):
    for module in ("ingest.sources.jenkins", "hud.integrations.jenkins.services.polling"):
        monkeypatch.setattr(f"{module}.PAGE_SIZE", 2)
    for hours in range(5, 0, -1):
        jenkins.add("team/test", Build(ago(hours=hours), A))
    assert len(read("team")) == 5
    jenkins.requests.clear()
    read()
    assert [request.path for request in jenkins.requests] == ["/job/team/api/json"]


@pytest.mark.parametrize("comment_first", [True, False])
def test_a_build_in_a_comment_and_in_the_api_is_one_job(jenkins, read, repository, comment_first):
    def comment():
        links = [("Blue Ocean view", "http://ci.invalid/blue/organizations/jenkins/org%2Fci/detail/PR-7/1//pipeline")]
        facts = {"sha": A, "pull": 7, "branch": "fix", "at": ago(hours=1), "links": links}
        store_commented_build(repository, comment_id=1, result="UNSTABLE", **facts)

    # Jenkins names the merge commit that it made.
    jenkins.add("org/ci/PR-7", Build(ago(hours=2), B, stages={"Test": "FAILED"}, **FAILING))
    if comment_first:
        comment()
    read("org")
    comment()
    [job] = read()
    assert (job.sha, job.host, job.duration_seconds, job.report.failed, job.created_at) == (
        A,
        "gpu-7",
        600,
        1,
        ago(hours=2),
    )
    assert len(job.run.source.links) == 2


@pytest.mark.parametrize(
    ("fault", "said"),
    [
        (Reply(403), "answered 403 for test. Check the user, the API token"),
        (Reply(503), "answered 503"),
        (Reply(0), "stalled or broke"),
        (Reply(200, b"<html>Sign in</html>"), "did not answer with Jenkins's JSON"),
        (None, "cannot reach 127.0.0.1"),
    ],
)
def test_a_problem_shows_on_the_status_page_and_holds_up_nothing(world, sync, jenkins, client, capsys, fault, said):
    repository = sync()
    jenkins.add("test", Build(ago(hours=1), A))
    jenkins.faults = {"/": fault}
    save_server(
        repository, jenkins.url if fault else f"http://127.0.0.1:{free_port()}", jenkins.user, jenkins.token, ["test"]
    )
    call_command("sync", world.name)
    assert said in capsys.readouterr().err
    page = text_of(client.get(f"/repos/{world.name}/status"))
    assert "Up to date, except for Jenkins." in page
    assert said in page
    assert not Budget.objects.exclude(problem="", paused_until=None)
    assert not Work.objects.exclude(error="")
    jenkins.faults = {}
    JenkinsServer.objects.update(url=jenkins.url)
    call_command("sync", world.name)
    assert (Job.objects.get().sha, JenkinsServer.objects.get().problem) == (A, "")


def test_one_bad_job_or_report_costs_no_other(jenkins, read):
    jenkins.add("test", Build(ago(hours=1), A, **FAILING))
    jenkins.faults = {"secret": Reply(403), "testReport": Reply(500)}
    [job] = read("secret", "test")
    assert job.log.found
    assert "answered 500 for the test report" in job.notices.get().text
    assert "403 for secret" in JenkinsServer.objects.get().problem


def test_a_build_cut_short_by_an_outage_is_read_later(jenkins, read):
    jenkins.add("test", Build(ago(hours=1), A, **FAILING))
    jenkins.faults = {"consoleText": Reply(502)}
    assert not hasattr(read("test")[0], "log")
    jenkins.faults = {}
    assert read()[0].log.found


@pytest.mark.parametrize("fault", [Reply(504), Reply(0)])
def test_a_report_that_never_comes_holds_up_no_older_build_and_is_given_up(jenkins, read, fault):
    jenkins.add("test", Build(ago(hours=2), A, **FAILING))
    jenkins.add("test", Build(ago(hours=1), B, **FAILING))
    jenkins.faults = {"2/testReport": fault}
    assert [[job.sha for job in jobs] for jobs in (read("test"), read())] == [[A], [A]]
    older, newer = read()
    assert (hasattr(older, "report"), hasattr(newer, "report"), newer.log.found) == (True, False, True)
    assert "at the last of 3 tries" in newer.notices.get().text
    assert JenkinsServer.objects.get().problem == ""


def test_a_build_that_never_comes_holds_up_older_ones_only_once(jenkins, read):
    jenkins.add("test", Build(ago(hours=2), A))
    jenkins.add("test", Build(ago(hours=1), B))
    jenkins.faults = {"2/api/json": Reply(504)}
    assert [[job.sha for job in jobs] for jobs in (read("test"), read())] == [[], [A]]


def test_a_redirect_is_not_followed(jenkins, read):
    reached = []
    elsewhere = HttpServer(lambda request: reached.append(request) or Reply(200))
    jenkins.faults = {"/": Reply(302, headers={"Location": f"{elsewhere.url}/login"})}
    read("test")
    elsewhere.close()
    assert not reached
    assert "leading to" in JenkinsServer.objects.get().problem


def test_settings(jenkins, repository, admin_client, client):
    page = f"/repos/{repository.full_name}/jenkins"
    jenkins.add("team/unit tests", Build(ago(hours=1), A))
    pasted = f"{jenkins.url}/view/all/job/team/job/unit%20tests/1/console"
    form = {
        "url": pasted,
        "user": jenkins.user,
        "token": f" {jenkins.token} ",
        "jobs": f"{pasted}\r\nteam » unit tests",
    }
    assert client.post(page, form).url.startswith("/accounts/sign-in")
    admin_client.post(page, form)
    admin_client.post(page, form | {"token": ""})
    drain()
    server = JenkinsServer.objects.get()
    assert (server.url, server.jobs, Job.objects.count()) == (jenkins.url, ["team/unit tests"], 1)
    assert jenkins.token not in server.sealed_token + admin_client.get(page).text
    moved = admin_client.post(page, form | {"token": "", "url": "http://127.0.0.1:1"})
    assert "never sent to another URL" in text_of(moved)
    assert "not an http or https URL" in text_of(admin_client.post(page, form | {"url": "file:///tmp"}))
    admin_client.post(page, {"forget": ""})
    queue.retry_now(repository)
    drain()
    assert (JenkinsServer.objects.count(), Work.objects.count(), Repository.objects.count()) == (0, 0, 1)


@pytest.mark.parametrize(
    ("job", "action", "sha", "pull"),
    [
        ("PR-3-merge", {"revision": {"pullHash": B}}, B, 3),
        (
            "test",
            {"parameters": [{"name": "ghprbActualCommit", "value": B}, {"name": "ghprbPullId", "value": "4"}]},
            B,
            4,
        ),
        ("test", {"parameters": [{"name": "GIT_REMOTE_REF", "value": "refs/pull/5/head"}]}, A, 5),
        ("test", {"parameters": 7, "causes": [None], "revision": "x"}, A, None),
    ],
)
def test_what_a_build_tested(job, action, sha, pull):
    reply = {"actions": [action, {"lastBuiltRevision": {"SHA1": A}, "remoteUrls": ["https://host/a/b.git"]}]}
    revision = parse_build(reply, BuildName(("ci", job), 1), "a/b", of_branch=False, any_remote=False).revision
    assert (revision.sha, revision.pull) == (sha, pull)


@pytest.mark.parametrize(
    ("cases", "outcome"),
    [
        ([{"status": "FIXED"}], Outcome.PASSED),
        ([{"status": "PASSED"}, {"status": "FAILED"}], Outcome.FAILED),
        ([{"status": "FAILED"}, {"status": "PASSED"}], Outcome.FLAKY),
        ([{"status": "PASSED", "flakyFailures": [{"message": "once"}]}], Outcome.FLAKY),
    ],
)
def test_tries_in_a_report(cases, outcome):
    reply = {"suites": [{"cases": [{"className": "test_a.TestA", "name": "test_x", **case} for case in cases]}]}
    assert parse_test_reports(reply, DEFAULT_LIMITS)[""].files[0].outcomes[0] == outcome


def test_a_configuration_known_only_from_the_report(jenkins, read):
    configurations = {"gpu=a": Build(ago(hours=1), A, **FAILING | {"result": None})}
    jenkins.add("test", Build(ago(hours=1), A, "UNSTABLE", configurations=configurations))
    jenkins.faults = {"gpu=a": Reply(404)}
    assert [(job.name, job.failed) for job in read("test")] == [("test (a)", True)]


def test_a_pull_request_on_github_gets_its_build_and_a_fork_is_known_as_one(world, sync, jenkins, client):
    pull = world.add_pull(ago(hours=2), fork="stranger/torch")
    repository = sync()
    PullRequest.objects.all().delete()
    jenkins.add(f"ci/PR-{pull.number}", Build(ago(hours=1), pull.head.sha, **FAILING))
    save_server(repository, jenkins.url, jenkins.user, jenkins.token, ["ci"])
    drain()
    answer = client.get(f"/api/v1/repos/{world.name}/pulls/{pull.number}").json()
    assert (answer["state"], [job["workflow"] for job in answer["jobs"]]) == ("blocked", ["Jenkins"])
    assert Job.objects.get().run.from_fork
