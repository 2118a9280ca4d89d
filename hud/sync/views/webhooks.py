"""Where GitHub delivers its webhooks. The signature stands in for a sign-in."""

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
    limit = settings.HUD_LIMITS.webhook_bytes
    # Not `request.body`, which has Django's smaller limit for forms.
    body = request.read(limit + 1)
    if len(body) > limit:
        _discard_rest(request, limit)
        return _answer(413, f"The payload is larger than the limit of {size_text(limit)} (HUD_MAX_WEBHOOK_BYTES).")
    try:
        return _accept(request, body)
    except UnreadableError:
        return _answer(400, "The payload is not a JSON object.")
    except DatabaseError:
        return _answer(503, "The database cannot be reached, so this was not stored.")


def _accept(request: HttpRequest, body: bytes) -> HttpResponse:
    signature = request.META.get("HTTP_X_HUB_SIGNATURE_256", "")
    if not is_from_github(body, signature):
        if not webhooks_enabled():
            return _answer(403, "Webhooks are off. Set GITHUB_WEBHOOK_SECRET, or set up the GitHub App.")
        if not signature:
            return _answer(401, "X-Hub-Signature-256 is missing. Give the webhook its secret on GitHub.")
        return _answer(403, "The signature is wrong. The webhook on GitHub must have this server's secret.")
    if not receive_webhook(request.META.get("HTTP_X_GITHUB_EVENT", ""), body):
        return _answer(200, "Ignored: this event or this repository is not followed here.")
    notify_workers_debounced()
    return _answer(202, "Stored.")


def _discard_rest(request: HttpRequest, most: int) -> None:
    """A sender who is cut off in mid-write sees a broken connection, and not the answer."""
    for _ in range(most // MB + 1):
        if not request.read(MB):
            return


def _answer(status: int, text: str) -> HttpResponse:
    return HttpResponse(f"{text}\n", status=status, content_type="text/plain")
