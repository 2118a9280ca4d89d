"""What Jenkins calls its builds and their results."""

import re
from dataclasses import dataclass
from urllib.parse import quote, unquote

from ingest.parsers.text import storable

WORKFLOW = "Jenkins"
EVENT = "jenkins"
CONCLUSIONS = {
    "SUCCESS": "success",
    "UNSTABLE": "failure",
    "FAILURE": "failure",
    "FAILED": "failure",
    "ABORTED": "cancelled",
    "NOT_BUILT": "skipped",
    "NOT_EXECUTED": "skipped",
}
PULL_JOB = re.compile(r"PR-([0-9]{1,9})(?:-merge|-head)?")
REF_PREFIX = re.compile(r"^(?:refs/heads/|(?:refs/)?remotes/[^/]+/|origin/)")
CLASSIC = re.compile(r"(?P<jobs>(?:/job/[^/?#]+)+)(?:/(?P<axes>[^/?#]+=[^/?#]*))?/(?P<number>[0-9]{1,9})(?:[/?#]|$)")
BLUE_OCEAN = re.compile(r"/blue/organizations/[^/]+/(?P<jobs>[^/]+)/detail/(?P<last>[^/]+)/(?P<number>[0-9]{1,9})\b")


def unescaped(text: str) -> str:
    """Decode percent escapes, into text that can be stored."""
    return storable(unquote(text))


def conclusion_of(result: str) -> str:
    """Return GitHub's word for the result of a build or a stage. An unknown one is kept, and is no failure."""
    return CONCLUSIONS.get(result.upper(), result.lower())


@dataclass(frozen=True)
class BuildName:
    """Identifies a build on a Jenkins server."""

    path: tuple[str, ...]
    """The folders and the job."""
    number: int

    @property
    def key(self) -> str:
        """The key of the build's run. It omits the server, which a comment and the settings may name differently."""
        return f"jenkins {'/'.join(self.path)} {self.number}"

    @property
    def title(self) -> str:
        """The build as people write it, like `pytorch/ci #12`."""
        return f"{'/'.join(map(unescaped, self.path))} #{self.number}"

    @property
    def pull(self) -> int | None:
        """The number of the pull request, if the job is named like `PR-123`."""
        match = PULL_JOB.fullmatch(self.path[-1])
        return int(match[1]) if match else None

    @property
    def project(self) -> str:
        """The name that the builds of all pull requests share."""
        return self.project_on("")

    def project_on(self, branch: str) -> str:
        """Return the name that the builds of all branches share, if this one's job is named after its branch."""
        is_branch = len(self.path) > 1 and (self.pull or unescaped(self.path[-1]) == branch)
        return "/".join(self.path[:-1] if is_branch else self.path)


def parse_build_url(url: str) -> BuildName | None:
    """Return the build that a URL of the classic pages or of Blue Ocean leads to, or None."""
    match = BLUE_OCEAN.search(url)
    if match:
        path = tuple(unescaped(match["jobs"]).split("/"))
        last = unescaped(match["last"])
        # A job without branches is named twice. A branch's job has its slashes escaped.
        return BuildName(path if last == path[-1] else (*path, last.replace("/", "%2F")), int(match["number"]))
    match = CLASSIC.search(url)
    if match:
        return BuildName(tuple(map(unescaped, match["jobs"].split("/")[2::2])), int(match["number"]))
    return None


def parse_axes_url(url: str) -> str:
    """Return the matrix configuration in a build's URL, like `gpu=mi300,python=3.12`, or an empty string."""
    match = CLASSIC.search(url)
    return unescaped(match["axes"] or "") if match else ""


def job_name(project: str, axes: str) -> str:
    """Return the name of a build's job: the project, with the values of any matrix axes in brackets."""
    values = [axis.partition("=")[2] for axis in axes.split(",")]
    return f"{project} ({', '.join(values)})" if axes else project


def plain_branch(ref: str) -> str:
    """Return a ref without a prefix such as `refs/heads/` or `origin/`."""
    return REF_PREFIX.sub("", ref)


def job_url_path(path: tuple[str, ...]) -> str:
    """Return the URL path of a job, like `/job/folder/job/name`."""
    return "".join(f"/job/{quote(name, safe='')}" for name in path)
