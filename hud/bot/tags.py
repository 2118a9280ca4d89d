"""The bot's part of the pages of a pull request, a job and a test."""

from collections.abc import Sequence
from typing import Any

from django import template
from django.template import RequestContext
from django.utils import timezone

from hud.accounts.queries import may_write_to_github
from hud.bot.models import BotAction, BotSettings, PullThread
from hud.bot.queries.pull_report import pull_report
from hud.bot.queries.settings import bot_settings
from hud.bot.services.checks import CHECK_NAME, GITHUB_STATES
from hud.bot.services.comment_text import comment_text, icon
from hud.bot.services.issues import is_open, issue_of
from hud.bot.services.reruns import excused_jobs
from hud.bot.views.markdown import comment_html
from hud.ci.models import Job, PullRequest
from hud.core.links import base_url
from hud.github.queries import writes_pause_end
from hud.triage.analysis.test_states import TestState
from hud.triage.queries.commits import CommitState
from hud.triage.queries.test_states import TestSummary

register = template.Library()

MAX_ACTIONS = 5
MARKS = {CommitState.BLOCKED: "new", CommitState.PENDING: "running", CommitState.PASSING: "passed"}
"""Unused. It stays only because a release had this name."""


def _page_context(context: RequestContext) -> dict[str, Any]:
    """Copy what every part needs from the page's context, which an inclusion tag does not inherit."""
    shared = {name: context[name] for name in ("repository", "may_triage", "may_administer")}
    return shared | {"may_write_to_github": may_write_to_github(context["user"], context["repository"])}


@register.inclusion_tag("bot/preview.html", takes_context=True)
def comment_preview(context: RequestContext, pull: PullRequest) -> dict[str, Any]:
    """Show a pull request's comment and check as GitHub would, with the buttons that post it and re-run jobs."""
    repository = context["repository"]
    bot = bot_settings(repository)
    if bot.mode == BotSettings.Mode.OFF:
        return {}
    report = pull_report(repository, pull, bot, context["results"])
    # The reader may have come by another URL than the one that GitHub's readers are given.
    text = comment_text(report, bot).replace(f"]({base_url()}/", "](/")
    return _page_context(context) | {
        "bot": bot,
        "pull": pull,
        "writes_paused_until": writes_pause_end(repository, timezone.now()),
        # Not every browser has GitHub's emoji, so the page draws its own mark.
        "comment": comment_html(text.replace(f"### {icon(report)} ", "### ", 1)),
        "mark": report.mark,
        "check_name": CHECK_NAME,
        "check_state": GITHUB_STATES[report.state],
        "thread": PullThread.objects.filter(repository=repository, number=pull.number).first(),
        "excused": len(excused_jobs(report.results.jobs)),
        "actions": BotAction.objects.filter(job__in=report.results.jobs).select_related("job__lane")[:MAX_ACTIONS],
    }


@register.inclusion_tag("bot/rerun.html", takes_context=True)
def rerun_button(context: RequestContext, job: Job, attempts: Sequence[Job]) -> dict[str, Any]:
    """Show a job's logged re-runs, and the button for one if it is a failed latest attempt."""
    actions = list(job.bot_actions.select_related("job__lane")[:MAX_ACTIONS]) if job.failed else []
    asked = any(action.state != BotAction.State.DROPPED for action in actions)
    latest = all(other.attempt <= job.attempt for other in attempts)
    offered = job.id > 0 and job.failed and latest and not asked
    return _page_context(context) | {"job": job, "actions": actions, "offered": offered}


@register.inclusion_tag("bot/issue.html", takes_context=True)
def issue_buttons(context: RequestContext, test: str, states: Sequence[TestSummary]) -> dict[str, Any]:
    """Show the buttons that open, update or close a test's issue, and the logged changes to it."""
    repository = context["repository"]
    has_issue = is_open(issue_of(repository, test))
    disabled = any(waiver.disables for waiver in context["waivers"])
    return _page_context(context) | {
        "test": test,
        "has_issue": has_issue,
        "waivers": context["waivers"],
        "offered": any(item.state == TestState.FLAKY for item in states) and (has_issue or not disabled),
        "actions": BotAction.objects.filter(repository=repository, test=test)[:MAX_ACTIONS],
    }
