"""Finds the GitHub token."""

import functools
import shutil
import subprocess
from urllib.parse import urlsplit

from ingest.sources.errors import GitHubUnavailableError


def find_github_token(configured: str, api_url: str) -> str:
    """Return the configured token, or else the one that the `gh` command has for this host."""
    token = configured or _token_of_gh(api_url)
    if not (token.isascii() and token.isprintable()) or " " in token:
        raise GitHubUnavailableError(
            "the GitHub token contains a space or an invalid character. Copy it to GITHUB_TOKEN again."
        )
    return token


@functools.cache
def _token_of_gh(api_url: str) -> str:
    """Return the token of `gh auth token` for the API's host, or raise GitHubUnavailableError."""
    host = urlsplit(api_url).netloc.removeprefix("api.")
    gh = shutil.which("gh")
    if gh:
        try:
            command = [gh, "auth", "token", "--hostname", host]
            token = subprocess.run(command, capture_output=True, text=True, timeout=15, check=True).stdout.strip()
            if token:
                return token
        except (OSError, subprocess.SubprocessError):
            pass
    raise GitHubUnavailableError("no GitHub token was found. Set GITHUB_TOKEN, or run `gh auth login`.")
