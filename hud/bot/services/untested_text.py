"""The part of the comment on GPU lanes that did not run, in Markdown."""

from hud.bot.queries.pull_report import PullReport
from hud.bot.queries.untested_lanes import UntestedWorkflow
from hud.bot.services.links import incident_url
from hud.core.analysis.markdown import inline_code, link

MAX_WORKFLOWS = 8
MAX_SUGGESTIONS = 5
MAX_NAME_LENGTH = 120


def untested_paragraphs(report: PullReport) -> list[str]:
    """Name the GPU lanes that trunk runs and the pull request did not, and suggest those that its files concern."""
    if not report.untested:
        return []
    ordered = sorted(report.untested, key=lambda workflow: not workflow.is_suggested)
    names = ", ".join(map(_lanes_name, ordered[:MAX_WORKFLOWS]))
    more = f" and {len(ordered) - MAX_WORKFLOWS:,} more" if len(ordered) > MAX_WORKFLOWS else ""
    suggestions = [_suggestion(report, workflow) for workflow in ordered[:MAX_SUGGESTIONS] if workflow.is_suggested]
    paragraphs = [f"**GPU lanes that run on trunk, but not here:** {names}{more}"]
    return [*paragraphs, "\n".join(suggestions)] if suggestions else paragraphs


def _lanes_name(workflow: UntestedWorkflow) -> str:
    """Name a workflow's lanes briefly, by their configs."""
    configs = ", ".join(sorted({lane.config for lane in workflow.lanes if lane.config}))
    return inline_code(f"{workflow.name} ({configs})" if configs else workflow.name, MAX_NAME_LENGTH)


def _suggestion(report: PullReport, workflow: UntestedWorkflow) -> str:
    name = inline_code(workflow.name, MAX_NAME_LENGTH)
    action = f"Add the label {inline_code(workflow.label)}" if workflow.label else f"Run {name}"
    if not workflow.broken_by:
        return f"- {action}: covers {inline_code(workflow.test_files[0])}."
    path, incident = next(iter(workflow.broken_by.items()))
    before = link("before", incident_url(report.repository, incident))
    return f"- {action}: a change to {inline_code(path)} broke {name} {before}."
