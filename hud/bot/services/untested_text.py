"""The part of the comment on GPU lanes that did not run, in Markdown."""

from hud.bot.queries.pull_report import PullReport
from hud.bot.queries.untested_lanes import UntestedWorkflow
from hud.bot.services.links import incident_url
from hud.core.analysis.markdown import inline_code, link

MAX_LANES = 8
MAX_SUGGESTIONS = 5
MAX_NAME_LENGTH = 120


def untested_paragraphs(report: PullReport) -> list[str]:
    """Name the GPU lanes that trunk runs and the pull request did not, and suggest those that its files concern."""
    if not report.untested:
        return []
    ordered = sorted(report.untested, key=lambda workflow: not workflow.is_suggested)
    lanes = [inline_code(lane.name, MAX_NAME_LENGTH) for workflow in ordered for lane in workflow.lanes]
    more = f" and {len(lanes) - MAX_LANES:,} more" if len(lanes) > MAX_LANES else ""
    suggestions = [_suggestion(report, workflow) for workflow in ordered[:MAX_SUGGESTIONS] if workflow.is_suggested]
    paragraphs = [f"**GPU lanes that run on trunk, but not here:** {', '.join(lanes[:MAX_LANES])}{more}"]
    return [*paragraphs, "\n".join(suggestions)] if suggestions else paragraphs


def _suggestion(report: PullReport, workflow: UntestedWorkflow) -> str:
    name = inline_code(workflow.name, MAX_NAME_LENGTH)
    action = f"Add the label {inline_code(workflow.label)}" if workflow.label else f"Run {name}"
    if not workflow.broken_by:
        return f"- {action}: {name} runs the tests in {inline_code(workflow.test_files[0])}."
    path, incident = next(iter(workflow.broken_by.items()))
    before = link("before", incident_url(report.repository, incident))
    return f"- {action}: a change to {inline_code(path)} broke {name} {before}."
