"""Checks a webhook and stores it. GitHub waits for this, so everything else is left to a worker."""

from contextlib import suppress

import zstandard
from django.conf import settings
from django.db import connection
from django.utils import timezone

from hud.core.models import Repository
from hud.core.services.encryption import WrongKeyError, decrypt
from hud.github.models import GitHubApp
from ingest.sources.github_webhooks import extract_json, has_valid_signature, read_payload, repository_names, subject_of

SUBSCRIBED_EVENTS = ("workflow_run", "workflow_job", "pull_request", "issue_comment", "issues", "push", "repository")
INSTALLATION_EVENTS = ("installation", "installation_repositories")
EVENTS = (*SUBSCRIBED_EVENTS, *INSTALLATION_EVENTS, "ping")
# One statement, which waits for no other. Through the ORM, a request took twice the processor time.
INSERT_DELIVERY_SQL = """
    INSERT INTO hud_delivery (repository_id, subject, event, packed_payload, received_at, queued)
    SELECT id, %s, %s, %s, %s, FALSE FROM hud_repository WHERE slug = %s OR full_name = %s
"""


def webhooks_enabled() -> bool:
    """Return whether there is a webhook secret, in the settings or from the GitHub App."""
    return bool(settings.GITHUB_WEBHOOK_SECRET) or GitHubApp.objects.exclude(sealed_webhook_secret="").exists()


def is_from_github(body: bytes, signature: str) -> bool:
    """Return whether the body is signed with the configured webhook secret or the App's."""
    if settings.GITHUB_WEBHOOK_SECRET and has_valid_signature(body, signature, settings.GITHUB_WEBHOOK_SECRET):
        return True
    with suppress(WrongKeyError):
        encrypted_secrets = GitHubApp.objects.values_list("sealed_webhook_secret", flat=True)
        return any(has_valid_signature(body, signature, decrypt(secret)) for secret in encrypted_secrets if secret)
    return False


def receive_webhook(event: str, body: bytes) -> bool:
    """Store a delivery for each followed repository that the webhook names, and return whether there was one.

    Raises UnreadableError.
    """
    document = extract_json(body)
    payload = read_payload(document)
    if event not in EVENTS:
        return False
    if event == "installation":
        # Suspending or removing the App need not name the repositories.
        names = list(Repository.objects.values_list("slug", flat=True))
    else:
        names = repository_names(payload)
    received_at = connection.ops.adapt_datetimefield_value(timezone.now())
    values = [subject_of(event, payload), event, zstandard.compress(document, 1), received_at]
    stored = 0
    with connection.cursor() as cursor:
        for name in names:
            cursor.execute(INSERT_DELIVERY_SQL, [*values, name.lower(), name])
            stored += cursor.rowcount
    return stored > 0
