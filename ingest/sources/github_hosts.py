"""Derives the URL of a GitHub's web pages from that of its API."""

from urllib.parse import urlsplit


def web_url_of(api_url: str) -> str:
    """Return the base URL of the web pages that belong to an API URL.

    github.com and its tenants have the API on a separate host; an Enterprise server has it under a path.
    """
    parts = urlsplit(api_url)
    if parts.path.endswith("/api/v3"):
        return api_url.removesuffix("/api/v3")
    return parts._replace(netloc=parts.netloc.removeprefix("api.")).geturl()
