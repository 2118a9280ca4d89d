"""Links to tickets, marks for backports and tests on a branch, and the banner on untrusted bots."""

from typing import Any

from django import template
from django.template import RequestContext
from django.utils.html import escape, format_html, format_html_join

from hud.core.analysis.headlines import FAILED, PASSED, PENDING, WARNING
from hud.releases.analysis.test_status import Standing
from hud.releases.queries.untrusted import untrusted_authors
from hud.ui.views.marks import MARKS
from ingest.parsers.tickets import find_tickets, ticket_url
from ingest.records.comments import BackportState

register = template.Library()

STATE_BADGES: dict[str, tuple[str, str]] = {
    BackportState.OPEN: ("queued", "open"),
    BackportState.CONFLICT: ("suspect", "conflict"),
    BackportState.MERGED: ("passed", "merged"),
    BackportState.CLOSED: ("cancelled", "closed"),
    BackportState.NOT_NEEDED: ("skipped", "not needed"),
    "original": ("passed", "original"),
    f"ci {PASSED}": (PASSED, "CI passes"),
    f"ci {PENDING}": (PENDING, "CI pending"),
    f"ci {WARNING}": (WARNING, "CI has warnings"),
    f"ci {FAILED}": (FAILED, "CI fails"),
    Standing.FAILING: ("failed", "fails"),
    Standing.UNSTEADY: ("unsteady", "flake or infra"),
    Standing.PASSING: ("passed", "passes"),
    Standing.SKIPPED: ("skipped", "skipped"),
    Standing.UNSEEN: ("unclear", "not reported"),
}
"""The mark and the words for each state."""


@register.simple_tag
def state_badge(*state: str) -> str:
    """Render the badge for a state. The arguments, joined by spaces, are a key of `STATE_BADGES`."""
    mark, words = STATE_BADGES[" ".join(state)]
    badge = '<span class="badge"><span class="mark {}" aria-hidden="true">{}</span>{}</span>'
    return format_html(badge, mark, MARKS[mark].glyph, words)


@register.simple_tag(takes_context=True)
def tickets(context: RequestContext, text: str, href: str = "") -> str:
    """Render the text with its ticket keys as links to the tracker, if one is set.

    With `href`, the rest of the text links there.
    """
    repository = context["repository"]
    parts = []
    end = 0

    def plain(part: str) -> str:
        return format_html('<a href="{}">{}</a>', href, part) if href and part.strip() else escape(part)

    if repository.tracker_url:
        for match in find_tickets(text, repository.ticket_projects):
            parts.append(plain(text[end : match.start()]))
            parts.append(ticket(context, match.group()))
            end = match.end()
    parts.append(plain(text[end:]))
    return format_html_join("", "{}", ((part,) for part in parts))


@register.simple_tag(takes_context=True)
def ticket(context: RequestContext, key: str) -> str:
    """Render a ticket key, as a link if the repository has a tracker."""
    tracker = context["repository"].tracker_url
    if not tracker:
        return escape(key)
    return format_html('<a class="ticket-link" href="{}" rel="noreferrer">{}</a>', ticket_url(tracker, key), key)


@register.inclusion_tag("releases/untrusted.html", takes_context=True)
def untrusted_bots(context: RequestContext, pull: int | None = None) -> dict[str, Any]:
    """Name the untrusted accounts whose comments have a bot's wording, with the buttons that trust or ignore each."""
    repository = context["repository"]
    authors = untrusted_authors(repository, pull)
    return {"repository": repository, "authors": authors, "may_administer": context["may_administer"]}
