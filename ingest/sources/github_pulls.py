"""Opens, rebases and merges pull requests. Rebasing and the merge queue exist only in GraphQL."""

from urllib.parse import quote

from ingest.parsers.github_responses import Json, read_commit, read_pull, read_run
from ingest.parsers.github_values import as_sha, text_at
from ingest.records.ci import RunRecord
from ingest.records.git import CheckResult, MergeStatus, PullDetails
from ingest.sources.github import parse_response
from ingest.sources.github_refs import GitHubRefs

MERGE_STATUS = """
query MergeStatus($owner: String!, $name: String!, $number: Int!, $after: String) {
  repository(owner: $owner, name: $name) {
    squashMergeAllowed mergeCommitAllowed rebaseMergeAllowed
    pullRequest(number: $number) {
      headRefOid mergeStateStatus reviewDecision isMergeQueueEnabled isInMergeQueue
      latestOpinionatedReviews(first: 100, writersOnly: true) { nodes { state author { __typename login } } }
      statusCheckRollup {
        contexts(first: 100, after: $after) {
          pageInfo { hasNextPage endCursor }
          nodes {
            __typename
            ... on CheckRun { startedAt name conclusion isRequired(pullRequestNumber: $number) }
            ... on StatusContext { context state isRequired(pullRequestNumber: $number) }
          }
        }
      }
    }
  }
}"""
REBASE = """
mutation Rebase($id: ID!, $head: GitObjectID!) {
  updatePullRequestBranch(input: {pullRequestId: $id, expectedHeadOid: $head, updateMethod: REBASE}) {
    clientMutationId
  }
}"""
ENQUEUE = """
mutation Enqueue($id: ID!, $head: GitObjectID!) {
  enqueuePullRequest(input: {pullRequestId: $id, expectedHeadOid: $head}) { clientMutationId }
}"""
DEQUEUE = "mutation Dequeue($id: ID!) { dequeuePullRequest(input: {id: $id}) { clientMutationId } }"
METHOD_FIELDS = {"squash": "squashMergeAllowed", "merge": "mergeCommitAllowed", "rebase": "rebaseMergeAllowed"}
PASSING_RESULTS = ("SUCCESS", "NEUTRAL", "SKIPPED")
PENDING_RESULTS = (None, "PENDING", "EXPECTED")


class GitHubPulls(GitHubRefs):
    """Makes the requests that change a repository's pull requests, and the reads that go with them."""

    def pull_details(self, number: int) -> PullDetails:
        """Fetch a pull request."""
        return self._github.one(
            lambda item: PullDetails(read_pull(item), text_at(item, "node_id"), bool(item.get("draft"))),
            f"{self._root}/pulls/{number}",
        )

    def commit_messages(self, number: int) -> list[str]:
        """Fetch the messages of a pull request's commits, oldest first and without merges. GitHub lists 250."""
        commits = self._github.every(
            lambda item: (read_commit(item).message, len(item["parents"])), f"{self._root}/pulls/{number}/commits"
        )
        return [message for message, parents in commits if parents == 1]

    def runs_of_commit(self, sha: str) -> list[RunRecord]:
        """Fetch the workflow runs of a commit."""
        query = {"head_sha": sha}
        return self._github.every(read_run, f"{self._root}/actions/runs", "workflow_runs", query, conditional=True)

    def commits_behind(self, base: str, head: str) -> int:
        """Fetch the number of commits that `base` has and `head` lacks."""
        # The first page would list the changed files too, which GitHub may refuse.
        path = f"{self._root}/compare/{quote(base)}...{quote(head)}"
        return self._github.one(lambda item: int(item["behind_by"]), path, {"per_page": 1, "page": 2})

    def merge_status(self, number: int) -> MergeStatus:
        """Fetch a pull request's reviews and checks, and whether branch protection lets it merge."""
        owner, name = self._root.split("/")[-2:]
        variables: dict[str, object] = {"owner": owner, "name": name, "number": number}
        checks: list[Json] = []

        def read_page(item: Json) -> MergeStatus | None:
            repository = item["data"]["repository"]
            rollup = repository["pullRequest"]["statusCheckRollup"]
            checks.extend(rollup["contexts"]["nodes"] if rollup else ())
            if rollup and rollup["contexts"]["pageInfo"]["hasNextPage"]:
                variables["after"] = rollup["contexts"]["pageInfo"]["endCursor"]
                return None
            return _read_merge_status(repository, checks)

        while True:
            status = parse_response(read_page, self._transport.graphql(MERGE_STATUS, variables), "/graphql")
            if status:
                return status

    def open_pull(self, branch: str, base: str, title: str, body: str, *, draft: bool = False) -> int:
        """Open a pull request from a branch of the repository, and return its number."""
        return self._create(
            "/pulls", {"head": branch, "base": base, "title": title, "body": body, "draft": draft}, "number"
        )

    def merge(self, number: int, sha: str, method: str) -> str:
        """Merge a pull request, and return the resulting commit. GitHub answers 409 unless its head is `sha`."""
        path = f"{self._root}/pulls/{number}/merge"
        with self._pace(False):
            response = self._transport.send("PUT", path, {"sha": sha, "merge_method": method})
        return parse_response(lambda item: as_sha(item["sha"]), response, path)

    def rebase(self, node_id: str, sha: str) -> None:
        """Rebase a pull request onto its base branch, if its head is `sha`."""
        self._mutate(REBASE, id=node_id, head=sha)

    def enqueue(self, node_id: str, sha: str) -> None:
        """Add a pull request to the merge queue, if its head is `sha`."""
        self._mutate(ENQUEUE, id=node_id, head=sha)

    def dequeue(self, node_id: str) -> None:
        """Remove a pull request from the merge queue."""
        self._mutate(DEQUEUE, id=node_id)

    def _mutate(self, mutation: str, **variables: str) -> None:
        with self._pace(False):
            self._transport.graphql(mutation, variables)


def _read_merge_status(repository: Json, checks: list[Json]) -> MergeStatus:
    pull = repository["pullRequest"]
    reviews = pull["latestOpinionatedReviews"]["nodes"]
    # A later check run of the same name replaces an earlier one. "queued" sorts after any date.
    results = map(_read_check, sorted(checks, key=lambda check: check.get("startedAt") or "queued"))
    return MergeStatus(
        head_sha=as_sha(pull["headRefOid"]),
        state=text_at(pull, "mergeStateStatus"),
        needs_review=pull["reviewDecision"] == "REVIEW_REQUIRED",
        changes_requested_by=[text_at(r, "author", "login") for r in reviews if r["state"] == "CHANGES_REQUESTED"],
        has_queue=bool(pull["isMergeQueueEnabled"]),
        is_queued=bool(pull["isInMergeQueue"]),
        methods=[method for method, field in METHOD_FIELDS.items() if repository[field]],
        checks=list({(check.name, check.is_status): check for check in results}.values()),
    )


def _read_check(item: Json) -> CheckResult:
    is_status = item["__typename"] == "StatusContext"
    result = item["state" if is_status else "conclusion"]
    passed = None if result in PENDING_RESULTS else result in PASSING_RESULTS
    return CheckResult(text_at(item, "context" if is_status else "name"), passed, bool(item["isRequired"]), is_status)
