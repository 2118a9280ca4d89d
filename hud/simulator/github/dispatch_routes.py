"""Starting a workflow by `workflow_dispatch`, with GitHub's refusals."""

from typing import Any

import yaml

from hud.simulator.entities import Commit, Workflow
from hud.simulator.github.calls import ApiError, Call, Route
from hud.simulator.github.transport import Reply


def dispatch_workflow(call: Call, id_or_file: str) -> Reply:
    """Start a run on a branch or a tag, and have the workflow's `on_dispatch` add its jobs."""
    world = call.world
    ref = call.field("ref")
    inputs = call.body.get("inputs") or {}
    workflow = next(
        (item for item in world.workflows.values() if id_or_file in (str(item.id), item.path.rpartition("/")[2])), None
    )
    if not workflow:
        raise ApiError
    commit = world.tip(ref, call.now) or world.tags.get(ref)
    if not commit:
        raise ApiError(422, f"No ref found for: {ref}")
    declared = _declared_inputs(call, workflow, commit)
    if inputs.keys() - declared.keys():
        raise ApiError(422, f"Unexpected inputs provided: {sorted(inputs.keys() - declared.keys())}")
    for name, spec in declared.items():
        if spec and spec.get("required") and "default" not in spec and name not in inputs:
            raise ApiError(422, f"Required input '{name}' not provided")
    run = world.add_run(commit, workflow=workflow.name, event="workflow_dispatch", branch=ref, at=call.now)
    run.inputs = inputs
    if workflow.on_dispatch:
        workflow.on_dispatch(run)
    return Reply(204)


def _declared_inputs(call: Call, workflow: Workflow, commit: Commit) -> dict[str, Any]:
    """Return the inputs that the workflow declares at a commit, or answer 422 if it has no such trigger there."""
    # YAML 1.1 reads the key `on` as true.
    events = (yaml.safe_load(call.world.file_at(workflow.path, commit) or "") or {}).get(True) or {}
    if "workflow_dispatch" not in events:
        raise ApiError(422, "Workflow does not have 'workflow_dispatch' trigger")
    trigger = events["workflow_dispatch"] if isinstance(events, dict) else None
    return dict((trigger or {}).get("inputs") or {})


ROUTES = [Route("dispatch", r"/actions/workflows/([^/]+)/dispatches", dispatch_workflow, "POST")]
