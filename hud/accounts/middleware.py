"""Rules that hold for every request."""

from collections.abc import Callable
from typing import Any

from django.conf import settings
from django.contrib.auth.models import User
from django.contrib.auth.views import redirect_to_login
from django.db.models import Q
from django.http import HttpRequest, HttpResponse, HttpResponseBadRequest
from django.utils import timezone

from hud.accounts.queries import must_sign_in
from hud.accounts.services.permissions import RENEW_EVERY, confirm_access, github_account, request_access_renewal
from hud.core.models import Repository
from hud.core.queries.repositories import named
from hud.core.tasks.notify import notify_workers_debounced

# The API and the metrics answer 401 by themselves, and a webhook or a link in an email is signed.
OPEN_PATHS = ("/healthz", "/accounts/sign-in", "/accounts/mail/", "/api/", "/webhooks/github")
FROM_GITHUB = "from_github"
RENEWED_AT = "rights_renewed_at"


class SchemeMiddleware:
    """Treats a request without the proxy's scheme header as https.

    Only a proxy's word that the browser used http is redirected. Silence, as from a health check, would loop.
    """

    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponse:
        if settings.SECURE_PROXY_SSL_HEADER:
            request.META.setdefault(*settings.SECURE_PROXY_SSL_HEADER)
        return self.get_response(request)


class GuardMiddleware:
    """Refuses URLs with a NUL character, and sends visitors to sign in where that is required."""

    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponse:
        if "%00" in request.get_full_path():
            return HttpResponseBadRequest("The URL contains a NUL character.", content_type="text/plain")
        is_open = request.path.startswith(OPEN_PATHS) or request.path == "/metrics"
        if not is_open and must_sign_in(request.user):
            return redirect_to_login(request.get_full_path())
        return self.get_response(request)


class RightsMiddleware:
    """Keeps the rights of a user who signed in with GitHub current, through a worker while they go on reading."""

    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponse:
        return self.get_response(request)

    def process_view(
        self, request: HttpRequest, view: object, arguments: object, url_arguments: dict[str, Any]
    ) -> None:
        """Queue a renewal of the user's rights if one is due, and confirm those that this page needs."""
        user = request.user
        if not isinstance(user, User):
            return
        if FROM_GITHUB not in request.session:
            request.session[FROM_GITHUB] = github_account(user.pk) is not None
        if not request.session[FROM_GITHUB]:
            return
        now = timezone.now().timestamp()
        if now - request.session.get(RENEWED_AT, 0) > RENEW_EVERY.total_seconds():
            request.session[RENEWED_AT] = now
            request_access_renewal(user)
            notify_workers_debounced()
        # After a break the rights have run out, and only a page that cannot do without them waits for GitHub.
        if "repo" in url_arguments:
            needed = Q(private=True) if request.method == "GET" else Q()
            for repository in Repository.objects.filter(
                named(f"{url_arguments['owner']}/{url_arguments['repo']}"), needed
            ):
                confirm_access(user, repository)
