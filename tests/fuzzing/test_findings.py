"""Input on which the fuzzer has made a parser fail."""

import math

import orjson
import pytest

from ingest.errors import UnreadableError
from ingest.parsers.executions import queue_seconds
from ingest.parsers.github_responses import read_job
from ingest.parsers.jenkins_names import BuildName, parse_axes_url, parse_build_url
from ingest.parsers.logs.rules import load_rules
from ingest.parsers.path_filters import read_path_filter
from ingest.sources.errors import PausedError, SourceError
from ingest.sources.github import RunCursor
from ingest.sources.github_issues import read_issue
from ingest.sources.s3 import attempt_from_key
from tests.fuzzing.services import SOME_DAY, github_answering
from tests.fuzzing.targets import TARGETS
from tests.ingest.parsers.samples import case, suite
from tests.support.github_responses import run_json


def jenkins(**reply):
    return TARGETS["jenkins"].parse(orjson.dumps(reply))


def test_a_checkout_whose_remotes_are_no_list_still_gives_its_commit():
    build, *_ = jenkins(actions=[{"lastBuiltRevision": {"SHA1": "a" * 40}, "remoteUrls": 1}])
    assert build.revision.sha == "a" * 40


def test_an_escaped_nul_in_a_builds_address_is_dropped():
    url = "http://ci.example.com/job/a%00/gpu=mi%00300/2/"
    assert (parse_build_url(url), parse_axes_url(url)) == (BuildName(("a",), 2), "gpu=mi300")


def test_yamls_escapes_give_no_path_filter_that_cannot_be_stored():
    assert read_path_filter(rb'on: {pull_request: {paths: ["a\x00", "b\ud800"]}}') == ["a", "b?"]


def test_a_duration_that_would_overflow_a_sum_is_unknown():
    *_, reports = jenkins(suites=[{"cases": [{"name": "a", "status": "PASSED", "duration": 2**63}]}])
    bundle, *_ = TARGETS["junit"].parse(suite(case("a", attributes='time="1e308"')).encode())
    assert [math.isnan(report.files[0].seconds[0]) for report in (reports[""], bundle.report)] == [True, True]


@pytest.mark.parametrize("body", [b"{}", b"[]", b"null", b'{"workflows": 1}'])
def test_a_reply_of_the_wrong_kind_points_to_the_address_of_the_api(body):
    with pytest.raises(SourceError, match="Check GITHUB_API_URL"):
        github_answering(body).workflows()


@pytest.mark.parametrize("number", ["9" * 20, "9" * 5000], ids=len)
@pytest.mark.parametrize("header", ["retry-after", "x-ratelimit-reset"])
def test_a_rate_limit_without_a_credible_end_pauses_for_a_minute(header, number):
    headers = {"refused": "", "x-ratelimit-limit": "1", "x-ratelimit-remaining": "0", header: number}
    with pytest.raises(PausedError) as raised:
        github_answering(b'{"message": "rate limit"}', headers).repository()
    assert (raised.value.until - SOME_DAY).total_seconds() == 60


@pytest.mark.parametrize(
    "fields",
    [
        {"id": 2**63},
        {"run_attempt": 2**31},
        {"head_sha": 0.5},
        {"head_sha": "a" * 65},
        {"created_at": "0001-01-01T00:00:00+01:00"},
    ],
)
def test_a_run_that_cannot_be_stored_costs_only_itself(fields):
    github = github_answering(orjson.dumps({"workflow_runs": [run_json(**fields), run_json(id=8)]}))
    runs, _ = github.runs(None, SOME_DAY, RunCursor())
    assert ([run.id for run in runs], len(github.unread)) == ([8], 1)


def test_a_wait_of_decades_is_unknown():
    job = read_job({"id": 1, "status": "in_progress", "created_at": "1900-01-01", "started_at": "2026-03-02"})
    assert queue_seconds(job) is None


def test_an_issue_has_no_nul_in_its_labels_and_its_times_in_utc():
    issue = read_issue({"number": 1, "title": "", "state": "open", "labels": ["a\0"], "created_at": "2026-03-02"})
    assert (issue.labels, issue.created_at) == (["a"], SOME_DAY)


def test_a_listing_of_s3_in_an_unknown_encoding_or_with_an_endless_attempt_is_no_crash():
    assert TARGETS["s3"].parse(b'<?xml version="1.0" encoding="UTF-1"?><a/>') is None
    assert attempt_from_key(f"a/b/1/{'9' * 5000}/artifact/c.zip") == 1


@pytest.mark.parametrize("number", ["9" * 18, "9" * 5000], ids=len)
def test_an_operators_endless_number_is_refused(number):
    with pytest.raises(UnreadableError, match=r"at most 100,000|not valid TOML"):
        TARGETS["conventions"].parse(f"[[pools]]\npattern = 'a'\ngpus = {number}".encode())
    with pytest.raises(UnreadableError):
        load_rules(f"rule = {number}")
