"""The endpoint for GitHub's webhooks, authenticated by their signature."""

from django.conf import settings
from django.db import DatabaseError
from django.http import HttpRequest, HttpResponse
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_POST

from hud.core.tasks.notify import notify_workers_debounced
from hud.sync.services.webhooks.receiving import is_from_github, receive_webhook, webhooks_enabled
from ingest.errors import UnreadableError
from ingest.limits import MB, size_text


@csrf_exempt
@require_POST
def github_webhook(request: HttpRequest) -> HttpResponse:
    """Check a webhook's size and signature, and store it for a worker."""
    limit = settings.HUD_LIMITS.webhook_bytes
    # Not `request.body`, which has Django's smaller limit for forms.
    body = request.read(limit + 1)
    if len(body) > limit:
        _discard_rest(request, limit)
        return _text_response(
            413, f"The payload is larger than the limit of {size_text(limit)} (HUD_MAX_WEBHOOK_BYTES)."
        )
    try:
        return _accept(request, body)
    except UnreadableError:
        return _text_response(400, "The payload is not a JSON object.")
    except DatabaseError:
        return _text_response(503, "The database cannot be reached, so this was not stored.")


def _accept(request: HttpRequest, body: bytes) -> HttpResponse:
    """Store the webhook if its signature is right, and respond with what happened."""
    signature = request.META.get("HTTP_X_HUB_SIGNATURE_256", "")
    if not is_from_github(body, signature):
        if not webhooks_enabled():
            return _text_response(403, "Webhooks are off. Set GITHUB_WEBHOOK_SECRET, or set up the GitHub App.")
        if not signature:
            return _text_response(401, "X-Hub-Signature-256 is missing. Give the webhook its secret on GitHub.")
        return _text_response(403, "The signature is wrong. The webhook on GitHub must have this server's secret.")
    if not receive_webhook(request.META.get("HTTP_X_GITHUB_EVENT", ""), body):
        return _text_response(200, "Ignored: this event or this repository is not followed here.")
    notify_workers_debounced()
    return _text_response(202, "Stored.")


def _discard_rest(request: HttpRequest, max_bytes: int) -> None:
    """Read and discard about `max_bytes` more of the request.

    A sender who is cut off in mid-write sees a broken connection, and not the response.
    """
    for _ in range(max_bytes // MB + 1):
        if not request.read(MB):
            return


def _text_response(status: int, text: str) -> HttpResponse:
    return HttpResponse(f"{text}\n", status=status, content_type="text/plain")
