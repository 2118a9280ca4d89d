"""Self-hosted runners and their labels, which only an administrator may see."""

from functools import partial

from hud.simulator.github.calls import ApiError, Call, Json, Route, json_reply
from hud.simulator.github.transport import Reply
from hud.simulator.runners import Runner

READ_ONLY_LABELS = ("self-hosted", "Linux", "X64")


def list_runners(call: Call, *, of_organization: bool) -> Reply:
    """List the runners, or those with the name in the query."""
    runners = _runners(call, of_organization).items()
    named = [(key, runner) for key, runner in runners if call.query.get("name", runner.name) == runner.name]
    return call.listing(named, lambda _, item: {"id": item[0], "name": item[1].name, **_labels(item[1])}, "runners")


def set_labels(call: Call, runner_id: str, *, of_organization: bool) -> Reply:
    """Replace a runner's custom labels."""
    runner = _runners(call, of_organization).get(int(runner_id))
    if not runner:
        raise ApiError
    labels = call.body.get("labels") if isinstance(call.body, dict) else None
    if not isinstance(labels, list) or set(labels) & set(READ_ONLY_LABELS):
        raise ApiError(422, "Validation Failed")
    runner.labels = labels
    return json_reply(_labels(runner))


def _runners(call: Call, of_organization: bool) -> dict[int, Runner]:
    """Return the repository's or the organization's runners by id, if the caller is an administrator."""
    if call.world.permissions.get(call.login) != "admin" and not call.login.endswith("[bot]"):
        raise ApiError(403, "Resource not accessible by personal access token")
    numbered = enumerate(call.world.runners, 1)
    return {key: runner for key, runner in numbered if runner.of_organization == of_organization}


def _labels(runner: Runner) -> Json:
    kinds = dict.fromkeys(READ_ONLY_LABELS, "read-only") | dict.fromkeys(runner.labels, "custom")
    return {"labels": [{"name": name, "type": kind} for name, kind in kinds.items()]}


def _routes(prefix: str, of_organization: bool) -> list[Route]:
    path = f"{prefix}/actions/runners"
    return [
        Route("runners", path, partial(list_runners, of_organization=of_organization)),
        Route(
            "set_runner_labels", rf"{path}/(\d+)/labels", partial(set_labels, of_organization=of_organization), "PUT"
        ),
    ]


ROUTES = _routes("", of_organization=False)
ORGANIZATION_ROUTES = _routes("/orgs/[^/]+", of_organization=True)
