import json
import os
import re
import subprocess
import sys
from dataclasses import replace
from datetime import timedelta

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.core.management import CommandError, call_command

from hud.accounts.models import ApiToken
from hud.accounts.services.tokens import create_token
from hud.ci.models import Job, PullRequest, TrunkCommit
from hud.core.models import Repository, Work
from hud.core.services.throttle import Throttle
from hud.integrations.jenkins.services.polling import save_server
from hud.simulator.formats.junit import Case, junit_xml
from hud.simulator.formats.usage_log import Sample, usage_log
from hud.simulator.jenkins import Build, LocalJenkins
from hud.sync.services.local_repositories import add_local_repository
from hud.sync.services.polling import schedule_polls
from tests.support.clock import ago
from tests.support.pages import crawl, text_of
from tests.support.processes import environment, hud
from tests.support.servers import find_program
from tests.support.work import drain

A = "a" * 40
B = "b" * 40
TEST = "test_nn.py::TestNN::test_x"
PASSED = junit_xml([Case(TEST)])
FAILED = junit_xml([Case(TEST, "failed", message="AssertionError: off by one")])
LOG = f"FAILED test/{TEST} - AssertionError: off by one\n".encode()
USAGE = b'{"time": "2025-01-01T00:00:00", "total_cpu_percent": 50.0}\n'
ROUTE = "/api/v1/repos/a/b/uploads"
SUITE = """
tries = []
def test_steady(): pass
def test_broken(): assert 1 == 2
def test_flaky():
    tries.append(1)
    assert len(tries) > 1
"""


@pytest.fixture(autouse=True)
def outside_any_ci(monkeypatch):
    for name in list(os.environ):
        if name.startswith(("GITHUB_", "JENKINS_", "BUILD_", "HUD_SERVER", "HUD_UPLOAD")):
            monkeypatch.delenv(name)


@pytest.fixture
def token(db, github):
    return create_token(add_local_repository("a/b", private=False), "bench", "upload", "root")


@pytest.fixture
def post(client, token):
    def post(files, token=token, route=ROUTE, **facts):
        parts = [SimpleUploadedFile(name, content) for name, content in files.items()]
        return client.post(route, {"sha": A, **facts, "files": parts}, headers={"Authorization": f"Bearer {token}"})

    return post


@pytest.fixture
def upload(db, github, tmp_path):
    def upload(files, *flags, paths=None):
        for name, content in files.items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_bytes(content)
        call_command("upload", *(tmp_path / name for name in paths or files), *flags)

    return upload


@pytest.mark.slow
@pytest.mark.real_clock
def test_real_pytest_runs_with_reruns_go_through_a_server_and_show_as_flaky(
    live_server, github, tmp_path, client, capsys
):
    call_command("token", "a/b", "--public")
    on_bench = environment(tmp_path / "bench", HUD_SERVER=live_server.url, HUD_UPLOAD_TOKEN=capsys.readouterr().out)
    (tmp_path / "test_gpu.py").write_text(SUITE)
    command = [sys.executable, "-m", "pytest", "-p", "rerunfailures", "--reruns=2", "--junitxml=out/report.xml"]
    # One flake could be chance, so a test is called flaky after two.
    for sha in (A, B):
        run = subprocess.run(command, cwd=tmp_path, env={"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}, capture_output=True)
        (tmp_path / "out/pytest.log").write_bytes(run.stdout)
        sent = hud("upload", tmp_path / "out", "--repo=a/b", f"--sha={sha}", f"--result={run.returncode}", env=on_bench)
        assert (sent.returncode, sent.stderr) == (0, "")
    drain()
    job = client.get("/api/v1/repos/a/b/jobs").json()["items"][0]
    assert job["tests"] == {"passed": 1, "failed": 1, "flaky": 1, "skipped": 0}
    assert [failure["test"] for failure in job["failures"]] == ["test_gpu.py::test_broken"]
    flaky = client.get("/api/v1/repos/a/b/tests?state=flaky").json()["items"]
    assert [item["test"] for item in flaky] == ["test_gpu.py::test_flaky"]
    assert "test_flaky" in text_of(client.get("/repos/a/b/flaky"))
    with pytest.raises(CommandError, match=r"answered 401\. The token is missing, wrong"):
        call_command("upload", tmp_path / "out", "--repo=a/b", f"--server={live_server.url}", "--token=wrong")


def test_sending_twice_stores_once(post):
    files = {"r.xml": FAILED, "job.txt": LOG, "usage_log.txt": USAGE}
    facts = {"lane": "unit", "host": "bench-1", "gpu": "gfx942", "image": "rocm/pytorch:1", "shard": "2 of 3"}
    first = post(files, **facts).json()
    second = post(files, **facts).json()
    assert (first["created"], first["errors"]) == (True, [])
    assert second == first | {"created": False}
    job = Job.objects.get()
    assert (job.lane.name, job.shard, job.host, job.gpu) == ("Uploads / unit", 2, "bench-1", "mi300")
    assert (job.image, job.usage.summary["cpu_avg"], job.failures.get().line) == ("rocm/pytorch:1", 50, 1)


def an_hour_on_four_gpus(start):
    return usage_log(start, [Sample(gpus=(80,) * 4)] * 61, interval=60)


def test_a_usage_log_gives_an_upload_its_times_and_gpus(upload, client):
    start = ago(days=2).replace(microsecond=0)
    for _ in range(2):
        upload({"report.xml": PASSED, "usage_log.txt": an_hour_on_four_gpus(start)}, "--repo=a/b")
    drain()
    job = Job.objects.get()
    assert (abs(job.started_at - start) <= timedelta(minutes=1), job.duration_seconds) == (True, 3600)
    assert client.get("/repos/a/b/utilization").context["total"].hours == 4
    assert client.get("/repos/a/b/lanes").context["lanes"].rows[0].gpu_hours == 4
    assert "/repos/a/b/utilization" in client.get("/repos/a/b/lanes").text


@pytest.mark.parametrize("case", ["clock ahead", "start given", "end given", "sent later"])
def test_a_usage_log_gives_an_upload_its_length_whatever_else_dates_it(post, case):
    stated = {"start given": {"started": ago(days=9)}, "end given": {"finished": ago(days=9)}}.get(case, {})
    if case == "sent later":
        post({"r.xml": FAILED}, run="7")
    log = an_hour_on_four_gpus(ago(hours=-8 if case == "clock ahead" else 48))
    post({"r.xml": FAILED, "usage_log.txt": log}, run="7", **stated)
    job = Job.objects.get()
    assert (job.duration_seconds, job.monitored_gpus, job.queue_seconds) == (3600, 4, None)
    assert job.failures.get().happened_at == job.created_at < ago(hours=-1)
    assert set(stated.values()) <= {job.started_at, job.completed_at}


def test_parts_of_one_run_are_one_job_and_other_files_are_a_new_one(post):
    post({"r.xml": FAILED}, run="7")
    assert post({"usage_log.txt": USAGE, "a.log": b"fine\n"}, run="7").json()["conclusion"] == "failure"
    assert Job.objects.count() == 1
    post({"r.xml": PASSED})
    drain()
    assert Job.objects.get(failed=True).judgement.verdict == "flaky"


def test_a_wrong_token_gets_401(post, client, token):
    other = create_token(add_local_repository("a/other", private=True), "bench", "upload", "root")
    refused = [post({"r.xml": PASSED}, token=wrong) for wrong in ("", "hud_nope", other)]
    refused += [client.post(ROUTE), post({"r.xml": PASSED}, route="/api/v1/repos/a/nothing/uploads")]
    assert [response.status_code for response in refused] == [401] * 5
    assert not Job.objects.exists()


def test_a_token_does_only_what_its_scope_says_in_its_own_repository(post, token, client, settings, capsys):
    post({"r.xml": PASSED})
    add_local_repository("a/other", private=True)
    Repository.objects.update(private=True)
    settings.HUD_REQUIRE_LOGIN = True
    call_command("token", "a/b", "--scope", "read")
    reader = capsys.readouterr().out.strip()

    def get(route, token):
        return client.get(f"/api/v1/repos/{route}", headers={"Authorization": f"Bearer {token}"})

    assert get("a/b/jobs", reader).json()["count"] == 1
    assert get("a/b/branch-tests", reader).status_code == 200
    refused = [get("a/b/jobs", token), get("a/b/jobs", f"{reader}0"), post({"r.xml": FAILED}, token=reader)]
    refused += [get("a/other/jobs", reader), get("a/nothing/jobs", reader)]
    assert [response.status_code for response in refused] == [401] * 5
    assert client.get("/repos/a/b/", headers={"Authorization": f"Bearer {reader}"}).status_code == 302
    assert ApiToken.objects.get(scope="read").used_at


def test_limits(post, settings, monkeypatch):
    settings.HUD_LIMITS = replace(settings.HUD_LIMITS, upload_bytes=2048)
    response = post({"r.xml": PASSED + b" " * 2048})
    assert (response.status_code, response.json()["detail"]) == (413, "The upload is larger than the limit of 2 KB.")
    monkeypatch.setattr("hud.integrations.uploads.api.UPLOAD_THROTTLE", Throttle("uploads", 1, timedelta(minutes=1)))
    assert [post({"r.xml": PASSED}).status_code for _ in range(2)] == [200, 429]


def test_an_unreadable_file_is_named_and_the_others_are_kept(post):
    answer = post({"good.xml": PASSED, "cut.xml": b"<testsuite><testca", "core": b"\x7fELF\0\1\2"}).json()
    assert [error.split()[0] for error in answer["errors"]] == ["cut.xml", "core"]
    assert (answer["tests"]["passed"], answer["conclusion"]) == (1, "unknown")
    assert Job.objects.get().notices.count() == 2
    nothing = post({"empty.xml": b""})
    assert (nothing.status_code, nothing.json()["detail"]) == (422, "Nothing is stored: empty.xml is empty.")


@pytest.mark.parametrize(
    "facts",
    [{"sha": "abc123"}, {"result": "meh"}, {"url": "javascript:1"}, {"finished": "2999-01-01"}, {"shard": "0/2"}],
)
def test_a_bad_field_is_named(post, facts):
    response = post({"r.xml": PASSED}, **facts)
    assert (response.status_code, response.json()["detail"][0]["loc"][-1]) == (422, *facts)


def test_tokens_are_made_once_stored_hashed_and_revoked(post, admin_client, client):
    page = "/repos/a/b/tokens"
    assert client.post(page, {"name": "x"}).status_code == 302
    new = re.search(r"hud_\w{48}", admin_client.post(page, {"name": "MI300 bench", "scope": "upload"}).text)[0]
    assert new not in admin_client.get(page).text + str(list(ApiToken.objects.values()))
    assert post({"r.xml": PASSED}, token=new).status_code == 200
    admin_client.post(f"{page}/{ApiToken.objects.get(name='MI300 bench').pk}/revoke")
    assert post({"r.xml": PASSED}, token=new).status_code == 401


@pytest.mark.slow
def test_a_folder_gives_a_dashboard_without_github(upload, tmp_path, github, client, settings):
    settings.GITHUB_TOKEN = ""
    for days, report in ((1, FAILED + b" "), (3, PASSED), (2, FAILED)):
        (tmp_path / f"{days}.xml").write_bytes(report)
        os.utime(tmp_path / f"{days}.xml", (ago(days=days).timestamp(),) * 2)
    upload({}, "--each", paths=["2.xml"])
    upload({}, "--each", paths=["1.xml", "2.xml", "3.xml"])
    shas = TrunkCommit.objects.order_by("position").values_list("commit__sha", flat=True)
    assert [Job.objects.get(sha=sha).created_at for sha in shas] == [ago(days=3), ago(days=2), ago(days=1)]
    call_command("sync", "local/results")
    schedule_polls()
    drain()
    assert (github.requests, list(Work.objects.filter(needs_github=True))) == ([], [])
    assert client.get("/api/v1/repos/local/results/incidents").json()["items"][0]["suspect_commits"] == [shas[1]]
    pages = crawl(client, "/")
    assert {url: page.status_code for url, page in pages.items() if page.status_code != 200} == {}
    assert "Up to date." in text_of(pages["/repos/local/results/status"])
    assert not [url for url, page in pages.items() if re.search("Not synced|first sync", page.text)]


def test_the_command_names_what_it_cannot_read(upload):
    files = {"out/good.xml": PASSED, "out/bad.xml": b"", "out/notes.txt": b"secret", "page.xml": b"<html/>"}
    with pytest.raises(CommandError) as raised:
        upload(files, paths=["out", "page.xml", "absent.xml"])
    for part in (
        "out/bad.xml is empty",
        "page.xml is not a JUnit report",
        "absent.xml cannot be read",
        "rest is stored",
    ):
        assert part in str(raised.value)
    job = Job.objects.get()
    assert (job.report.passed, hasattr(job, "log")) == (1, False)


@pytest.mark.real_clock
def test_a_checkout_names_the_repository_and_the_commit(upload, tmp_path):
    def git(*arguments):
        identity = ["-c", "user.name=Bench", "-c", "user.email=bench@example.com", "-c", "commit.gpgsign=false"]
        return subprocess.check_output([find_program("git"), *identity, *arguments], cwd=tmp_path, text=True).strip()

    git("init", "-q", "-b", "master")
    git("remote", "add", "origin", "git@example.com:team/kernels.git")
    git("commit", "-q", "--allow-empty", "-m", "Tune the GEMM")
    upload({"r.xml": PASSED})
    upload({"r.xml": PASSED}, "--sha", git("rev-parse", "--short", "HEAD"))
    commit = TrunkCommit.objects.get(branch="master", repository__slug="team/kernels").commit
    assert (commit.sha, commit.title, Job.objects.count()) == (git("rev-parse", "HEAD"), "Tune the GEMM", 1)


def on_actions(monkeypatch, **variables):
    for name, value in {"GITHUB_ACTIONS": "true", "GITHUB_WORKFLOW": "rocm", "GITHUB_JOB": "test", **variables}.items():
        monkeypatch.setenv(name, str(value))


def test_on_actions_a_pull_request_is_named_by_its_head(upload, monkeypatch, tmp_path, client):
    (tmp_path / "event").write_text(json.dumps({"pull_request": {"number": 9, "head": {"sha": B}}}))
    on_actions(monkeypatch, GITHUB_REPOSITORY="a/b", GITHUB_SHA=A, GITHUB_HEAD_REF="fix", GITHUB_RUN_ID=5)
    on_actions(monkeypatch, GITHUB_EVENT_PATH=tmp_path / "event", RUNNER_NAME="gpu-1", GITHUB_RUN_ATTEMPT=2)
    upload({"r.xml": FAILED}, "--host", "bench-2")
    job = Job.objects.get()
    assert (job.sha, job.pull, job.branch, job.attempt, job.host, job.lane.name) == (
        B,
        9,
        "fix",
        2,
        "bench-2",
        "rocm / test",
    )
    assert PullRequest.objects.get().head_sha == B
    assert client.get("/api/v1/repos/a/b/pulls/9").json()["state"] == "blocked"


def test_on_jenkins_an_upload_and_the_api_give_one_job(upload, monkeypatch):
    with LocalJenkins("a/b") as jenkins:
        variables = {
            "JENKINS_URL": jenkins.url,
            "BUILD_URL": f"{jenkins.url}/job/ci/job/main/1/",
            "BRANCH_NAME": "main",
        }
        for name, value in (
            variables | {"GIT_COMMIT": A, "GIT_URL": "https://h/a/b.git", "NODE_NAME": "gpu-1"}
        ).items():
            monkeypatch.setenv(name, value)
        upload({"r.xml": PASSED, "usage_log.txt": USAGE})
        jenkins.multibranch.add("ci")
        jenkins.add("ci/main", Build(ago(hours=1), A, "FAILURE", stages={"Test": "FAILED"}))
        save_server(Repository.objects.get(), jenkins.url, jenkins.user, jenkins.token, ["ci"])
        drain()
    job = Job.objects.get()
    assert (job.lane.name, job.failed, job.host, job.report.passed, len(job.steps)) == (
        "Jenkins / ci",
        True,
        "gpu-1",
        1,
        1,
    )


def test_a_local_repository_is_read_from_github_once_it_is_synced(upload, world, sync):
    upload({"r.xml": PASSED}, "--repo", world.name, "--sha", A)
    assert (sync().local, Job.objects.count()) == (False, 1)
    with pytest.raises(CommandError, match="needs the `sha`"):
        upload({"r.xml": FAILED}, "--repo", world.name)


def test_a_job_of_actions_that_is_read_from_github_gets_the_files_itself(upload, world, sync, monkeypatch):
    sync()
    commit = world.add_commit(ago(hours=1))
    run = world.add_run(commit, workflow="rocm")
    world.add_job(run, "test (mi200)", runner="gpu-1")
    sender = world.add_job(run, "test (mi300)", runner="gpu-2")
    on_actions(
        monkeypatch, GITHUB_REPOSITORY=world.name, GITHUB_SHA=commit.sha, GITHUB_RUN_ID=run.id, RUNNER_NAME="gpu-2"
    )
    upload({"r.xml": PASSED})
    assert (Job.objects.count(), Job.objects.get(report__passed=1).id) == (2, sender.id)
