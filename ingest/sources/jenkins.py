"""A client for one Jenkins server.

URLs are built from names and never taken from a response, so credentials go nowhere else.
"""

import base64
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import quote

import orjson
import requests

from ingest.errors import UnreadableError
from ingest.limits import MB, limit_chunks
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
    """The server is down, and no request to it will work for now."""


class JenkinsForbiddenError(SourceError):
    """The credentials are missing, or may not read what was requested."""


class Jenkins:
    """Reads jobs and builds through Jenkins's JSON API. `axes` selects one configuration of a matrix build."""

    def __init__(self, url: str, user: str = "", token: str = "") -> None:
        self.url = url
        self._http = Http(TIMEOUT_SECONDS, "its address")
        # Jenkins does not ask for credentials; it refuses a request that has none.
        pair = base64.b64encode(f"{user}:{token}".encode()).decode()
        self._headers = {"Authorization": f"Basic {pair}"} if token else {}

    def build_url(self, name: BuildName, axes: str = "") -> str:
        """Return the URL of a build's page, with a trailing slash."""
        configuration = f"/{quote(axes, safe='=,')}" if axes else ""
        return f"{self.url}{job_url_path(name.path)}{configuration}/{name.number}/"

    def listing(self, path: tuple[str, ...], page: int = 0) -> Listing:
        """Fetch a folder's jobs, or one page of a job's builds, newest first."""
        part = f"{{{page * PAGE_SIZE},{(page + 1) * PAGE_SIZE}}}"
        tree = f"jobs[name,lastBuild[number,timestamp]],allBuilds[number,timestamp]{part}"
        return parse_listing(self._json(f"{self.url}{job_url_path(path)}/api/json", tree, "/".join(path)))

    def build(self, name: BuildName, axes: str = "") -> dict[str, Any]:
        """Fetch a build's JSON."""
        return self._json(f"{self.build_url(name, axes)}api/json", BUILD_FIELDS, name.title)

    def stages(self, name: BuildName) -> dict[str, Any]:
        """Fetch the JSON of a pipeline build's stages."""
        return self._json(f"{self.build_url(name)}wfapi/describe", "", f"the stages of {name.title}")

    def test_report(self, name: BuildName) -> dict[str, Any]:
        """Fetch the JSON of a build's test results, with those of its matrix configurations."""
        tree = f"{SUITE_FIELDS},childReports[child[url],result[{SUITE_FIELDS}]]"
        return self._json(f"{self.build_url(name)}testReport/api/json", tree, f"the test report of {name.title}")

    def download_console(self, name: BuildName, axes: str, target: Path, max_bytes: int) -> None:
        """Save a build's console log as `target`."""
        what = f"the log of {name.title}"
        with self._get(f"{self.build_url(name, axes)}consoleText", what) as response:
            save_response(response, target, what, max_bytes)

    def _json(self, url: str, tree: str, what: str) -> dict[str, Any]:
        """Fetch a JSON object with the fields that `tree` selects. `what` names it in error messages."""
        body = bytearray()
        with self._get(f"{url}?tree={quote(tree, safe=',')}" if tree else url, what) as response:
            for chunk in limit_chunks(response.iter_content(MB), what, MAX_JSON_BYTES):
                body += chunk
        try:
            # A test's output can contain any bytes, and not every Jenkins replaces invalid ones.
            document = orjson.loads(body.decode(errors="replace"))
        except ValueError:
            document = None
        if not isinstance(document, dict):
            raise UnreadableError(f"{host_of(url)} did not answer with Jenkins's JSON for {what}")
        return document

    @contextmanager
    def _get(self, url: str, what: str) -> Iterator[requests.Response]:
        """Open a streamed GET, raising JenkinsDownError if the connection fails at any point."""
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
        """Raise the matching SourceError unless the status is 200."""
        status = response.status_code
        message = f"{host} answered {status} for {what}"
        if status in (401, 403):
            remedy = "Check the user, the API token and its right to read" if self._headers else "Give an API token"
            raise JenkinsForbiddenError(f"{message}. {remedy}", status)
        if response.is_redirect:
            location = response.headers["Location"].partition("?")[0]
            raise JenkinsForbiddenError(
                f"{message}, leading to {location}. Give the server's final address, and an API token", status
            )
        if status == 404:
            raise MissingError(f"{message}. Check the name; Jenkins also hides what the user may not read", status)
        if status in GATEWAY_STATUSES:
            raise JenkinsDownError(message, status)
        if status != 200:
            raise SourceError(message, status)
