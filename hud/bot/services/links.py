"""Absolute URLs of our pages, for readers on GitHub."""

from hud.core.links import absolute_url, page_url
from hud.core.models import Repository


def absolute_page_url(repository: Repository, kind: str, key: object) -> str:
    """Return the URL of the page named `kind`, such as "commit", "pull", "run" or "job", for one SHA or id."""
    return absolute_url(page_url(repository, kind, key))


def log_line_url(repository: Repository, job_id: int, line: int) -> str:
    """Return the URL of one line in a job's log."""
    return absolute_url(page_url(repository, "log", job_id, line=line)) + f"#L{line}"


def incident_url(repository: Repository, incident_id: int) -> str:
    """Return the URL of an incident's page."""
    return absolute_page_url(repository, "incident", incident_id)


def history_url(repository: Repository, test: str) -> str:
    """Return the URL of a test's page."""
    return absolute_page_url(repository, "test", test)
