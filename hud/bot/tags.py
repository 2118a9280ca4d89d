"""The bot's part of the pages of a pull request, a job, a test, an incident and the backports."""

from collections.abc import Sequence
from typing import Any

from django import template
from django.db.models import Q
from django.template import RequestContext
from django.utils import timezone

from hud.accounts.queries import may_write_to_github
from hud.bot.models import BotAction, BotCommand, BotSettings, PullThread
from hud.bot.queries.pull_report import pull_report
from hud.bot.queries.settings import SWITCHES, bot_settings
from hud.bot.services import incident_issues
from hud.bot.services.checks import CHECK_NAME, GITHUB_STATES
from hud.bot.services.comment_text import comment_text, icon
from hud.bot.services.issue_passes import hardware_without_passes
from hud.bot.services.issues import is_open, issue_of
from hud.bot.services.links import incident_url
from hud.bot.services.pull_commands.merge import WAITING_COMMANDS
from hud.bot.services.reruns import excused_jobs
from hud.bot.views.command_buttons import CommandOffers, reply_html
from hud.bot.views.markdown import comment_html
from hud.ci.models import Commit, Job, PullRequest
from hud.ci.queries.merge_status import PullOutcome
from hud.core.links import base_url
from hud.github.queries import writes_pause_end
from hud.releases.queries.branches import followed_branches, version_order
from hud.releases.views.sources import BackportSource
from hud.triage.analysis.test_states import TestState
from hud.triage.models import Incident
from hud.triage.queries.commits import CommitState
from hud.triage.queries.incidents import IncidentSummary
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


register.filter("reply_html", reply_html)


@register.inclusion_tag("bot/commands.html", takes_context=True)
def pull_commands(context: RequestContext, pull: PullRequest, outcome: PullOutcome) -> dict[str, Any]:
    """Show the commands that apply to a pull request now, and the latest that were given, with their replies."""
    repository = context["repository"]
    available = command_offers(context)
    given = BotCommand.objects.filter(repository=repository, pull=pull.number, word__in=[*SWITCHES, "cancel"])
    commands = list(given.select_related("repository").order_by("-created_at", "-id")[:MAX_ACTIONS])
    cancels = {item.word for item in commands if item.state == "waiting" and item.word in WAITING_COMMANDS}
    is_open = pull.state == "open"
    if is_open and commands and commands[0].progress.get("queued"):
        cancels.add("merge")
    applies = {
        "merge": is_open and "merge" not in cancels,
        "cancel": bool(cancels),
        "rebase": is_open,
        "cherry-pick": is_open or outcome.state == "merged",
        "revert": outcome.state == "merged",
    }
    offers = {word.replace("-", "_"): available.offer(word) for word, holds in applies.items() if holds}
    branches = set(followed_branches(repository) if offers.get("cherry_pick") else ())
    return _page_context(context) | {
        "pull": pull,
        "offers": {name: offer for name, offer in offers.items() if offer},
        "cancels": " and ".join(sorted(cancels)),
        "branches": sorted(branches - {repository.default_branch, pull.base_branch}, key=version_order),
        "commands": commands,
    }


@register.inclusion_tag("bot/revert.html", takes_context=True)
def revert_button(context: RequestContext, commit: Commit, incident: Incident | None = None) -> dict[str, Any]:
    """Offer the revert of a trunk commit, with an incident's evidence, and show what became of the last request."""
    repository = context["repository"]
    reason = f"{incident.title} ({incident_url(repository, incident.pk)})" if incident else ""
    landed = Q(merge_commit_sha=commit.sha) | Q(number=commit.pull or 0, merge_commit_sha=None)
    requests = BotCommand.objects.filter(repository=repository, word="revert", arguments__startswith=commit.sha)
    return _page_context(context) | {
        "commit": commit,
        "incident": incident,
        "on_pull": PullRequest.objects.filter(landed, repository=repository).values_list("number", flat=True).first(),
        "offer": command_offers(context).offer("revert", reason=reason),
        "command": requests.order_by("-id").first(),
    }


@register.simple_tag(takes_context=True)
def command_offers(context: RequestContext) -> CommandOffers:
    """Return what the visitor is offered, for a table whose cells would otherwise each load it."""
    repository = context["repository"]
    return CommandOffers(repository, bot_settings(repository), may_write_to_github(context["user"], repository))


@register.inclusion_tag("bot/backport_button.html")
def backport_button(offers: CommandOffers, source: BackportSource, branch: str) -> dict[str, Any]:
    """Offer the cherry-pick of a change onto a branch, in a cell of the Backports table."""
    return {
        "repository": offers.repository,
        "source": source,
        "branch": branch,
        "offer": offers.offer("cherry-pick", branch=branch),
        "is_requested": (source.pull or source.sha, branch) in offers.waiting_cherry_picks,
    }


@register.inclusion_tag("bot/incident_issue.html", takes_context=True)
def incident_issue_buttons(context: RequestContext, summary: IncidentSummary) -> dict[str, Any]:
    """Show the buttons that file, update or close an incident's issue, and a change that waits or was refused."""
    incident = summary.incident
    filed = incident_issues.issue_of_incident(incident)
    latest = BotAction.objects.filter(incident=incident, kind__in=incident_issues.KINDS).first()
    is_open = summary.state == "open"
    return _page_context(context) | {
        "incident": incident,
        "is_open": is_open,
        "is_off": bot_settings(context["repository"]).incident_issues == BotSettings.Filing.OFF,
        "filed": filed,
        "awaited": hardware_without_passes(summary) if filed and filed.is_open and not is_open else (),
        "waiting": latest and latest.state == BotAction.State.WAITING,
        "actions": [latest] if latest and latest.state != BotAction.State.DONE else (),
    }
