"""Asks one Jenkins server. Addresses are built from names, never taken from a reply, so credentials go nowhere else."""

import base64
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import quote

import orjson
import requests

from ingest.errors import UnreadableError
from ingest.limits import MB, capped
from ingest.parsers.jenkins_builds import parse_listing
from ingest.parsers.jenkins_names import BuildName, job_url_path
from ingest.records.jenkins import Listing
from ingest.sources.errors import MissingError, SourceError, TemporaryError, UnavailableError
from ingest.sources.http import Http, host_of, save_response

TIMEOUT_SECONDS = (5, 30)
MAX_JSON_BYTES = 256 * MB
PAGE_SIZE = 100
GATEWAY_STATUSES = (429, 502, 503, 504)
BUILD_FIELDS = (
    "number,result,building,inProgress,timestamp,duration,builtOn,runs[number,result,url],"
    "changeSet[items[commitId,msg,author[fullName]]],changeSets[items[commitId,msg,author[fullName]]],"
    "actions[causes[_class],parameters[name,value],queuingDurationMillis,revision[hash,pullHash],"
    "lastBuiltRevision[SHA1,branch[name]],remoteUrls]"
)
SUITE_FIELDS = (
    "suites[name,enclosingBlockNames,"
    "cases[className,name,status,duration,errorDetails,errorStackTrace,skippedMessage,"
    "flakyFailures[message,stackTrace]]]"
)


class JenkinsDownError(SourceError):
    """No request to this server will work for now."""


class JenkinsForbiddenError(SourceError):
    """These credentials may not read it."""


class Jenkins:
    def __init__(self, url: str, user: str = "", token: str = "") -> None:
        self.url = url
        self._http = Http(TIMEOUT_SECONDS, "its address")
        # Jenkins does not ask for credentials; it refuses a request that has none.
        pair = base64.b64encode(f"{user}:{token}".encode()).decode()
        self._headers = {"Authorization": f"Basic {pair}"} if token else {}

    def address(self, name: BuildName, axes: str = "") -> str:
        configuration = f"/{quote(axes, safe='=,')}" if axes else ""
        return f"{self.url}{job_url_path(name.path)}{configuration}/{name.number}/"

    def listing(self, path: tuple[str, ...], page: int = 0) -> Listing:
        """Builds come newest first."""
        part = f"{{{page * PAGE_SIZE},{(page + 1) * PAGE_SIZE}}}"
        tree = f"jobs[name,lastBuild[number,timestamp]],allBuilds[number,timestamp]{part}"
        return parse_listing(self._json(f"{self.url}{job_url_path(path)}/api/json", tree, "/".join(path)))

    def build(self, name: BuildName, axes: str = "") -> dict[str, Any]:
        return self._json(f"{self.address(name, axes)}api/json", BUILD_FIELDS, name.title)

    def stages(self, name: BuildName) -> dict[str, Any]:
        return self._json(f"{self.address(name)}wfapi/describe", "", f"the stages of {name.title}")

    def test_report(self, name: BuildName) -> dict[str, Any]:
        tree = f"{SUITE_FIELDS},childReports[child[url],result[{SUITE_FIELDS}]]"
        return self._json(f"{self.address(name)}testReport/api/json", tree, f"the test report of {name.title}")

    def download_console(self, name: BuildName, axes: str, target: Path, max_bytes: int) -> None:
        what = f"the log of {name.title}"
        with self._get(f"{self.address(name, axes)}consoleText", what) as response:
            save_response(response, target, what, max_bytes)

    def _json(self, url: str, tree: str, what: str) -> dict[str, Any]:
        body = bytearray()
        with self._get(f"{url}?tree={quote(tree, safe=',')}" if tree else url, what) as response:
            for chunk in capped(response.iter_content(MB), what, MAX_JSON_BYTES):
                body += chunk
        try:
            # A test's output can hold anything, and not every Jenkins mends it.
            reply = orjson.loads(body.decode(errors="replace"))
        except ValueError:
            reply = None
        if not isinstance(reply, dict):
            raise UnreadableError(f"{host_of(url)} did not answer with Jenkins's JSON for {what}")
        return reply

    @contextmanager
    def _get(self, url: str, what: str) -> Iterator[requests.Response]:
        host = host_of(url)
        try:
            with self._http.get(url, self._headers, stream=True) as response:
                self._check(response, host, what)
                yield response
        except UnavailableError as error:
            raise JenkinsDownError(str(error).rstrip(".")) from None
        except (TemporaryError, requests.RequestException):
            raise JenkinsDownError(f"the connection to {host} stalled or broke") from None

    def _check(self, response: requests.Response, host: str, what: str) -> None:
        status = response.status_code
        answer = f"{host} answered {status} for {what}"
        if status in (401, 403):
            remedy = "Check the user, the API token and its right to read" if self._headers else "Give an API token"
            raise JenkinsForbiddenError(f"{answer}. {remedy}", status)
        if response.is_redirect:
            place = response.headers["Location"].partition("?")[0]
            raise JenkinsForbiddenError(
                f"{answer}, leading to {place}. Give the server's final address, and an API token", status
            )
        if status == 404:
            raise MissingError(f"{answer}. Check the name; Jenkins also hides what the user may not read", status)
        if status != 200:
            raise (JenkinsDownError if status in GATEWAY_STATUSES else SourceError)(answer, status)
