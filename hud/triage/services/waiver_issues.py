"""Stores the waivers that GitHub issues give."""

from collections.abc import Iterable, Sequence
from datetime import datetime

from django.db import transaction

from hud.core.analysis.grouping import group_by
from hud.core.models import Repository, Work
from hud.core.services.notices import record_notices
from hud.github.services.client import github_for
from hud.triage.models import Bookmark, Waiver
from hud.triage.services.waivers import expire_waivers, waivers_changed
from ingest.parsers.waiver_issues import parse_waivers
from ingest.records.issues import IssueRecord
from ingest.sources.errors import SourceError
from ingest.sources.github_issues import changed_issues, issues_open_since

CURSOR_NAME = "issues"
REFUSED_STATUSES = (403, 404, 410)
"""The token may not read them, or the repository has them switched off."""
CONTENT_FIELDS = ("disables", "job_name", "test", "platforms", "reason", "owner", "opened_at", "closed_at")


def read_issues(work: Work) -> None:
    """Read a repository's issues and store their waivers: first all that can matter, later only those that changed."""
    repository = work.repository
    expire_waivers(repository)
    github = github_for(repository)
    cursor = Bookmark.read(repository, CURSOR_NAME)
    if cursor:
        since, latest = map(datetime.fromisoformat, cursor)
        first_time = repository.since < since  # The repository's history now starts earlier.
    else:
        latest = repository.since
        first_time = True
    try:
        latest = _store_pages(repository, changed_issues(github, latest, briefly=not cursor)) or latest
        if first_time:
            _store_pages(repository, issues_open_since(github, repository.since))
    except SourceError as error:
        if error.status not in REFUSED_STATUSES:
            raise
        if error.status == 403:
            record_notices(repository, [f"UNSTABLE and DISABLED issues could not be read: {error}"])
        return
    record_notices(repository, github.unread)
    reached = [repository.since.isoformat(), latest.isoformat()]
    if reached != cursor:
        Bookmark.write(repository, CURSOR_NAME, reached)


def _store_pages(repository: Repository, pages: Iterable[Sequence[IssueRecord]]) -> datetime | None:
    """Store the issues' waivers, and return the time of the latest change among them."""
    times = []
    for page in pages:
        store_issues(repository, page)
        times += [issue.updated_at for issue in page]
    return max(times, default=None)


@transaction.atomic
def store_issues(repository: Repository, issues: Sequence[IssueRecord]) -> None:
    """Bring the waivers of these issues up to date. One that was renamed, or lost its label, loses its waivers."""
    stored = Waiver.objects.filter(repository=repository, issue__in=[issue.number for issue in issues])
    known = group_by(stored.order_by("id"), lambda waiver: waiver.issue)
    dropped: list[Waiver] = []
    added: list[Waiver] = []
    for issue in {issue.number: issue for issue in issues}.values():
        common = {"reason": issue.title, "owner": issue.author, "opened_at": issue.created_at}
        rows = [
            Waiver(
                repository=repository,
                issue=issue.number,
                disables=named.disables,
                job_name=named.job_name,
                test=named.test,
                platforms=list(named.platforms),
                closed_at=issue.closed_at,
                **common,
            )
            for named in parse_waivers(issue)
        ]
        if _content(rows) != _content(known.get(issue.number, ())):
            dropped += known.get(issue.number, ())
            added += rows
    Waiver.objects.filter(pk__in=[waiver.pk for waiver in dropped]).delete()
    Waiver.objects.bulk_create(added)
    waivers_changed(repository, [*dropped, *added])


def _content(waivers: Iterable[Waiver]) -> list[list[object]]:
    """Return the waivers' content in a form that can be compared."""
    return [[getattr(waiver, name) for name in CONTENT_FIELDS] for waiver in waivers]
