"""This feature's part of the pages of a host and of its incident."""

from typing import Any

from django import template
from django.template import RequestContext
from django.utils import timezone

from hud.accounts.queries import may_write_to_github
from hud.bot.models import BotAction
from hud.maintenance import queries
from hud.maintenance.analysis import burn_in_label
from hud.triage.models import Drain
from hud.triage.queries.drains import burn_in_progress

register = template.Library()


@register.inclusion_tag("maintenance/panel.html", takes_context=True)
def drain_panel(context: RequestContext, host: str, offer_drain: bool = True) -> dict[str, Any]:
    """Show whether a host is in service, and the buttons for its next step."""
    repository = context["repository"]
    drain = queries.find_drain(repository, host)
    panel = {name: context[name] for name in ("repository", "may_triage", "may_administer", "request")}
    panel["may_write_to_github"] = may_write_to_github(context["user"], repository)
    if not drain:
        last = Drain.objects.filter(repository=repository, host=host).exclude(drained_at=None).first()
        return panel | {
            "planned": queries.plan_drain(repository, host) if offer_drain and context["may_triage"] else None,
            "last": last,
            "gpu_hours_lost": last and last.gpu_hours_lost(timezone.now()),
        }
    action = queries.host_actions(repository, drain.host).first()
    return panel | {
        "drain": drain,
        "action": action if action and action.state != BotAction.State.DONE else None,
        "gpu_hours_lost": drain.gpu_hours_lost(timezone.now()),
        "progress": burn_in_progress(drain),
        "commands": queries.burn_in_commands(drain) if drain.burn_in_at else "",
        "dispatch": queries.burn_in_dispatches(drain).last() if drain.burn_in_at else None,
        "label": burn_in_label(drain.host),
        "labels": sorted({label for labels in drain.runner_labels.values() for label in labels}),
        "suggested_passes": queries.suggested_passes(drain) if drain.state == Drain.State.DRAINED else None,
        "offers": queries.rerun_offers(drain) if drain.drained_at else (),
    }
