"""A client for one repository's GitHub endpoints, which returns records."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import quote

from ingest.parsers import github_responses as responses
from ingest.parsers.github_values import MALFORMED_ERRORS
from ingest.records.ci import (
    ArtifactRecord,
    CommitComparison,
    CommitRecord,
    JobRecord,
    PullRecord,
    RepositoryRecord,
    RunRecord,
    WorkflowRecord,
)
from ingest.sources.errors import DiffTooLargeError, MissingError, SourceError, TemporaryError
from ingest.sources.github_transport import ApiResponse, GitHubTransport, Query

PAGE_SIZE = 100
SMALL_PAGE_SIZE = 30
UNFILTERED_PAGES = 10
FILTERED_PAGES = 10
"""GitHub gives only the first 1,000 results of a filtered list."""
MAX_COMPARED_FILES = 300
"""A comparison lists no more."""

T = TypeVar("T")


@dataclass(frozen=True)
class RunCursor:
    """A position in the list of runs, which is newest first.

    The newest pages are read unfiltered, since filtered lists come from an index that can be days behind. After
    that, each request asks for what is older than the last one gave. That never meets the cap on filtered
    results, and new runs cannot shift it.
    """

    page: int = 1
    before: datetime | None = None

    def after(self, oldest: datetime) -> "RunCursor":
        """Return the cursor of the next page, given the creation time of the oldest run on this one."""
        if self.before is None:
            return RunCursor(self.page + 1) if self.page < UNFILTERED_PAGES else RunCursor(before=oldest)
        if oldest < self.before:
            return RunCursor(before=oldest)
        # A whole page was created within one second.
        if self.page < FILTERED_PAGES:
            return RunCursor(self.page + 1, self.before)
        return RunCursor(before=datetime.fromtimestamp(oldest.timestamp() - 1, UTC))


class GitHub:
    """Reads one repository through GitHub's REST API.

    A `conditional` request sends the cached ETag, so it is free while nothing changes.
    """

    def __init__(self, transport: GitHubTransport, full_name: str) -> None:
        self.transport = transport
        self.root = f"/repos/{full_name}"
        self.unread: list[str] = []
        """Why items of a list were left out. The rest of the list is still given."""

    def repository(self) -> RepositoryRecord:
        """Fetch the repository."""
        return self.one(responses.read_repository, self.root, conditional=True)

    def workflows(self) -> list[WorkflowRecord]:
        """Fetch all of the repository's workflows."""
        return self.every(responses.read_workflow, f"{self.root}/actions/workflows", "workflows", conditional=True)

    def runs(
        self, workflow_id: int | None, since: datetime, cursor: RunCursor
    ) -> tuple[list[RunRecord], RunCursor | None]:
        """Fetch one page of runs, with the cursor of the next, or None once the pages reach back to `since`."""
        path = f"{self.root}/actions/workflows/{workflow_id}/runs" if workflow_id else f"{self.root}/actions/runs"
        query: dict[str, str | int] = {"per_page": PAGE_SIZE, "page": cursor.page}
        if cursor.before:
            query["created"] = f"{format_timestamp(since)}..{format_timestamp(cursor.before)}"
        response = self.transport.get(path, query, conditional=cursor.before is None)
        page = response.json()
        runs = self.each(responses.read_run, page, "workflow_runs")
        oldest = min((run.created_at for run in runs), default=None)
        # At the cap there is no next link, although there are more runs. Large counts may come as text.
        count = page.get("total_count")
        more = response.next_url or not isinstance(count, int) or count > cursor.page * PAGE_SIZE
        if more and oldest and oldest >= since:
            return runs, cursor.after(oldest)
        return runs, None

    def run(self, run_id: int) -> RunRecord:
        """Fetch one run."""
        return self.one(responses.read_run, f"{self.root}/actions/runs/{run_id}", conditional=True)

    def jobs(self, run_id: int, *, conditional: bool = False) -> list[JobRecord]:
        """Fetch the jobs of every attempt, with the copies that a partial re-run carries over."""

        def read(page_size: int) -> list[JobRecord]:
            query: Query = {"filter": "all", "per_page": page_size}
            path = f"{self.root}/actions/runs/{run_id}/jobs"
            return self.every(responses.read_job, path, "jobs", query, conditional=conditional)

        try:
            return read(PAGE_SIZE)
        except TemporaryError as error:
            # Large pages of jobs run into GitHub's own time limit.
            if error.status not in (502, 504):
                raise
            return read(SMALL_PAGE_SIZE)

    def failure_annotations(self, check_run_id: int) -> list[str]:
        """Fetch the messages of a check run's failure annotations. A missing check run has none."""
        try:
            messages = self.every(
                responses.read_failure_annotation, f"{self.root}/check-runs/{check_run_id}/annotations"
            )
        except MissingError:
            return []
        return [message for message in messages if message is not None]

    def artifacts(self, run_id: int) -> list[ArtifactRecord]:
        """Fetch the list of a run's artifacts."""
        return self.every(responses.read_artifact, f"{self.root}/actions/runs/{run_id}/artifacts", "artifacts")

    def download_log(self, job_id: int, target: Path, max_bytes: int) -> None:
        """Save a job's log as `target`."""
        self.transport.download(f"{self.root}/actions/jobs/{job_id}/logs", target, "the log", max_bytes)

    def download_artifact(self, artifact_id: int, name: str, target: Path, max_bytes: int) -> None:
        """Save an artifact's zip as `target`. `name` is for error messages."""
        self.transport.download(f"{self.root}/actions/artifacts/{artifact_id}/zip", target, name, max_bytes)

    def commits(self, ref: str, *, conditional: bool = False) -> Iterator[list[CommitRecord]]:
        """Yield pages of the history of `ref`, newest first, with the commits of merged branches among them."""
        try:
            for page in self.transport.pages(f"{self.root}/commits", {"sha": ref}, conditional=conditional):
                yield self.each(responses.read_commit, page)
        except SourceError as error:
            # 409 is an empty repository, and 404 a branch that is gone.
            if error.status not in (404, 409):
                raise

    def commit_files(self, sha: str) -> list[str]:
        """Fetch the paths of the first 300 files that a commit changes, or none if its diff is too large."""
        try:
            return self.one(responses.read_changed_files, f"{self.root}/commits/{sha}")
        except DiffTooLargeError:
            return []

    def compare(self, base: str, head: str) -> CommitComparison:
        """Fetch the merge base of two refs, and the files that `head` has changed since, if GitHub can list them."""
        path = f"{self.root}/compare/{quote(base)}...{quote(head)}"
        try:
            return self.one(responses.read_comparison, path, {"per_page": 1})
        except DiffTooLargeError:
            # Only the first page has the files.
            return self.one(responses.read_comparison, path, {"per_page": 1, "page": 2})

    def pull(self, number: int) -> PullRecord:
        """Fetch one pull request."""
        return self.one(responses.read_pull, f"{self.root}/pulls/{number}")

    def pull_files(self, number: int) -> list[str]:
        """Fetch the paths of the files that a pull request changes."""
        path = f"{self.root}/pulls/{number}/files"
        try:
            return self.every(responses.read_file_name, path)
        except DiffTooLargeError:
            # GitHub generates the patches of one page at a time.
            return self.every(responses.read_file_name, path, query={"per_page": SMALL_PAGE_SIZE})

    def recent_pulls(self) -> Iterator[list[PullRecord]]:
        """Yield pages of pull requests, the most recently changed first."""
        query = {"state": "all", "sort": "updated", "direction": "desc"}
        for page in self.transport.pages(f"{self.root}/pulls", query, conditional=True):
            yield self.each(responses.read_pull, page)

    def pulls_from(self, owner: str, branch: str) -> list[PullRecord]:
        """Fetch the pull requests, open or closed, whose head is this owner's branch."""
        query: Query = {"state": "all", "head": f"{owner}:{branch}", "per_page": PAGE_SIZE}
        return self.each(responses.read_pull, self.transport.get(f"{self.root}/pulls", query).json())

    def each(self, read: Callable[[responses.Json], T], page: Any, key: str | None = None) -> list[T]:
        """Parse each item of a page with `read`. A malformed item is left out, and reported in `unread`.

        The page is a list, or has one under `key`.
        """
        if key:
            page = page.get(key) if isinstance(page, dict) else None
        if not isinstance(page, list):
            raise SourceError("unexpected response: not a list. Check GITHUB_API_URL.")
        records = []
        for item in page:
            try:
                records.append(read(item))
            except MALFORMED_ERRORS as error:
                self.unread.append(f"Skipped an item from GitHub with a missing or malformed field: {error}")
        return records

    def every(
        self,
        read: Callable[[responses.Json], T],
        path: str,
        key: str | None = None,
        query: Query | None = None,
        *,
        conditional: bool = False,
    ) -> list[T]:
        """Fetch every page of a list, and parse its items with `read`."""
        pages = self.transport.pages(path, query, conditional=conditional)
        return [record for page in pages for record in self.each(read, page, key)]

    def one(
        self, read: Callable[[responses.Json], T], path: str, query: Query | None = None, *, conditional: bool = False
    ) -> T:
        """Fetch a single object, and parse it with `read`."""
        return parse_response(read, self.transport.get(path, query, conditional=conditional), path)


def parse_response(read: Callable[[responses.Json], T], reply: ApiResponse, path: str) -> T:
    """Parse a response's JSON with `read`, raising SourceError if it has the wrong shape."""
    try:
        return read(reply.json())
    except MALFORMED_ERRORS:
        raise SourceError(f"unexpected response for {path}. Check GITHUB_API_URL.") from None


def format_timestamp(moment: datetime) -> str:
    """Format a time for a GitHub query, in UTC."""
    return moment.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
