"""Lists the issues that may be waivers, without reading all of a large repository's."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from itertools import islice

from ingest.parsers.github_responses import Json
from ingest.parsers.github_values import as_number, required_time, text_at
from ingest.parsers.text import storable
from ingest.parsers.waiver_issues import LABELS
from ingest.records.issues import IssueRecord
from ingest.sources.github import GitHub, format_timestamp
from ingest.sources.github_transport import Query

UNLABELLED_PAGES = 3
OVERLAP = timedelta(minutes=5)
"""A change can reach the list a little after a later one."""
NEWEST_FIRST = {"sort": "updated", "direction": "desc"}

Pages = Iterator[list[IssueRecord]]


def changed_issues(github: GitHub, since: datetime, *, briefly: bool = False) -> Pages:
    """Yield pages of the issues changed since a time, newest first. `briefly` stops after the first few.

    It takes one request as a rule, and a free one while nothing changes.
    """
    pages = _pages(
        github, {"state": "all", "since": format_timestamp(since - OVERLAP), **NEWEST_FIRST}, conditional=not briefly
    )
    return islice(pages, UNLABELLED_PAGES if briefly else None)


def issues_open_since(github: GitHub, since: datetime) -> Pages:
    """Yield pages of the labelled issues that were open at some time from `since` on, then the newest open ones."""
    for label in LABELS.values():
        yield from _pages(github, {"state": "open", "labels": label})
        yield from _pages(github, {"state": "closed", "labels": label, "since": format_timestamp(since)})
    yield from islice(_pages(github, {"state": "open", **NEWEST_FIRST}), UNLABELLED_PAGES)


def _pages(github: GitHub, query: Query, conditional: bool = False) -> Pages:
    for page in github.transport.pages(f"{github.root}/issues", query, conditional=conditional):
        yield github.each(read_issue, page)


def read_issue(item: Json) -> IssueRecord:
    """Parse GitHub's JSON for an issue."""
    updated_at = required_time(item.get("updated_at") or item["created_at"])
    closed_at = required_time(item["closed_at"]) if item.get("closed_at") else updated_at
    return IssueRecord(
        number=as_number(item["number"]),
        title=storable(item["title"]),
        body=text_at(item, "body"),
        author=text_at(item, "user", "login"),
        association=text_at(item, "author_association"),
        labels=[storable(label if isinstance(label, str) else label["name"]) for label in item.get("labels") or ()],
        created_at=required_time(item["created_at"]),
        updated_at=updated_at,
        closed_at=closed_at if item["state"] == "closed" else None,
        is_pull=bool(item.get("pull_request")),
    )
