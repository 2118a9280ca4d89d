"""Opens, updates and closes the issues of flaky tests, for a person or by itself. Refusals raise ValueError."""

from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from hud.bot.models import BotAction, FlakyIssue
from hud.bot.services.action_log import finish_actions, within_cap
from hud.bot.services.issue_evidence import FlakeEvidence, closed_at, flake_evidence, recovery_text
from hud.bot.services.issue_text import LABELS, issue_body, issue_title
from hud.bot.services.scheduling import settings_if_enabled
from hud.bot.services.threads import bot_login, writer_for
from hud.ci.queries.windows import make_window
from hud.core.models import Repository, Work
from hud.core.models.work import Priority, WorkKind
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
CLOCK_SLACK = timedelta(minutes=10)
REFUSED_STATUSES = (403, 404, 410, 422)


def issue_of(repository: Repository, test: str) -> FlakyIssue | None:
    return FlakyIssue.objects.filter(repository=repository, test=test).first()


def is_open(issue: FlakyIssue | None) -> bool:
    return bool(issue and issue.number and not closed_at(issue))


def request_issue(repository: Repository, test: str, actor: str) -> None:
    """Opens the test's issue, or brings it up to date."""
    issue = issue_of(repository, test)
    case = flake_evidence(repository, test, issue)
    if case.objection:
        raise ValueError(case.objection)
    _request(repository, Kind.UPDATE_ISSUE if is_open(issue) else Kind.OPEN_ISSUE, test, case.reason, actor)


def request_closing(repository: Repository, test: str, actor: str) -> None:
    """A person may know of a fix that no run shows yet."""
    issue = issue_of(repository, test)
    if not issue or not is_open(issue):
        raise ValueError("GPU HUD has no open issue for this test.")
    recovery = recovery_text(repository, issue, disabled_tests(repository, make_window(repository)))
    _request(repository, Kind.CLOSE_ISSUE, test, recovery or "Closed before enough runs had passed.", actor)


@transaction.atomic
def _request(repository: Repository, kind: Kind, test: str, reason: str, actor: str) -> None:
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
    """Automation. Closing comes first, since it gives coverage back; then the costliest flakes."""
    repository = work.repository
    settings = settings_if_enabled(work.repository)
    now = timezone.now()
    # While history is being read, a host that will be found bad still looks like a flaky test.
    reading = Work.objects.filter(repository=repository, kind__in=(WorkKind.LOG, WorkKind.ARTIFACT), set_aside=False)
    behind = reading.filter(happened_at__lt=now - queue.RECENT).exists()
    if not settings or not settings.keeps_issues or behind:
        return
    window = make_window(repository)
    issues = {issue.test: issue for issue in FlakyIssue.objects.filter(repository=repository)}
    standing = [issue for issue in issues.values() if is_open(issue)]
    disabled = disabled_tests(repository, window) if standing else []
    wanted = {
        issue.test: (Kind.CLOSE_ISSUE, recovery)
        for issue in standing
        if (recovery := recovery_text(repository, issue, disabled))
    }
    flaky = dict.fromkeys(item.test for item in failing_tests(repository, window, state=TestState.FLAKY))
    for test in (test for test in flaky if test not in wanted):
        case = flake_evidence(repository, test, issues.get(test))
        current = not case.objection and window.until - case.flakes[0].happened_at < RECENT_FLAKE
        if current and (kind := _change_for(issues.get(test), case)):
            wanted[test] = kind, case.reason
    tried = BotAction.objects.filter(repository=repository, state__in=(State.WAITING, State.DROPPED))
    put_off = set(tried.filter(at__gt=now - queue.RECENT).values_list("test", flat=True))
    tests = [test for test in wanted if test not in put_off]
    for test in within_cap(repository, tests, settings.issues_per_day, Kind.OPEN_ISSUE):
        _request(repository, wanted[test][0], test, wanted[test][1], actor="")


def _change_for(issue: FlakyIssue | None, case: FlakeEvidence) -> Kind | None:
    last_flake = case.flakes[0].happened_at
    if not issue or not issue.number:
        return Kind.OPEN_ISSUE
    closed = closed_at(issue)
    if closed:
        return Kind.OPEN_ISSUE if last_flake > closed else None
    recount = last_flake > issue.written_at and timezone.now() - issue.written_at > RECOUNT_INTERVAL
    return Kind.UPDATE_ISSUE if recount or not set(case.gpus) <= set(issue.gpus) else None


def write_issues(work: Work) -> None:
    repository = work.repository
    waiting = BotAction.objects.filter(repository=repository, state=State.WAITING).exclude(kind=Kind.RERUN)
    for action in waiting.order_by("id"):
        settings = settings_if_enabled(repository)
        try:
            if not action.actor and not (settings and settings.keeps_issues):
                raise ValueError("Automatic issues were switched off.")
            number = _close(repository, action) if action.kind == Kind.CLOSE_ISSUE else _write(repository, action.test)
        except ValueError as error:
            finish_actions([action], State.DROPPED, str(error))
        except SourceError as error:
            if error.status not in REFUSED_STATUSES:
                raise
            finish_actions([action], State.DROPPED, f"{error}.")
        else:
            finish_actions([action], State.DONE, issue=number)
    queue.requeue([queue.new_work(repository, WorkKind.ISSUES, "", Priority.PULL)])


def _close(repository: Repository, action: BotAction) -> int:
    issue = issue_of(repository, action.test)
    if not issue or not issue.number:
        raise ValueError("GPU HUD has no issue for this test.")
    writer_for(repository).edit_issue(issue.number, state="closed", state_reason="completed")
    FlakyIssue.objects.filter(pk=issue.pk).update(closed_at=timezone.now())
    return issue.number


def _write(repository: Repository, test: str) -> int:
    issue = issue_of(repository, test)
    now = timezone.now()
    writer = writer_for(repository)
    if issue and not issue.number:
        # An earlier try may have reached GitHub.
        own = writer.changed_issues(issue.opened_at - CLOCK_SLACK, bot_login(repository))
        issue.number = next((item["number"] for item in own if item["title"] == issue_title(test)), None)
    case = flake_evidence(repository, test, issue)
    if case.objection:
        raise ValueError(case.objection)
    body = issue_body(repository, case.flaky, case.flakes)
    goes_on = is_open(issue)
    issue = issue or FlakyIssue.objects.create(repository=repository, test=test, opened_at=now, written_at=now)
    if issue.number:
        writer.edit_issue(issue.number, body=body, state="open")
    else:
        issue.number = writer.open_issue(str(issue_title(test)), body, LABELS)
    issue.gpus = list(dict.fromkeys([*(issue.gpus if goes_on else ()), *case.gpus]))
    issue.opened_at = issue.opened_at if goes_on else now
    issue.written_at = now
    issue.closed_at = None
    issue.save()
    return issue.number
