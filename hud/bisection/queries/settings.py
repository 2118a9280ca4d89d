"""Bisection's settings, and what is known of dispatching a workflow."""

from hud.bisection.models import BisectionSettings, WorkflowTrigger
from hud.ci.models import Job
from hud.core.models import Repository
from ingest.parsers.dispatch_triggers import DispatchTrigger


def bisection_settings(repository: Repository) -> BisectionSettings:
    """Return the repository's settings, or the unsaved defaults. In the demo it is switched on."""
    mode = BisectionSettings.Mode.ON_REQUEST if repository.simulated else BisectionSettings.Mode.OFF
    stored = BisectionSettings.objects.filter(repository=repository).first()
    return stored or BisectionSettings(repository=repository, mode=mode)


def cached_trigger(repository: Repository, workflow_key: int, sha: str) -> DispatchTrigger | None:
    """Return a workflow's trigger as of a commit, or None if its file has not been read."""
    row = WorkflowTrigger.objects.filter(repository=repository, workflow_key=workflow_key, sha=sha).first()
    return DispatchTrigger(**row.trigger) if row else None


def lane_problem(repository: Repository, job: Job) -> str:
    """Return why the job's lane cannot be dispatched whatever its workflow's file says, or "" if it may be."""
    if repository.local or job.id < 0:
        return "The lane is not a workflow of GitHub Actions."
    if str(job.run.workflow_key) not in repository.workflow_files:
        return f"GitHub no longer lists the workflow {job.run.workflow}."
    if job.run.variant:
        return f"The lane runs with inputs that are not known ({job.run.variant})."
    return ""
