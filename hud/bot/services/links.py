"""Full addresses of our pages, for readers on GitHub."""

from urllib.parse import quote, urlencode

from django.conf import settings

from hud.core.models import Repository

DEFAULT_BASE_URL = "http://127.0.0.1:8000"


def base_url() -> str:
    return str(settings.HUD_BASE_URL or DEFAULT_BASE_URL)


def absolute_page_url(repository: Repository, kind: str, key: object) -> str:
    """Of a commit, pull, run or job."""
    return f"{base_url()}/{repository.full_name}/{kind}/{quote(str(key), safe='')}"


def log_line_url(repository: Repository, job_id: int, line: int) -> str:
    return f"{absolute_page_url(repository, 'job', job_id)}/log?line={line}#L{line}"


def incident_url(repository: Repository, incident_id: int) -> str:
    return f"{base_url()}/repos/{repository.full_name}/incidents/{incident_id}"


def history_url(repository: Repository, test: str) -> str:
    return f"{base_url()}/repos/{repository.full_name}/test?{urlencode({'id': test})}"
