"""The built-in naming tables, with the operator's own."""

from django.conf import settings

from ingest.parsers.conventions import Conventions, load_conventions


def conventions() -> Conventions:
    return load_conventions(settings.HUD_CONVENTIONS)
