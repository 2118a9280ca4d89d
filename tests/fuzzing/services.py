"""Gives the fuzzer's input to the clients of GitHub and S3 as their reply, with no socket."""

from contextlib import suppress
from copy import copy
from datetime import UTC, datetime
from functools import partial

import requests

from ingest.parsers import github_responses as responses
from ingest.parsers.bot_commands import read_command
from ingest.parsers.executions import duration_seconds, queue_seconds, without_copies
from ingest.parsers.github_values import MALFORMED_ERRORS
from ingest.parsers.refs import run_target
from ingest.sources import github_webhooks as webhooks
from ingest.sources.errors import SourceError
from ingest.sources.github import GitHub, RunCursor
from ingest.sources.github_comments import comments_of, read_comment
from ingest.sources.github_issues import changed_issues, read_issue
from ingest.sources.github_transport import GitHubTransport
from ingest.sources.github_writing import GitHubWriter
from ingest.sources.s3 import S3Copies, attempt_from_key
from tests.support.github_responses import NoRateLimitStore

SOME_DAY = datetime(2026, 3, 2, tzinfo=UTC)
ADDRESS = "http://github.invalid"
TRANSPORT = GitHubTransport(ADDRESS, "token", NoRateLimitStore(), lambda: SOME_DAY)


class OneReply:
    """Stands in for `Http`. A second request, as for the next page, finds nothing. The header `refused` makes a 403."""

    def __init__(self, body, headers):
        self._body = body
        self._headers = headers
        self._asked = False

    def request(self, *_, **__):
        response = requests.Response()
        response.headers.update(self._headers)
        response.status_code = 404 if self._asked else 403 if "refused" in self._headers else 200
        response._content = self._body
        response.url = ADDRESS
        response.reason = ""
        self._asked = True
        return response

    get = request


def _runs(github):
    runs, cursor = github.runs(None, SOME_DAY, RunCursor(10))
    return runs, cursor, [run_target(run, "main", bool) for run in runs]


def _jobs(github):
    jobs = without_copies(github.jobs(1))
    steps = [round(step.seconds or 0) for job in jobs for step in job.steps]
    return jobs, {"seconds": [*map(queue_seconds, jobs), *map(duration_seconds, jobs), *steps]}


QUESTIONS = (
    GitHub.repository,
    GitHub.workflows,
    _runs,
    _jobs,
    lambda github: github.failure_annotations(1),
    lambda github: github.artifacts(1),
    lambda github: list(github.commits("main")),
    lambda github: github.commit_files("a"),
    lambda github: github.compare("a", "b"),
    lambda github: github.pull(1),
    lambda github: github.pull_files(1),
    lambda github: comments_of(github, 1),
    lambda github: list(changed_issues(github, SOME_DAY)),
    lambda github: GitHubWriter(github).token_login(),
    lambda github: GitHubWriter(github).token_may_push(),
    lambda github: GitHubWriter(github).may_write("a"),
    lambda github: GitHubWriter(github).workflow_file("a.yml"),
    lambda github: GitHubWriter(github).add_comment(1, "a"),
)


def github_answering(body, headers=()):
    # A new transport would spend most of the time on making its session.
    transport = copy(TRANSPORT)
    transport.http = OneReply(body, headers)
    transport._secondary_streaks = copy(TRANSPORT._secondary_streaks)
    return GitHub(transport, "example/torch")


def github_reply(data):
    """Lines of headers, then a line of JSON. It answers every question, so most get the wrong kind of reply."""
    *lines, body = data.split(b"\n")
    headers = dict(line.decode("latin-1").partition(": ")[::2] for line in lines)
    answers = []
    for ask in QUESTIONS:
        github = github_answering(body, headers)
        with suppress(SourceError):
            answers.append((ask(github), github.unread))
    return answers


PARTS_OF_A_WEBHOOK = (
    ("workflow_job", responses.read_job),
    ("workflow_run", responses.read_run),
    ("pull_request", responses.read_pull),
    ("issue", read_issue),
    ("comment", read_comment),
    ("comment", partial(read_command, handle="gpu-hud")),
)


def webhook(data):
    payload = webhooks.read_payload(webhooks.extract_json(data))
    found = [webhooks.repository_names(payload), [webhooks.subject_of(event, payload) for event in webhooks.SUBJECTS]]
    for key, read in PARTS_OF_A_WEBHOOK:
        with suppress(*MALFORMED_ERRORS):
            found.append(read(payload[key]))
    return found


def s3_listing(data):
    with suppress(SourceError):
        keys = S3Copies(OneReply(data, {}), "example/torch", ADDRESS, ADDRESS).artifact_keys(1)
        return keys, {"attempt": [*map(attempt_from_key, keys)]}
    return None
