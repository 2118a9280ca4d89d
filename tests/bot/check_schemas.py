"""The bot's requests fit GitHub's published schemas. `make check-schemas` downloads them and runs this."""

import json
import re
import tarfile
from pathlib import Path

import graphql
import jsonschema
import pytest
from django.utils import timezone

from hud.bot.services.threads import writer_for
from hud.simulator.github import graphql_routes
from hud.simulator.github.calls import Call
from hud.simulator.world import Protection
from tests.bot.git_helpers import ALL_COMMANDS, MAINTAINER, run_ci
from tests.support.clock import ago
from tests.support.pull_requests import land

PACKAGES = Path(__file__).parents[2] / ".venv" / "github-schemas"
STORAGE_ROUTES = ("log_blob", "artifact_blob")
MUST_BE_SENT = {
    *("merge_pull", "open_pull", "pull_commits", "merge_into_branch", "git_commit", "create_git_commit", "compare"),
    *("ref", "matching_refs", "create_ref", "update_ref", "delete_ref", "permission", "add_comment", "add_status"),
}


def read_package(name, member):
    (path,) = PACKAGES.glob(f"octokit-{name}-*.tgz")
    with tarfile.open(path) as package:
        return package.extractfile(f"package/{member}").read().decode()


@pytest.fixture(scope="module")
def rest():
    return json.loads(read_package("openapi", "generated/api.github.com.json"))


def resolved(rest, item):
    for key in item.get("$ref", "#").split("/")[1:]:
        item = rest = rest[key]
    return item


def operation_of(rest, method, path):
    """The operation whose template fits with the fewest parameters. Only a ref or a path may have slashes."""
    fitting = []
    for template, operations in rest["paths"].items():
        pattern = re.sub(r"\{\w+\}", "[^/]+", re.sub(r"\{(ref|basehead|path)\}$", ".+", template))
        if method.lower() in operations and re.fullmatch(pattern, path):
            fitting.append((template.count("{"), template))
    assert fitting, f"GitHub has no {method} {path}"
    return rest["paths"][min(fitting)[1]][method.lower()]


def check_rest(rest, request):
    operation = operation_of(rest, request.method, request.path)
    where = f"{request.method} {request.path}"
    parameters = {item["name"]: item for item in (resolved(rest, item) for item in operation.get("parameters", ()))}
    for name, value in request.query.items():
        assert parameters[name]["in"] == "query", where
        assert value in parameters[name]["schema"].get("enum", [value]), where
    assert request.status in (304, 404) or str(request.status) in operation["responses"], where
    if request.body:
        schema = operation["requestBody"]["content"]["application/json"]["schema"]
        # GitHub ignores a field that it does not know, so a misspelt one would pass unnoticed.
        assert request.body.keys() <= schema["properties"].keys(), where
        jsonschema.Draft4Validator(schema | {"components": rest["components"]}).validate(request.body)


def test_the_check_notices_a_request_that_does_not_fit(rest):
    class Request:
        method, path, query, status = "PUT", "/repos/a/b/pulls/1/merge", {}, 200
        body = {"merge_method": "fast-forward"}

    with pytest.raises(jsonschema.ValidationError):
        check_rest(rest, Request)


def test_every_request_of_every_command_fits(rest, world, github, switch_on, ask):
    world.permissions[MAINTAINER] = "write"
    land(world)
    world.add_commit(ago(hours=4), branch="release/2.6")
    pull, queued = (world.add_pull(ago(hours=1), files=[path]) for path in ("ops.py", "nn.py"))
    run_ci(world, queued)
    land(world, 0.5)
    repository = switch_on(commands=ALL_COMMANDS)
    assert ask(pull, "rebase").startswith("Rebased")
    run_ci(world, pull)
    assert ask(pull, "merge").startswith("Merged")
    assert ask(pull, "cherry-pick --onto release/2.6").startswith("Created")
    assert ask(pull, "revert").startswith("Opened")
    world.protections["main"] = Protection(merge_queue=True)
    queued.reviews[MAINTAINER] = "APPROVED"
    assert ask(queued, "merge").startswith("Added")
    assert ask(queued, "cancel").startswith("Removed")
    # Only another try at a cherry-pick moves a ref.
    writer_for(repository).force_ref("heads/release/2.6", pull.head.sha)

    assert {request.route for request in github.requests} >= MUST_BE_SENT
    for request in github.requests:
        if request.route not in ("graphql", *STORAGE_ROUTES):
            check_rest(rest, request)

    schema = graphql.build_schema(read_package("graphql-schema", "schema.graphql"), assume_valid=True)
    bodies = {request.body["operationName"]: request.body for request in github.requests if request.route == "graphql"}
    assert bodies.keys() == graphql_routes.OPERATIONS.keys()
    call = Call(world, github.quirks, timezone.now(), "", "", "", {}, True)
    status = graphql_routes.OPERATIONS["MergeStatus"](call, bodies["MergeStatus"]["variables"])
    for name, body in bodies.items():
        document = graphql.parse(body["query"])
        assert graphql.validate(schema, document) == []
        result = graphql.execute_sync(schema, document, status, variable_values=body["variables"], operation_name=name)
        assert result.errors is None
        # What the simulator answers is what GitHub's schema makes of it.
        assert name != "MergeStatus" or result.data == status
