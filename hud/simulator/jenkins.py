"""A local Jenkins that serves the builds written into it, through the JSON API."""

import base64
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Self
from urllib.parse import quote

import orjson

from hud.simulator.formats.junit import Case
from hud.simulator.github.transport import HttpServer, Reply, Request

URL_PATTERN = re.compile(r"(?P<jobs>(?:/job/[^/]+)+)(?:/(?P<axes>[^/]+=[^/]*))?(?:/(?P<number>\d+))?/(?P<rest>.+)")
STATUSES = {"passed": "PASSED", "failed": "REGRESSION", "error": "FAILED", "skipped": "SKIPPED", "xfailed": "SKIPPED"}
# Like a real one behind a proxy, it calls itself by a name that cannot be reached.
OWN_NAME = "http://jenkins.invalid"
STAGE_SECONDS = 60


@dataclass
class Build:
    """A Jenkins build.

    With `stages` it is a pipeline, with `configurations` a matrix build, and otherwise a freestyle one.
    """

    started_at: datetime
    sha: str | None
    result: str | None = "SUCCESS"
    building: bool = False
    branch: str = "main"
    agent: str = ""
    seconds: int = 600
    console: str | None = None
    cases: Sequence[Case] = ()
    stages: dict[str, str] = field(default_factory=dict)
    configurations: dict[str, "Build"] = field(default_factory=dict)
    parameters: dict[str, str] = field(default_factory=dict)


class LocalJenkins:
    """A Jenkins server on 127.0.0.1, which serves from entering the context until leaving it."""

    def __init__(self, repository: str, user: str = "reader", token: str = "simulated-jenkins-token") -> None:
        self.repository = repository
        self.user = user
        self.token = token
        self.jobs: dict[str, dict[int, Build]] = {}
        self.multibranch: set[str] = set()
        self.faults: dict[str, Reply] = {}
        """The response to any request whose path contains the key."""
        self.requests: list[Request] = []

    def __enter__(self) -> Self:
        self._server = HttpServer(self._answer)
        self.url = self._server.url
        return self

    def __exit__(self, *_: object) -> None:
        self._server.close()

    def add(self, job: str, build: Build) -> Build:
        """Add a build to the named job, under the next build number."""
        builds = self.jobs.setdefault(job, {})
        builds[max(builds, default=0) + 1] = build
        return build

    def _answer(self, request: Request) -> Reply:
        """Respond with a planted fault, an authentication error, or the requested document."""
        self.requests.append(request)
        fault = next((reply for part, reply in self.faults.items() if part in request.path), None)
        if fault:
            return fault
        expected = base64.b64encode(f"{self.user}:{self.token}".encode()).decode()
        if request.headers.get("authorization") != f"Basic {expected}":
            return Reply(401 if "authorization" in request.headers else 403, b"<html>Authentication required</html>")
        document = None
        match = URL_PATTERN.fullmatch(request.path)
        if match:
            job = "/".join(match["jobs"].split("/")[2::2])
            if match["number"]:
                document = self._build_resource(job, int(match["number"]), match["axes"], match["rest"])
            else:
                document = self._listing(job, request.query.get("tree", ""))
        if document is None:
            return Reply(404, b"<html>Not Found</html>")
        return Reply(200, document.encode() if isinstance(document, str) else orjson.dumps(document))

    def _listing(self, job: str, tree: str) -> dict[str, Any] | None:
        """Return the JSON that lists a job's builds or a folder's jobs, or None if there is neither."""
        if job in self.jobs:
            page = re.search(r"\{(\d+),(\d+)\}", tree)
            first, last = map(int, page.groups()) if page else (0, None)
            return {"allBuilds": self._build_summaries(job)[first:last]}
        names = {name.removeprefix(f"{job}/").partition("/")[0] for name in self.jobs if name.startswith(f"{job}/")}
        children = [
            {"name": name, "lastBuild": next(iter(self._build_summaries(f"{job}/{name}")), None)}
            for name in sorted(names)
        ]
        kind = "WorkflowMultiBranchProject" if job in self.multibranch else "Folder"
        return {"_class": kind, "jobs": children} if children else None

    def _build_summaries(self, job: str) -> list[dict[str, int]]:
        """Return the number and start time of each of a job's builds, newest first."""
        builds = sorted(self.jobs.get(job, {}).items(), reverse=True)
        return [{"number": number, "timestamp": _milliseconds(build.started_at)} for number, build in builds]

    def _build_resource(self, job: str, number: int, axes: str | None, rest: str) -> dict[str, Any] | str | None:
        """Return what Jenkins serves at the path `rest` under a build, or None for a 404."""
        build = self.jobs.get(job, {}).get(number)
        build = build.configurations.get(axes) if build and axes else build
        if build is None:
            return None
        root = OWN_NAME + "".join(f"/job/{quote(name)}" for name in job.split("/"))
        children = {f"{root}/{axes}/{number}/": child for axes, child in build.configurations.items()}
        if rest == "api/json":
            runs = [{"number": number, "url": url, "result": child.result} for url, child in children.items()]
            return self._build_json(build) | {"number": number, "runs": runs}
        if rest == "wfapi/describe" and build.stages:
            return {"stages": [_stage(build, at, *stage) for at, stage in enumerate(build.stages.items())]}
        if rest == "testReport/api/json" and children:
            return {
                "childReports": [{"child": {"url": url}, "result": _report(item)} for url, item in children.items()]
            }
        if rest == "testReport/api/json" and build.cases:
            return _report(build)
        return build.console if rest == "consoleText" else None

    def _build_json(self, build: Build) -> dict[str, Any]:
        def checkout(sha: str, branch: str, repository: str) -> dict[str, Any]:
            revision = {"SHA1": sha, "branch": [{"name": f"refs/remotes/origin/{branch}"}]}
            return {"lastBuiltRevision": revision, "remoteUrls": [f"git@github.com:{repository}.git"]}

        return {
            **({"_class": "WorkflowRun"} if build.stages else {"_class": "FreeStyleBuild", "builtOn": build.agent}),
            "result": build.result,
            "building": build.building,
            "timestamp": _milliseconds(build.started_at),
            "duration": 0 if build.building else build.seconds * 1000,
            "actions": [
                {},
                {"parameters": [{"name": name, "value": value} for name, value in build.parameters.items()]},
                checkout("1" * 40, "main", "simulated/shared-library") if build.stages else {},
                checkout(build.sha, build.branch, self.repository) if build.sha else {},
            ],
        }


def _milliseconds(at: datetime) -> int:
    return round(at.timestamp() * 1000)


def _stage(build: Build, position: int, name: str, status: str) -> dict[str, Any]:
    """Return the JSON of a pipeline's stage. Stages run back to back."""
    start = _milliseconds(build.started_at)
    took = STAGE_SECONDS * 1000
    return {
        "name": name,
        "status": status,
        "execNode": "",
        "startTimeMillis": start + position * took,
        "durationMillis": took,
    }


def _report(build: Build) -> dict[str, Any]:
    """Return a build's test results in the JSON of Jenkins' JUnit plugin."""

    def case_json(case: Case) -> dict[str, Any]:
        *scope, name = case.test.replace(".py::", "::").replace("/", ".").split("::")
        error = {"errorDetails": case.message or None, "errorStackTrace": case.traceback or None}
        return {
            "className": ".".join(scope),
            "name": name,
            "duration": case.seconds,
            "status": STATUSES[case.outcome],
            **error,
        }

    return {"suites": [{"name": "pytest", "cases": [case_json(case) for case in build.cases]}] if build.cases else []}
