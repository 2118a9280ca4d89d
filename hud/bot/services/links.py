"""Absolute URLs of our pages, for readers on GitHub."""

from urllib.parse import urlencode

from django.conf import settings
from django.urls import reverse

from hud.core.models import Repository

DEFAULT_BASE_URL = "http://127.0.0.1:8000"


def base_url() -> str:
    """Return the site's URL without a trailing slash: `HUD_BASE_URL`, or the local server's."""
    return str(settings.HUD_BASE_URL or DEFAULT_BASE_URL)


def absolute_page_url(repository: Repository, kind: str, key: object) -> str:
    """Return the URL of the page named `kind`, such as "commit", "pull", "run" or "job", for one SHA or id."""
    return base_url() + repository_path(repository, kind, key)


def log_line_url(repository: Repository, job_id: int, line: int) -> str:
    """Return the URL of one line in a job's log."""
    return f"{base_url()}{repository_path(repository, 'log', job_id, line=line)}#L{line}"


def incident_url(repository: Repository, incident_id: int) -> str:
    """Return the URL of an incident's page."""
    return absolute_page_url(repository, "incident", incident_id)


def history_url(repository: Repository, test: str) -> str:
    """Return the URL of a test's page."""
    return base_url() + repository_path(repository, "test", id=test)


def repository_path(repository: Repository, url_name: str, /, *arguments: object, **query: object) -> str:
    """Reverse the URL of a repository's page. Empty values are left out of the query string, and lists repeat."""
    path = reverse(url_name, args=[*repository.full_name.split("/"), *arguments])
    query_string = urlencode({name: value for name, value in query.items() if value}, doseq=True)
    return f"{path}?{query_string}" if query_string else path
