"""Files an incident's issue, keeps it current, and closes it. Refusals raise ValueError."""

import secrets
from datetime import timedelta

from django.db import transaction
from django.db.models import Exists, OuterRef, Q
from django.utils import timezone

from hud.bot.models import BotAction, BotSettings, IncidentIssue
from hud.bot.queries.settings import bot_settings, waiting_actions
from hud.bot.services.action_log import finish_actions, within_cap
from hud.bot.services.incident_issue_text import issue_content, issue_marker, successor_of
from hud.bot.services.issues import AFTER_TRIAGE, CLOCK_SLACK, REFUSED_STATUSES, is_reading_history
from hud.bot.services.threads import bot_login, writer_for
from hud.core.models import Repository, Work
from hud.core.models.work import Priority, WorkKind
from hud.core.services import queue
from hud.triage.analysis.incidents import IncidentKind
from hud.triage.analysis.thresholds import THRESHOLDS
from hud.triage.models import Incident
from hud.triage.queries.incidents import incident_summary
from hud.triage.services.incident_actions import link_incident
from ingest.sources.errors import SourceError

Kind = BotAction.Kind
State = BotAction.State
Filing = BotSettings.Filing
KINDS = (Kind.FILE_INCIDENT, Kind.UPDATE_INCIDENT, Kind.CLOSE_INCIDENT)
HISTORY_WAIT = timedelta(minutes=10)
RECOUNT_INTERVAL = timedelta(hours=6)
"""New findings are written at once, and new counts alone this often."""
MAX_AGE = timedelta(days=3)
"""An incident that has not been seen for longer gets no issue by itself."""
AUTOMATION = "automation"
SWITCHED_OFF = "Issues for incidents are switched off. An administrator can switch them on in the bot's settings."


def issue_of_incident(incident: Incident) -> IncidentIssue | None:
    """Return the issue that the bot filed for an incident, whether it is open or closed."""
    return IncidentIssue.objects.filter(incident=incident).first()


def request_filing(incident: Incident, actor: str) -> BotAction:
    """Queue filing an incident's issue, reopening it, or bringing it up to date."""
    issue = issue_of_incident(incident)
    is_open = bool(issue and issue.is_open)
    if incident.withdrawn or incident.merged_into_id:
        raise ValueError(f"Incident {incident.pk} was merged into another or withdrawn.")
    if not is_open and incident_summary(incident).state != "open":
        raise ValueError(f"Incident {incident.pk} is resolved.")
    return _request(incident, Kind.UPDATE_INCIDENT if is_open else Kind.FILE_INCIDENT, incident.title, actor)


def request_closing(incident: Incident, actor: str) -> BotAction:
    """Queue closing an incident's issue, even without passes: a person may know of a fix that no run shows yet."""
    issue = issue_of_incident(incident)
    if not issue or not issue.is_open:
        raise ValueError("GPU HUD has no open issue for this incident.")
    return _request(incident, Kind.CLOSE_INCIDENT, "Closed on request.", actor)


def _request(incident: Incident, kind: Kind, reason: str, actor: str) -> BotAction:
    if incident.repository.local:
        raise ValueError("This repository is not on GitHub.")
    settings = bot_settings(incident.repository)
    if settings.incident_issues == Filing.OFF:
        raise ValueError(SWITCHED_OFF)
    action = _queue_action(settings, incident, kind, reason, actor)
    if not action:
        raise ValueError(f"The daily cap of {settings.incident_issues_per_day:,} is reached.")
    return action


@transaction.atomic
def _queue_action(settings: BotSettings, incident: Incident, kind: Kind, reason: str, actor: str) -> BotAction | None:
    """Log a change as waiting, unless the same one is, and queue the work that writes it. None beyond the cap."""
    repository = incident.repository
    action = waiting_actions(repository).filter(incident=incident, kind=kind).first()
    if not action and within_cap(repository, [incident], settings.incident_issues_per_day, kind):
        subject = {"repository": repository, "incident": incident}
        action = BotAction.objects.create(kind=kind, reason=reason, actor=actor, at=timezone.now(), **subject)
    if action:
        # One row for all of a repository's, so that one worker at a time writes them.
        queue.requeue([queue.new_work(repository, WorkKind.INCIDENT_ISSUE, "", Priority.PULL)])
    return action


def request_review(repository: Repository) -> None:
    """Queue the review of incidents' issues, if they are switched on."""
    if bot_settings(repository).incident_issues != Filing.OFF:
        review = queue.new_work(repository, WorkKind.REVIEW_INCIDENTS, "", Priority.REVIEW, needs_github=False)
        review.priority = AFTER_TRIAGE
        queue.requeue([review])


def review_incidents(work: Work) -> None:
    """Queue the changes that filed issues need, and file the issues of new incidents if that is automatic."""
    repository = work.repository
    settings = bot_settings(repository)
    now = timezone.now()
    if settings.incident_issues == Filing.OFF:
        return
    if is_reading_history(repository):
        # The last logs may change nothing, and then no round of triage follows them.
        queue.postpone(work, HISTORY_WAIT)
        return
    # A change that was refused or cancelled is not tried again that day.
    tried = Q(state=State.WAITING) | Q(state=State.DROPPED, at__gt=now - queue.RECENT)
    pending = BotAction.objects.filter(tried, repository=repository, kind__in=KINDS)
    followed = Q(closed_at=None) | Q(incident__last_seen__gt=now - THRESHOLDS.quiet)
    issues = IncidentIssue.objects.filter(followed, repository=repository, number__isnull=False)
    for issue in issues.filter(~Exists(pending.filter(incident=OuterRef("incident")))).order_by("id"):
        _follow_successor(issue)
        change = _needed_change(issue)
        if change:
            _queue_action(settings, issue.incident, *change, actor="")
    if settings.incident_issues != Filing.AUTOMATIC or not settings.is_on:
        return
    new = Incident.objects.filter(
        ~Exists(pending.filter(incident=OuterRef("pk"))),
        ~Exists(IncidentIssue.objects.filter(incident=OuterRef("pk"), number__isnull=False)),
        repository=repository,
        resolved_at=None,
        withdrawn=False,
        merged_into=None,
        link="",
        last_seen__gt=now - MAX_AGE,
    )
    # A flaky test gets a DISABLED issue, by its own setting.
    for incident in new.exclude(kind=IncidentKind.FLAKY).order_by("-failed_job_count", "id"):
        if not _queue_action(settings, incident, Kind.FILE_INCIDENT, incident.title, actor=""):
            break


def _follow_successor(issue: IncidentIssue) -> None:
    """Hand the issue over to its incident's successor, if that has none."""
    successor = successor_of(issue.incident)
    if successor and not issue_of_incident(successor):
        with transaction.atomic():
            issue.incident = successor
            issue.save(update_fields=["incident"])
            _link(issue, AUTOMATION)


def _needed_change(issue: IncidentIssue) -> tuple[Kind, str] | None:
    """Decide whether an issue must be closed, reopened or updated, and give the reason."""
    incident = issue.incident
    if incident.withdrawn or incident.merged_into_id:
        return (Kind.CLOSE_INCIDENT, "The incident was merged or withdrawn.") if issue.is_open else None
    summary = incident_summary(incident)
    if issue.closed_at:
        # A job that began before the issue was closed may fail after. That overturns passes, but not a person.
        came_back = summary.state == "open" and (issue.closed_on_passes or summary.last_seen > issue.closed_at)
        return (Kind.FILE_INCIDENT, "It failed again.") if came_back else None
    content = issue_content(summary, issue.key)
    if content.is_fixed:
        return Kind.CLOSE_INCIDENT, incident.resolution
    if content.findings_digest != issue.findings_digest:
        return Kind.UPDATE_INCIDENT, "The findings changed."
    recount = content.text_digest != issue.text_digest and timezone.now() - issue.written_at >= RECOUNT_INTERVAL
    return (Kind.UPDATE_INCIDENT, "The counts changed.") if recount else None


def write_incident_issues(work: Work) -> None:
    """Send the waiting changes to incidents' issues to GitHub, and log the outcome of each."""
    repository = work.repository
    # One at a time, since the rest can be cancelled while one is written.
    while action := waiting_actions(repository).filter(kind__in=KINDS).order_by("id").first():
        try:
            if bot_settings(repository).incident_issues == Filing.OFF or not action.incident:
                raise ValueError(SWITCHED_OFF)
            _write(action, action.incident)
        except ValueError as error:
            finish_actions([action], State.DROPPED, str(error))
        except SourceError as error:
            if error.status not in REFUSED_STATUSES:
                raise
            finish_actions([action], State.DROPPED, f"{error}.")


def _write(action: BotAction, incident: Incident) -> None:
    """Create or edit the incident's issue on GitHub, and store the result."""
    repository = incident.repository
    writer = writer_for(repository)
    now = timezone.now()
    fresh = {"repository": repository, "key": secrets.token_hex(8), "written_at": now}
    issue, created = IncidentIssue.objects.get_or_create(incident=incident, defaults=fresh)
    if not issue.number and not created:
        # An earlier try may have reached GitHub.
        ours = writer.changed_issues(issue.written_at - CLOCK_SLACK, bot_login(repository))
        issue.number = next((item["number"] for item in ours if issue_marker(issue.key) in (item["body"] or "")), None)
    content = issue_content(incident_summary(incident), issue.key)
    is_gone = incident.withdrawn or bool(incident.merged_into_id)
    changes = {"title": content.title, "body": content.body}
    if action.kind == Kind.CLOSE_INCIDENT:
        if not (action.actor or is_gone or content.is_fixed):
            raise ValueError("The failure came back before the issue was closed.")
        changes |= {"state": "closed", "state_reason": "not_planned" if is_gone else "completed"}
        issue.closed_at = now
        issue.closed_on_passes = content.is_fixed
    elif action.kind == Kind.FILE_INCIDENT:
        changes["state"] = "open"
        issue.closed_at = None
    if issue.number:
        writer.edit_issue(issue.number, **changes)
    else:
        issue.number = writer.open_issue(content.title, content.body, content.labels)
    issue.written_at = now
    issue.text_digest = content.text_digest
    issue.findings_digest = content.findings_digest
    with transaction.atomic():
        issue.save()
        if action.kind == Kind.FILE_INCIDENT:
            _link(issue, action.actor or AUTOMATION)
        finish_actions([action], State.DONE, issue=issue.number)


def _link(issue: IncidentIssue, actor: str) -> None:
    """Link the incident to its issue, unless a person has linked it to something."""
    issue.incident.refresh_from_db(fields=["link"])
    if not issue.incident.link:
        link_incident(issue.incident, f"#{issue.number}", actor)
