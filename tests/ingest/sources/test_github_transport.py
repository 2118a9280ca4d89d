"""Replies that the simulator never gives, from a server that says exactly what a test tells it to."""

import threading
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer

import orjson
import pytest

from ingest.sources.errors import PausedError, SourceError
from ingest.sources.github import GitHub, RunCursor
from ingest.sources.github_transport import GitHubTransport
from tests.support.github_responses import NoRateLimitStore, run_json

NOW = datetime(2026, 1, 1, tzinfo=UTC)


@pytest.fixture
def server():
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            scripted.seen.append((self.path, self.headers.get("Authorization")))
            status, headers, body = scripted.replies.pop(0)
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body if isinstance(body, bytes) else orjson.dumps(body))

        def log_message(self, *arguments):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as scripted:
        scripted.replies = []
        scripted.seen = []
        scripted.url = f"http://127.0.0.1:{scripted.server_port}"
        scripted.client = GitHub(
            GitHubTransport(f"{scripted.url}/api/v3", "token", NoRateLimitStore(), lambda: NOW), "a/b"
        )
        threading.Thread(target=scripted.serve_forever, args=(0.01,), daemon=True).start()
        yield scripted
        scripted.shutdown()


def test_a_renamed_repository_is_followed_with_the_token(server):
    server.replies = [
        (301, {"Location": f"{server.url}/api/v3/repositories/1/actions/runs/7"}, {}),
        (200, {}, run_json()),
    ]
    assert server.client.run(7).id == 7
    assert server.seen[1] == ("/api/v3/repositories/1/actions/runs/7", "Bearer token")


def test_a_next_link_to_another_host_is_asked_of_the_configured_one(server):
    link = {"Link": '<https://inside.invalid/api/v3/repositories/1/files?page=2>; rel="next"'}
    server.replies = [(200, link, [{"filename": "a"}]), (200, {}, [{"filename": "b"}])]
    assert server.client.pull_files(1) == ["a", "b"]


@pytest.mark.parametrize("status", [403, 429])
@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({"Retry-After": "7", "x-ratelimit-remaining": "0", "x-ratelimit-reset": "1767229200"}, 7),
        ({"x-ratelimit-remaining": "0", "x-ratelimit-reset": "1767229200"}, 3601),
        ({}, 60),
    ],
)
def test_a_rate_limit_pauses_for_as_long_as_github_says(server, status, headers, seconds):
    server.replies = [(status, headers, {"message": "You have exceeded a secondary rate limit."})]
    with pytest.raises(PausedError) as raised:
        server.client.run(7)
    assert raised.value.until == NOW + timedelta(seconds=seconds)


def test_a_secondary_limit_that_repeats_doubles_the_pause(server):
    pauses = []
    for _ in range(3):
        server.replies = [(403, {}, {"message": "secondary rate limit"})]
        with pytest.raises(PausedError) as raised:
            server.client.run(7)
        pauses.append((raised.value.until - NOW).seconds)
    assert pauses == [60, 120, 240]


def test_a_missing_permission_is_named(server):
    server.replies = [(403, {"X-Accepted-GitHub-Permissions": "actions=read"}, {"message": "Resource not accessible"})]
    with pytest.raises(SourceError, match="Give the token the permission actions=read"):
        server.client.run(7)


def test_a_web_page_in_place_of_the_api_is_explained(server):
    server.replies = [(200, {}, b"<html>Sign in</html>")]
    with pytest.raises(SourceError, match="Check that GITHUB_API_URL"):
        server.client.repository()


def test_a_failed_download_does_not_name_its_signed_url(server, tmp_path):
    server.replies = [(302, {"Location": f"{server.url}/blob?sig=SECRET"}, b""), (400, {}, b"")]
    with pytest.raises(SourceError) as raised:
        server.client.download_log(1, tmp_path / "log", 100)
    assert ("SECRET" in str(raised.value), server.seen[1]) == (False, ("/blob?sig=SECRET", None))


def test_a_download_follows_a_relative_url_out_of_the_api_without_the_token(server, tmp_path):
    server.replies = [(302, {"Location": "/_services/blob"}, b""), (200, {}, b"text")]
    server.client.download_log(1, tmp_path / "log", 100)
    assert ((tmp_path / "log").read_bytes(), server.seen[1]) == (b"text", ("/_services/blob", None))


def test_a_malformed_item_costs_only_itself(server):
    server.replies = [
        (200, {}, {"total_count": "2,500+", "workflow_runs": [run_json(created_at="soon"), run_json(id=8)]})
    ]
    runs, following = server.client.runs(None, NOW, RunCursor())
    assert ([run.id for run in runs], len(server.client.unread), following) == ([8], 1, RunCursor(page=2))


def test_pull_requests_of_other_repositories_are_not_the_runs_own(server):
    pulls = [{"number": n, "head": {"ref": "fix"}, "base": {"repo": {"id": repo}}} for n, repo in ((5, 99), (6, 1))]
    server.replies = [(200, {}, run_json(pull_requests=pulls))]
    assert server.client.run(7).open_pulls == [6]


def test_step_times_with_an_offset_are_read_as_utc(server):
    step = {"name": "x", "started_at": "2025-12-31T16:00:00.000-08:00", "completed_at": "2026-01-01T00:01:00Z"}
    server.replies = [(200, {}, {"jobs": [{"id": 2**40, "status": "completed", "runner_name": "", "steps": [step]}]})]
    (job,) = server.client.jobs(7)
    assert (job.steps[0].started_at, job.steps[0].seconds, job.runner_name) == (NOW, 60, None)
