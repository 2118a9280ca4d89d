"""Follows the issues that skip reasons link to, so that a skip is flagged once its issue has closed."""

from datetime import timedelta

from django.db.models import F, Q, QuerySet
from django.utils import timezone

from hud.core.models import Repository, Work
from hud.core.models.work import Priority, WorkKind
from hud.core.queries.batching import batches
from hud.core.services import queue
from hud.github.services.client import github_for
from hud.parity.analysis.stale import linked_issues
from hud.parity.analysis.tally import commonest_reasons
from hud.parity.models import LinkedIssue, ParityComparison
from hud.parity.queries.comparisons import latest_comparison
from hud.parity.queries.stale_skips import github_host
from ingest.records.issues import IssueRecord
from ingest.sources.errors import SourceError
from ingest.sources.github_issues import read_issue

CHECK_INTERVAL = timedelta(days=1)
CHECKS_PER_HOUR = 50
REFUSED_STATUSES = (403, 404, 410)


def update_linked_issues(repository: Repository) -> None:
    """Keep a row for each issue that the latest comparisons link to, and queue a check of the new ones."""
    host = github_host(repository)
    if repository.local or not host:
        return
    pairs = ParityComparison.objects.filter(repository=repository).values_list("gpu", "baseline").distinct()
    wanted: set[tuple[str, int]] = set()
    for comparison in filter(None, (latest_comparison(repository, *pair) for pair in pairs)):
        wanted.update(
            issue for reason, _ in commonest_reasons(comparison.gaps) for issue in linked_issues(reason, host)
        )
    rows = LinkedIssue.objects.filter(repository=repository)
    stored = {(name, number): key for name, number, key in rows.values_list("name", "number", "id")}
    for batch in batches(key for issue, key in stored.items() if issue not in wanted):
        rows.filter(id__in=batch).delete()
    new = sorted(wanted - stored.keys())
    LinkedIssue.objects.bulk_create(
        LinkedIssue(repository=repository, name=name, number=number) for name, number in new
    )
    if new:
        _request_check(repository)


def request_due_checks() -> None:
    """Queue a check in each repository that has an issue which was last read a day ago."""
    for repository in Repository.objects.filter(pk__in=_due().values("repository_id")):
        _request_check(repository)


def _request_check(repository: Repository) -> None:
    queue.enqueue([queue.new_work(repository, WorkKind.LINKED_ISSUES, "", Priority.REVIEW)])


def _due() -> QuerySet[LinkedIssue]:
    return LinkedIssue.objects.filter(Q(checked_at=None) | Q(checked_at__lt=timezone.now() - CHECK_INTERVAL))


def check_linked_issues(work: Work) -> None:
    """Read the issues that have waited longest, up to the hour's limit. One that is unchanged costs no request."""
    repository = work.repository
    github = github_for(repository)
    now = timezone.now()
    checked = LinkedIssue.objects.filter(repository=repository, checked_at__gt=now - timedelta(hours=1)).count()
    due = _due().filter(repository=repository).order_by(F("checked_at").asc(nulls_first=True), "id")
    for issue in due[: max(0, CHECKS_PER_HOUR - checked)]:
        try:
            closed_at = github.one(read_issue, f"/repos/{issue.name}/issues/{issue.number}", conditional=True).closed_at
        except SourceError as error:
            if error.status not in REFUSED_STATUSES:
                raise
            closed_at = None
        LinkedIssue.objects.filter(pk=issue.pk).update(closed_at=closed_at, checked_at=now)


def issue_changed(repository: Repository, issue: IssueRecord) -> None:
    """Take an issue's state from a webhook, in every repository whose skips link to it."""
    LinkedIssue.objects.filter(name=repository.full_name.lower(), number=issue.number).update(closed_at=issue.closed_at)
