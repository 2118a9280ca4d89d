"""Reads and writes a repository's refs and commit objects, without a clone."""

from urllib.parse import quote

from ingest.parsers.github_responses import Json
from ingest.parsers.github_values import as_sha, text_at
from ingest.records.git import GitCommit, Signature
from ingest.sources.errors import MissingError, SourceError
from ingest.sources.github import parse_response
from ingest.sources.github_writing import GitHubWriter


class GitHubRefs(GitHubWriter):
    """Makes requests to GitHub's git database. A ref is named `heads/BRANCH` or `tags/TAG`."""

    def ref(self, ref: str) -> str | None:
        """Fetch the SHA that a ref points to, or None if there is no such ref."""
        try:
            return self._github.one(_target, f"{self._root}/git/ref/{quote(ref)}")
        except MissingError:
            return None

    def matching_refs(self, prefix: str) -> dict[str, str]:
        """Fetch the SHA of each ref whose name starts with a prefix. Repeating it is free while nothing changes."""
        response = self._transport.get(f"{self._root}/git/matching-refs/{quote(prefix)}", conditional=True)
        return dict(self._github.each(lambda item: (item["ref"].removeprefix("refs/"), _target(item)), response.json()))

    def create_ref(self, ref: str, sha: str) -> None:
        """Create a ref. GitHub answers 422 if it exists."""
        self._post("/git/refs", {"ref": f"refs/{ref}", "sha": sha})

    def force_ref(self, ref: str, sha: str) -> None:
        """Point a ref at a commit, whether or not it exists."""
        if self.ref(ref):
            self._patch(f"/git/refs/{quote(ref)}", {"sha": sha, "force": True})
        else:
            self.create_ref(ref, sha)

    def delete_ref(self, ref: str) -> None:
        """Delete a ref, if it exists."""
        if self.ref(ref):
            with self._pace(False):
                self._transport.send("DELETE", f"{self._root}/git/refs/{quote(ref)}")

    def resolve(self, sha: str) -> str | None:
        """Fetch the whole SHA of a commit by its first digits, or None if there is no such commit."""
        try:
            return self._github.one(lambda item: as_sha(item["sha"]), f"{self._root}/commits/{sha}")
        except SourceError as error:
            if error.status not in (404, 422):
                raise
            return None

    def git_commit(self, sha: str) -> GitCommit:
        """Fetch a commit object by its whole SHA."""
        return self._github.one(_read_commit, f"{self._root}/git/commits/{sha}", conditional=True)

    def create_commit(self, message: str, tree: str, parent: str, author: Signature | None = None) -> str:
        """Create a commit on no branch, and return its SHA. Without an `author` it is the token's."""
        body: dict[str, object] = {"message": message, "tree": tree, "parents": [parent]}
        if author:
            body["author"] = author._asdict()
        return parse_response(lambda item: as_sha(item["sha"]), self._post("/git/commits", body), "/git/commits")

    def merge_into(self, branch: str, sha: str, message: str) -> str | None:
        """Merge a commit that a branch lacks into it, and return the resulting tree, or None if they conflict."""
        try:
            response = self._post("/merges", {"base": branch, "head": sha, "commit_message": message})
        except SourceError as error:
            if error.status != 409:
                raise
            return None
        return parse_response(lambda item: as_sha(item["commit"]["tree"]["sha"]), response, "/merges")


def _target(item: Json) -> str:
    return as_sha(item["object"]["sha"])


def _read_commit(item: Json) -> GitCommit:
    return GitCommit(
        sha=as_sha(item["sha"]),
        tree=as_sha(item["tree"]["sha"]),
        parents=[as_sha(parent["sha"]) for parent in item["parents"]],
        message=text_at(item, "message"),
        author=Signature(*(text_at(item, "author", key) for key in Signature._fields)),
    )
