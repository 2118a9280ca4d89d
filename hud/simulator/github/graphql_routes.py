"""The GraphQL operations that the bot sends, known by their names. As on GitHub, errors come with status 200."""

from hud.simulator import merging
from hud.simulator.entities import Pull
from hud.simulator.github.calls import ApiError, Call, Json, Route, json_reply
from hud.simulator.github.merge_routes import head_checks, merge_state, protection_of, review_decision
from hud.simulator.github.transport import Reply
from hud.simulator.objects import MergeConflictError

CHECKS_PER_PAGE = 100


class GraphQLError(Exception):
    """Raised by an operation to answer with an error."""

    def __init__(self, message: str, kind: str = "UNPROCESSABLE") -> None:
        self.document = {"data": None, "errors": [{"type": kind, "message": message}]}


def answer_graphql(call: Call) -> Reply:
    """Run the operation that the request names."""
    if not call.authorized:
        raise ApiError(401, "Requires authentication")
    operation = OPERATIONS.get((call.body or {}).get("operationName", ""))
    try:
        if not operation:
            raise GraphQLError("The simulator does not have this operation.")
        return json_reply({"data": operation(call, call.body["variables"])})
    except GraphQLError as error:
        return json_reply(error.document)


def _merge_status(call: Call, variables: Json) -> Json:
    pull = _find_pull(call, variables["number"])
    checks = head_checks(call, pull)
    start = int(variables.get("after") or 0)
    end = start + CHECKS_PER_PAGE
    contexts = {"nodes": checks[start:end], "pageInfo": {"hasNextPage": end < len(checks), "endCursor": str(end)}}
    reviews = [
        {"state": state, "author": {"__typename": "User", "login": login}} for login, state in pull.reviews.items()
    ]
    methods = call.world.merge_methods
    return {
        "repository": {
            "squashMergeAllowed": "squash" in methods,
            "mergeCommitAllowed": "merge" in methods,
            "rebaseMergeAllowed": "rebase" in methods,
            "pullRequest": {
                "headRefOid": pull.head.sha,
                "mergeStateStatus": merge_state(call, pull),
                "reviewDecision": review_decision(call, pull),
                "isMergeQueueEnabled": protection_of(call, pull).merge_queue,
                "isInMergeQueue": bool(pull.queue_branch),
                "latestOpinionatedReviews": {"nodes": reviews},
                "statusCheckRollup": {"contexts": contexts} if checks else None,
            },
        }
    }


def _rebase(call: Call, variables: Json) -> Json:
    pull = _pull_to_change(call, variables)
    if pull.fork and not pull.maintainer_can_modify:
        raise GraphQLError("user doesn't have permission to update head repository", "FORBIDDEN")
    try:
        merging.rebase_pull(call.world, pull, call.now)
    except MergeConflictError:
        raise GraphQLError("rebase conflict between base and head") from None
    return {"updatePullRequestBranch": {"clientMutationId": None}}


def _enqueue(call: Call, variables: Json) -> Json:
    pull = _pull_to_change(call, variables)
    if pull.queue_branch:
        raise GraphQLError("Pull request is already in the queue")
    if not protection_of(call, pull).merge_queue or merge_state(call, pull) not in ("CLEAN", "UNSTABLE"):
        raise GraphQLError("Pull request is not mergeable")
    merging.enqueue_pull(call.world, pull, call.now)
    return {"enqueuePullRequest": {"clientMutationId": None}}


def _dequeue(call: Call, variables: Json) -> Json:
    pull = _pull_to_change(call, variables)
    if not pull.queue_branch:
        raise GraphQLError("Pull request is not in the queue")
    merging.dequeue_pull(call.world, pull)
    return {"dequeuePullRequest": {"clientMutationId": None}}


def _pull_to_change(call: Call, variables: Json) -> Pull:
    """Return the pull request that a mutation names, if the caller may write and its head is the expected one."""
    pull = _find_pull(call, int(variables["id"].removeprefix("PR_")))
    if not call.world.may_write(call.login):
        raise GraphQLError("Resource not accessible by personal access token", "FORBIDDEN")
    if variables.get("head", pull.head.sha) != pull.head.sha:
        raise GraphQLError("expected head sha didn't match current head ref.")
    return pull


def _find_pull(call: Call, number: int) -> Pull:
    if number not in call.world.pulls:
        raise GraphQLError(f"Could not resolve to a PullRequest with the number of {number}.", "NOT_FOUND")
    return call.world.pulls[number]


OPERATIONS = {"MergeStatus": _merge_status, "Rebase": _rebase, "Enqueue": _enqueue, "Dequeue": _dequeue}
ROUTES = [Route("graphql", r"/graphql", answer_graphql, "POST")]
