"""What a workflow's file says about dispatching it: its inputs, and which runs a dispatched run could cancel."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import yaml

from ingest.parsers.text import storable

EVENT = "workflow_dispatch"
VARIES_BY_BRANCH = re.compile(r"\bgithub\.(?:ref|ref_name|workflow_ref|run_id|run_number|event_name)\b(?![.-])")
VARIES_BY_COMMIT = re.compile(r"\bgithub\.sha\b")


@dataclass(frozen=True)
class DispatchTrigger:
    """A workflow's `workflow_dispatch` trigger. With a `problem`, it cannot be dispatched, or not safely."""

    inputs: Sequence[str] = ()
    required: Sequence[str] = ()
    """The inputs that are required and have no default."""
    shares_group_by_commit: bool = False
    """A run joins the concurrency group of other branches' runs of the same commit."""
    problem: str = ""
    """Worded to follow the file's name."""

    def problem_with(self, inputs: Collection[str]) -> str:
        """Return why the workflow cannot be dispatched with these inputs, or "" if it can."""
        missing = [name for name in self.required if name not in inputs]
        return self.problem or (f"requires the input {', '.join(missing)}" if missing else "")


def read_dispatch_trigger(workflow: bytes) -> DispatchTrigger:
    """Parse a workflow's file. An empty one stands for a missing file."""
    if not workflow:
        return DispatchTrigger(problem="does not exist")
    try:
        document = yaml.load(workflow, yaml.BaseLoader)
        events = [document["on"]] if isinstance(document["on"], str) else document["on"]
        if EVENT not in events:
            return DispatchTrigger(problem=f"has no {EVENT} trigger")
        inputs = _mapping(_mapping(_mapping(events).get(EVENT)).get("inputs"))
        groups = [
            _group(part["concurrency"]) for part in (document, *document["jobs"].values()) if "concurrency" in part
        ]
    except (yaml.YAMLError, KeyError, TypeError, AttributeError, ValueError, RecursionError):
        return DispatchTrigger(problem="is not a valid workflow")
    shared = [group for group in groups if not VARIES_BY_BRANCH.search(group)]
    if not all(map(VARIES_BY_COMMIT.search, shared)):
        return DispatchTrigger(problem="has one concurrency group for all branches, so a run could cancel trunk's")
    required = [name for name, spec in inputs.items() if _is_required(_mapping(spec))]
    return DispatchTrigger([*map(storable, inputs)], [*map(storable, required)], bool(shared))


def _mapping(value: object) -> dict[str, Any]:
    """Return the value if it is a mapping. YAML has other ways to write one that is empty."""
    return value if isinstance(value, dict) else {}


def _group(concurrency: Any) -> str:
    return str(concurrency if isinstance(concurrency, str) else concurrency["group"])


def _is_required(spec: dict[str, Any]) -> bool:
    return str(spec.get("required")).lower() == "true" and "default" not in spec
