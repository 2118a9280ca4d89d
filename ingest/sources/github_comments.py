"""Lists a whole repository's comments at once, which costs far less than asking for each pull request's."""

from datetime import datetime

from ingest.parsers.github_responses import Json
from ingest.parsers.github_values import as_id, as_number, required_time, text_at
from ingest.records.comments import CommentRecord
from ingest.sources.github import PAGE_SIZE, GitHub, format_timestamp
from ingest.sources.github_transport import Query


def changed_comments(github: GitHub, since: datetime, page: int) -> tuple[list[CommentRecord], bool]:
    """Fetch one page of the comments changed since a time, and whether another page follows.

    The latest change is first, so a new one cannot push any out of sight.
    """
    query: Query = {
        "since": format_timestamp(since),
        "sort": "updated",
        "direction": "desc",
        "per_page": PAGE_SIZE,
        "page": page,
    }
    response = github.transport.get(f"{github.root}/issues/comments", query, conditional=page == 1)
    return github.each(read_comment, response.json()), bool(response.next_url)


def comments_of(github: GitHub, number: int) -> list[CommentRecord]:
    """Fetch all comments on one issue or pull request."""
    return github.every(read_comment, f"{github.root}/issues/{number}/comments")


def read_comment(item: Json, number: int | None = None) -> CommentRecord:
    """Parse GitHub's JSON for a comment. `number` defaults to that in its `issue_url`."""
    return CommentRecord(
        id=as_id(item["id"]),
        number=as_number(number or item["issue_url"].rpartition("/")[2]),
        author=text_at(item, "user", "login"),
        body=text_at(item, "body"),
        created_at=required_time(item["created_at"]),
        updated_at=required_time(item.get("updated_at") or item["created_at"]),
    )
