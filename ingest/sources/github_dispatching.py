"""Starts a workflow on a branch, and finds the run."""

import base64
from urllib.parse import quote

from ingest.parsers.dispatch_triggers import EVENT
from ingest.parsers.github_responses import read_run
from ingest.records.ci import RunRecord
from ingest.sources.errors import MissingError
from ingest.sources.github import PAGE_SIZE
from ingest.sources.github_refs import GitHubRefs
from ingest.sources.github_transport import Query


class GitHubDispatcher(GitHubRefs):
    """Makes the requests that dispatch a repository's workflows."""

    def workflow_file_at(self, name: str, sha: str) -> bytes:
        """Fetch a workflow's file as of a commit. It is empty if the commit has none."""
        path = f"{self._root}/contents/.github/workflows/{quote(name)}"
        try:
            return self._github.one(lambda item: base64.b64decode(item.get("content") or ""), path, {"ref": sha})
        except MissingError:
            return b""

    def dispatch(self, workflow_id: int, branch: str, inputs: dict[str, str]) -> None:
        """Start a run. After a TemporaryError it may have started all the same."""
        self._post(f"/actions/workflows/{workflow_id}/dispatches", {"ref": branch, "inputs": inputs})

    def dispatched_run(self, workflow_id: int, branch: str) -> RunRecord | None:
        """Fetch the newest run that was dispatched on a branch, or None.

        A filtered list can be far behind, and the newest page may not reach back far enough, so both are read.
        """
        path = f"{self._root}/actions/workflows/{workflow_id}/runs"
        queries: list[Query] = [{"branch": branch, "event": EVENT}, {"per_page": PAGE_SIZE}]
        for query in queries:
            for run in self._github.each(read_run, self._transport.get(path, query).json(), "workflow_runs"):
                if (run.branch, run.event) == (branch, EVENT) and not run.from_fork:
                    return run
        return None
