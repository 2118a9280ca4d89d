"""Keeps the names of a repository's workflows, and follows one that is renamed."""

from collections.abc import Sequence

from django.db import transaction

from hud.core import signals
from hud.core.models import Repository
from hud.sync.services.lane_moves import rename_lanes
from hud.sync.services.rejudging import request_rejudging
from ingest.records.ci import WorkflowRecord
from ingest.scope import with_renamed_workflow


@transaction.atomic
def store_workflows(repository: Repository, workflows: Sequence[WorkflowRecord]) -> None:
    """Save the workflows' names and files. What was stored or set under a workflow's old name takes the new one."""
    names = {str(workflow.id): workflow.name for workflow in workflows}
    for workflow in workflows:
        old_name = repository.workflow_names.get(str(workflow.id), workflow.name)
        if old_name != workflow.name:
            _follow_rename(repository, workflow, old_name, is_taken=old_name in names.values())
    # The runs of a deleted workflow stay, and keep its name.
    repository.workflow_names |= names
    repository.workflow_files = {str(workflow.id): workflow.file for workflow in workflows}
    repository.save(update_fields=["workflow_names", "workflow_files"])


def _follow_rename(repository: Repository, workflow: WorkflowRecord, old_name: str, is_taken: bool) -> None:
    """Rename the workflow's lanes, and keep it in scope. If another has the old name now, settings keep that."""
    repository.refresh_from_db(fields=["workflows", "jobs"])
    scope = repository.scope
    if scope.has_workflow(old_name, workflow.file) and not scope.has_workflow(workflow.name, workflow.file):
        kept = [line for line in repository.workflows if is_taken or line.lower() != old_name.lower()]
        repository.workflows = [*kept, workflow.name]
    renamed_jobs = [with_renamed_workflow(line, old_name, workflow.name) for line in repository.jobs]
    repository.jobs = list(dict.fromkeys([*(repository.jobs if is_taken else ()), *renamed_jobs]))
    repository.save(update_fields=["workflows", "jobs"])
    if not is_taken:
        signals.workflow_renamed.send(repository=repository, old=old_name, new=workflow.name)
    if rename_lanes(repository, workflow.id, workflow.name):
        request_rejudging(repository)
