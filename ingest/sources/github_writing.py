"""What the bot asks of GitHub: comments, checks, re-runs and issues, and the reads that go with them."""

import base64
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext
from datetime import datetime
from typing import Any
from urllib.parse import quote

from ingest.parsers.github_values import as_id
from ingest.parsers.text import storable
from ingest.sources.errors import MissingError, SourceError
from ingest.sources.github import GitHub, format_timestamp, parse_response
from ingest.sources.github_transport import ApiResponse

Json = dict[str, Any]
ACTIONS_LOGIN = "github-actions[bot]"
MAX_DESCRIPTION_LENGTH = 140


class GitHubWriter:
    """Makes the bot's requests to one repository.

    Each write is sent inside the context that `pace` returns. Its argument says whether the write creates something.
    """

    def __init__(self, github: GitHub, pace: Callable[[bool], AbstractContextManager[object]] = nullcontext) -> None:
        self._pace = pace
        self._github = github
        self._transport = github.transport
        self._root = github.root

    def token_login(self) -> str:
        """Fetch the login of the account that the token belongs to."""
        try:
            return self._github.one(lambda user: storable(user["login"]), "/user", conditional=True)
        except SourceError as error:
            # Only a workflow's own token belongs to no user.
            if error.status != 403:
                raise
            return ACTIONS_LOGIN

    def token_may_push(self) -> bool:
        """Return whether the token's owner may push: True unless GitHub says otherwise.

        The token itself may have fewer rights than its owner.
        """
        rights = self._github.one(lambda item: dict(item.get("permissions") or {}), self._root, conditional=True)
        return bool(rights.get("push", True))

    def may_write(self, login: str) -> bool:
        """Return whether a user has write access to the repository."""
        path = f"{self._root}/collaborators/{quote(login, safe='')}/permission"
        try:
            return self._github.one(lambda item: item.get("permission") in ("admin", "write"), path)
        except MissingError:
            return False

    def workflow_file(self, name: str) -> bytes:
        """Fetch a workflow's file from the default branch. It is empty if the branch has none."""
        path = f"{self._root}/contents/.github/workflows/{quote(name)}"
        try:
            return self._github.one(lambda item: base64.b64decode(item.get("content") or ""), path, conditional=True)
        except MissingError:
            return b""

    def changed_issues(self, since: datetime, creator: str | None = None) -> Iterator[Json]:
        """Yield the JSON of the issues and pull requests changed since a time, the latest change first.

        Without a `creator`, repeating the request is free while nothing changes.
        """
        query = {"state": "all", "since": format_timestamp(since), "sort": "updated", "direction": "desc"}
        if creator:
            query["creator"] = creator
        for page in self._transport.pages(f"{self._root}/issues", query, conditional=not creator):
            yield from page

    def comments(self, number: int, since: datetime | None = None) -> Iterator[Json]:
        """Yield the JSON of the comments on an issue or a pull request, oldest first."""
        query = {"since": format_timestamp(since)} if since else {}
        for page in self._transport.pages(f"{self._root}/issues/{number}/comments", query):
            yield from page

    def add_comment(self, number: int, body: str) -> int:
        """Post a comment, and return its id."""
        return self._create(f"/issues/{number}/comments", {"body": body}, "id")

    def edit_comment(self, comment_id: int, body: str) -> None:
        """Replace a comment's body."""
        self._patch(f"/issues/comments/{comment_id}", {"body": body})

    def set_status(self, sha: str, name: str, state: str, description: str, address: str) -> None:
        """Set a commit status that links to the URL `address`."""
        text = description[:MAX_DESCRIPTION_LENGTH]
        self._post(f"/statuses/{sha}", {"state": state, "context": name, "description": text, "target_url": address})

    def set_check_run(
        self, sha: str, name: str, state: str, output: Mapping[str, str], address: str, check_run_id: int | None
    ) -> int:
        """Create or update a check run that links to the URL `address`, and return its id.

        `state` is that of a commit status. Without an id it creates a new run, which hides older ones of its name.
        """
        progress = {"status": "in_progress"} if state == "pending" else {"status": "completed", "conclusion": state}
        body = {"name": name, "details_url": address, "output": dict(output), **progress}
        if check_run_id:
            self._patch(f"/check-runs/{check_run_id}", body)
            return check_run_id
        return self._create("/check-runs", body | {"head_sha": sha}, "id")

    def rerun_job(self, job_id: int) -> None:
        """Ask GitHub to re-run one job."""
        self._post(f"/actions/jobs/{job_id}/rerun")

    def rerun_failed_jobs(self, run_id: int) -> None:
        """Ask GitHub to re-run a run's failed jobs."""
        self._post(f"/actions/runs/{run_id}/rerun-failed-jobs")

    def open_issue(self, title: str, body: str, labels: list[str]) -> int:
        """Open an issue, and return its number."""
        return self._create("/issues", {"title": title, "body": body, "labels": labels}, "number")

    def edit_issue(self, number: int, **changes: str) -> None:
        """Change fields of an issue, such as `body` or `state`."""
        self._patch(f"/issues/{number}", changes)

    def _create(self, path: str, body: object, key: str) -> int:
        """Send a POST, and return the number under `key` in the response."""
        return parse_response(lambda item: as_id(item[key]), self._post(path, body), self._root + path)

    def _post(self, path: str, body: object = None) -> ApiResponse:
        with self._pace(True):
            return self._transport.send("POST", self._root + path, body)

    def _patch(self, path: str, body: object) -> None:
        with self._pace(False):
            self._transport.send("PATCH", self._root + path, body)
