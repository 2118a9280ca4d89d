"""The required lanes that a commit has no result from."""

from collections.abc import Sequence
from dataclasses import dataclass

from hud.bot.models import BotSettings
from hud.ci.models import Job
from hud.ci.models.jobs import JobState
from hud.core.services.conventions import conventions
from hud.triage.analysis.waivers import LaneName, matches_lane
from hud.triage.queries.commits import CommitResults
from ingest.parsers.path_filters import filter_excludes


@dataclass(frozen=True)
class RequiredLanes:
    """The names of the required lanes that have no result, by the reason."""

    silent: Sequence[str]
    """They should have reported, so they keep the check pending."""
    left_out: Sequence[str]
    """A path filter did not start their workflow."""


def required_lanes(settings: BotSettings, results: CommitResults, files: Sequence[str]) -> RequiredLanes:
    """Find the required lanes that have no job among the results. `files` are the pull request's changed files."""
    failed_runs = {job.run_id for job in results.jobs if job.failed}
    # A job's own condition may skip it. In a run with a failure, it may be the failure that did.
    reported = [job for job in results.jobs if job.state != JobState.SKIPPED or job.run_id not in failed_runs]
    started = {run.workflow for run in results.runs} | {job.lane.workflow for job in results.jobs}
    filtered = [
        workflow
        for workflow, patterns in settings.path_filters.items()
        if workflow not in started and filter_excludes(patterns, files)
    ]
    absent = [name for name in settings.required_lanes if not any(_is_in_lane(job, name) for job in reported)]
    left_out = [name for name in absent if any(matches_workflow(name, workflow) for workflow in filtered)]
    return RequiredLanes([name for name in absent if name not in left_out], left_out)


def matches_workflow(required: str, workflow: str) -> bool:
    """Return whether a required lane's name starts with this workflow."""
    return f"{required} / ".startswith(f"{workflow} / ")


def _is_in_lane(job: Job, required: str) -> bool:
    lane = job.lane
    # GitHub does not expand the matrix of a skipped job, so it stands for all its configs.
    if job.state == JobState.SKIPPED and required.startswith((f"{lane.name} (", f"{lane.name} / ")):
        return True
    name = LaneName(lane.workflow, lane.prefix, lane.config, lane.mode, conventions().jobs.modes)
    return matches_lane(required, name)
