"""Bisection's part of an incident's page, and of the bot's settings."""

from typing import Any

from django import template
from django.template import RequestContext

from hud.accounts.queries import may_write_to_github
from hud.bisection.analysis.results import Outcome
from hud.bisection.forms import SettingsForm
from hud.bisection.queries.regressions import is_settled
from hud.bisection.queries.settings import bisection_settings
from hud.bisection.queries.status import bisection_status
from hud.ci.models import Commit
from hud.triage.models import Incident

register = template.Library()

MARKS: dict[str, str] = {Outcome.DISCOUNTED: "unclear"}


@register.inclusion_tag("bisection/panel.html", takes_context=True)
def bisection_panel(context: RequestContext, incident: Incident) -> dict[str, Any]:
    """Show a regression's plan and cost with the button that starts it, or its runs, finding and revert button."""
    status = bisection_status(incident)
    repository = context["repository"]
    shas = {step.sha for step in status.steps} | {item.sha for item in status.likeliest}
    culprit = incident.suspect_commits[0] if is_settled(incident) else ""
    commits = {commit.sha: commit for commit in Commit.objects.filter(repository=repository, sha__in={*shas, culprit})}
    return {name: context[name] for name in ("repository", "user", "request", "may_triage", "may_administer")} | {
        "may_write_to_github": may_write_to_github(context["user"], repository),
        "incident": incident,
        "status": status,
        "bisection": status.bisection,
        "plan": status.plan,
        "is_shown": status.bisection or (status.plan and not culprit),
        "to_revert": commits.get(culprit) if incident.state == "open" and not incident.fix_sha else None,
        "steps": [(step, MARKS.get(step.outcome, step.outcome), commits.get(step.sha)) for step in status.steps],
        "likeliest": [(item, commits.get(item.sha)) for item in status.likeliest],
    }


@register.inclusion_tag("bisection/settings.html", takes_context=True)
def bisection_settings_form(context: RequestContext) -> dict[str, Any]:
    """Show the form of bisection's settings."""
    settings = bisection_settings(context["repository"])
    current = {name: getattr(settings, name) for name in SettingsForm.base_fields}
    return {"repository": context["repository"], "form": SettingsForm(initial=current, label_suffix="")}
