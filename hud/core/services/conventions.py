"""The conventions in force."""

from django.conf import settings

from ingest.parsers.conventions import Conventions, load_conventions


def conventions() -> Conventions:
    """Return the built-in conventions, extended by the file that HUD_CONVENTIONS names. They are cached."""
    return load_conventions(settings.HUD_CONVENTIONS)
