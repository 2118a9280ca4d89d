"""Opens, updates and closes the issues of flaky tests, for a person or by itself. Refusals raise ValueError.

An issue opens if the test flaked within three days, not on one host alone, and no open issue disables it. It closes
once each GPU family has passed three `rerun_disabled_tests` jobs in a row, or enough runs that the flake has stopped.
"""

from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from hud.bot.models import BotAction, FlakyIssue
from hud.bot.queries.settings import ISSUE_KINDS
from hud.bot.services.action_log import finish_actions, within_cap
from hud.bot.services.issue_evidence import FlakeEvidence, closed_at, flake_evidence, recovery_text
from hud.bot.services.issue_text import LABELS, issue_body, issue_title
from hud.bot.services.scheduling import settings_if_enabled
from hud.bot.services.threads import bot_login, writer_for
from hud.ci.queries.selections import Selection
from hud.core.models import Repository, Work
from hud.core.models.work import LOWEST_PRIORITY, ROUND_STEPS, Priority, WorkKind
from hud.core.services import queue
from hud.triage.analysis.test_states import TestState
from hud.triage.queries.coverage import disabled_tests
from hud.triage.queries.test_states import failing_tests
from ingest.sources.errors import SourceError

Kind = BotAction.Kind
State = BotAction.State
RECOUNT_INTERVAL = timedelta(days=7)
RECENT_FLAKE = timedelta(days=3)
"""A test that has been steady for longer may have been fixed, although too few runs show that yet."""
AFTER_TRIAGE = LOWEST_PRIORITY + len(ROUND_STEPS) + 1
"""The priority of a review, which acts on what the last step of a round leaves."""
CLOCK_SLACK = timedelta(minutes=10)
REFUSED_STATUSES = (403, 404, 410, 422)


def issue_of(repository: Repository, test: str) -> FlakyIssue | None:
    """Return the issue that the bot opened for a test, whether it is open or closed."""
    return FlakyIssue.objects.filter(repository=repository, test=test).first()


def is_open(issue: FlakyIssue | None) -> bool:
    """Return whether the issue exists on GitHub, and nobody has closed it."""
    return bool(issue and issue.number and not closed_at(issue))


def request_issue(repository: Repository, test: str, actor: str) -> None:
    """Queue opening or updating a test's issue. Raise ValueError if the evidence does not justify one."""
    issue = issue_of(repository, test)
    evidence = flake_evidence(repository, test, issue)
    if evidence.objection:
        raise ValueError(evidence.objection)
    _queue_action(repository, Kind.UPDATE_ISSUE if is_open(issue) else Kind.OPEN_ISSUE, test, evidence.reason, actor)


def request_closing(repository: Repository, test: str, actor: str) -> None:
    """Queue closing a test's issue, even without enough passes: a person may know of a fix that no run shows yet."""
    issue = issue_of(repository, test)
    if not issue or not is_open(issue):
        raise ValueError("GPU HUD has no open issue for this test.")
    recovery = recovery_text(repository, issue, disabled_tests(Selection.latest(repository)))
    _queue_action(repository, Kind.CLOSE_ISSUE, test, recovery or "Closed before enough runs had passed.", actor)


@transaction.atomic
def _queue_action(repository: Repository, kind: Kind, test: str, reason: str, actor: str) -> None:
    """Log a change to an issue as waiting, unless the same one is, and queue the work that writes it."""
    BotAction.objects.get_or_create(
        repository=repository,
        kind=kind,
        test=test,
        state=State.WAITING,
        defaults={"reason": reason, "actor": actor, "at": timezone.now()},
    )
    # One row for all of a repository's issues, so that one worker at a time writes them.
    queue.requeue([queue.new_work(repository, WorkKind.FLAKY_ISSUE, "", Priority.PULL)])


def review_flaky_tests(work: Work) -> None:
    """Queue the automatic changes to issues that are due, up to the daily cap."""
    repository = work.repository
    settings = settings_if_enabled(work.repository)
    now = timezone.now()
    if not settings or not settings.keeps_issues or is_reading_history(repository):
        return
    changes = _needed_changes(repository)
    tried = BotAction.objects.filter(repository=repository, state__in=(State.WAITING, State.DROPPED))
    tried_recently = set(tried.filter(at__gt=now - queue.RECENT).values_list("test", flat=True))
    tests = [test for test in changes if test not in tried_recently]
    for test in within_cap(repository, tests, settings.issues_per_day, Kind.OPEN_ISSUE):
        kind, reason = changes[test]
        _queue_action(repository, kind, test, reason, actor="")


def is_reading_history(repository: Repository) -> bool:
    """Return whether old logs or reports are still to be read. Until then a bad host can look like a flaky test."""
    reading = Work.objects.filter(repository=repository, kind__in=(WorkKind.LOG, WorkKind.ARTIFACT), set_aside=False)
    return reading.filter(happened_at__lt=timezone.now() - queue.RECENT).exists()


def _needed_changes(repository: Repository) -> dict[str, tuple[Kind, str]]:
    """Return, by test, the change that its issue needs and the reason.

    Closing comes first, since it gives coverage back; then the costliest flakes.
    """
    selection = Selection.latest(repository)
    issues = {issue.test: issue for issue in FlakyIssue.objects.filter(repository=repository)}
    open_issues = [issue for issue in issues.values() if is_open(issue)]
    disabled = disabled_tests(selection) if open_issues else []
    changes = {}
    for issue in open_issues:
        recovery = recovery_text(repository, issue, disabled)
        if recovery:
            changes[issue.test] = Kind.CLOSE_ISSUE, recovery

    flaky_tests = dict.fromkeys(item.test for item in failing_tests(selection, state=TestState.FLAKY))
    for test in flaky_tests:
        if test in changes:
            continue
        evidence = flake_evidence(repository, test, issues.get(test))
        if evidence.objection or selection.last - evidence.flakes[0].happened_at >= RECENT_FLAKE:
            continue
        kind = _needed_change(issues.get(test), evidence)
        if kind:
            changes[test] = kind, evidence.reason
    return changes


def _needed_change(issue: FlakyIssue | None, evidence: FlakeEvidence) -> Kind | None:
    """Decide whether a flaky test's issue must be opened, updated or left alone.

    It is updated for a new GPU family at once, and for new flakes once a week.
    """
    last_flake = evidence.flakes[0].happened_at
    if not issue or not issue.number:
        return Kind.OPEN_ISSUE
    closed = closed_at(issue)
    if closed:
        return Kind.OPEN_ISSUE if last_flake > closed else None
    recount = last_flake > issue.written_at and timezone.now() - issue.written_at > RECOUNT_INTERVAL
    return Kind.UPDATE_ISSUE if recount or not set(evidence.gpus) <= set(issue.gpus) else None


def write_issues(work: Work) -> None:
    """Send the waiting changes to issues to GitHub, and log the outcome of each."""
    repository = work.repository
    waiting = BotAction.objects.filter(repository=repository, state=State.WAITING, kind__in=ISSUE_KINDS)
    # One at a time, since the rest can be cancelled while one is written.
    while action := waiting.order_by("id").first():
        settings = settings_if_enabled(repository)
        try:
            if not action.actor and not (settings and settings.keeps_issues):
                raise ValueError("Automatic issues were switched off.")
            number = (
                _close_issue(repository, action)
                if action.kind == Kind.CLOSE_ISSUE
                else _write_issue(repository, action.test)
            )
        except ValueError as error:
            finish_actions([action], State.DROPPED, str(error))
        except SourceError as error:
            if error.status not in REFUSED_STATUSES:
                raise
            finish_actions([action], State.DROPPED, f"{error}.")
        else:
            finish_actions([action], State.DONE, issue=number)
    queue.requeue([queue.new_work(repository, WorkKind.ISSUES, "", Priority.PULL)])


def _close_issue(repository: Repository, action: BotAction) -> int:
    """Close the test's issue on GitHub, and return its number."""
    issue = issue_of(repository, action.test)
    if not issue or not issue.number:
        raise ValueError("GPU HUD has no issue for this test.")
    writer_for(repository).edit_issue(issue.number, state="closed", state_reason="completed")
    FlakyIssue.objects.filter(pk=issue.pk).update(closed_at=timezone.now())
    return issue.number


def _write_issue(repository: Repository, test: str) -> int:
    """Open, reopen or update the test's issue on GitHub, and return its number."""
    issue = issue_of(repository, test)
    now = timezone.now()
    writer = writer_for(repository)
    if issue and not issue.number:
        # An earlier try may have reached GitHub.
        bot_issues = writer.changed_issues(issue.opened_at - CLOCK_SLACK, bot_login(repository))
        issue.number = next((item["number"] for item in bot_issues if item["title"] == issue_title(test)), None)
    evidence = flake_evidence(repository, test, issue)
    if evidence.objection:
        raise ValueError(evidence.objection)
    body = issue_body(repository, evidence.flaky, evidence.flakes)
    was_open = is_open(issue)
    issue = issue or FlakyIssue.objects.create(repository=repository, test=test, opened_at=now, written_at=now)
    if issue.number:
        writer.edit_issue(issue.number, body=body, state="open")
    else:
        issue.number = writer.open_issue(str(issue_title(test)), body, LABELS)
    issue.gpus = list(dict.fromkeys([*(issue.gpus if was_open else ()), *evidence.gpus]))
    issue.opened_at = issue.opened_at if was_open else now
    issue.written_at = now
    issue.closed_at = None
    issue.save()
    return issue.number
