"""Sign in with GitHub: django-allauth's OAuth flow, with the App's credentials. The user's token is not kept."""

import time
import unicodedata
from datetime import timedelta
from http import HTTPStatus
from typing import Any, NoReturn

from allauth.core.exceptions import ImmediateHttpResponse
from allauth.socialaccount.adapter import DefaultSocialAccountAdapter
from allauth.socialaccount.models import SocialApp, SocialLogin
from allauth.socialaccount.providers.github.provider import GitHubProvider
from allauth.socialaccount.providers.github.views import GitHubOAuth2Adapter
from allauth.socialaccount.providers.oauth2.views import OAuth2CallbackView
from django.conf import settings
from django.contrib import messages
from django.contrib.auth.models import User
from django.contrib.auth.views import LoginView
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect
from django.views.decorators.http import require_POST

from hud.accounts.services.permissions import confirm_access
from hud.core.links import base_url
from hud.core.models import Repository
from hud.core.services.encryption import WrongKeyError, decrypt
from hud.core.services.throttle import Throttle, ThrottledError, client_ip
from hud.github.models import Access, GitHubApp

RIGHTS_SECONDS = 3
"""How long signing in may spend on rights. A worker reads the rest."""
FAILURES_BY_IP = Throttle("failed sign-ins from your address", 10, timedelta(minutes=10))
FAILURES_BY_ACCOUNT = Throttle("failed sign-ins to this account", 30, timedelta(minutes=10))
"""Higher, so that one IP address alone cannot lock an account's owner out."""


class SignInPage(LoginView):
    """The sign-in page, with a password form and, if there is a GitHub App, a button for GitHub."""

    template_name = "accounts/sign_in.html"

    def get_form_kwargs(self) -> dict[str, Any]:
        """Drop the colons after the labels."""
        return super().get_form_kwargs() | {"label_suffix": ""}

    def get_context_data(self, **context: Any) -> dict[str, Any]:
        """Add whether GitHub can be used to sign in."""
        return super().get_context_data(with_github=GitHubApp.objects.exists(), **context)

    def post(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        """Check the password, throttling failures by IP address and by account."""
        account = unicodedata.normalize("NFKC", request.POST.get("username", "")).strip().casefold()
        limits = {FAILURES_BY_IP: client_ip(request), FAILURES_BY_ACCOUNT: account}
        try:
            for limit, who in limits.items():
                limit.spend(who)
        except ThrottledError as error:
            messages.error(request, str(error))
            # An unbound form, since showing a bound one would check the password.
            context = self.get_context_data(form=self.get_form_class()(request))
            return self.render_to_response(context, status=429, headers={"Retry-After": str(error.seconds)})
        response = super().post(request, *args, **kwargs)
        if response.status_code == HTTPStatus.FOUND:
            for limit, who in limits.items():
                limit.refund(who)
        return response


class OAuthAdapter(GitHubOAuth2Adapter):  # type: ignore[misc]
    """Points allauth at the configured GitHub.

    allauth fixes the URLs on import, and assumes that the API is on the web host.
    """

    def __init__(self, request: HttpRequest) -> None:
        super().__init__(request)
        self.authorize_url = f"{settings.GITHUB_WEB_URL}/login/oauth/authorize"
        self.access_token_url = f"{settings.GITHUB_WEB_URL}/login/oauth/access_token"
        self.profile_url = f"{settings.GITHUB_API_URL}/user"

    def get_callback_url(self, request: HttpRequest, app: SocialApp) -> str:
        """Return the callback URL of the App's manifest, whatever a proxy has made of the request."""
        return base_url(request) + str(self.get_provider().get_callback_url())


class AppProvider(GitHubProvider):  # type: ignore[misc]
    """allauth's GitHub provider, with PKCE, which stores nothing of a profile but its login."""

    oauth2_adapter_class = OAuthAdapter
    pkce_enabled_default = True

    def extract_extra_data(self, data: dict[str, Any]) -> dict[str, Any]:
        """Return what is stored of the GitHub profile."""
        return {"login": data["login"]}

    def extract_common_fields(self, data: dict[str, Any]) -> dict[str, Any]:
        """Choose a username that is free. A local account is never joined by name or email."""
        taken = User.objects.filter(username__iexact=data["login"]).exists()
        return {"username": f"{data['login']}+{data['id']}" if taken else data["login"]}


class AccountAdapter(DefaultSocialAccountAdapter):  # type: ignore[misc]
    """Gives allauth the App's credentials, and shows its errors on our sign-in page."""

    def get_provider(self, request: HttpRequest, provider: str, client_id: str | None = None) -> AppProvider:
        """Return the provider with the stored App's client id and secret."""
        app = GitHubApp.objects.first()
        if not app:
            _refuse(request, "Signing in with GitHub needs the GitHub App, which an administrator can set up.")
        try:
            secret = decrypt(app.sealed_client_secret)
        except WrongKeyError as error:
            _refuse(request, f"Signing in with GitHub is not possible: {error}")
        return AppProvider(request, app=SocialApp(provider=AppProvider.id, client_id=app.client_id, secret=secret))

    def pre_social_login(self, request: HttpRequest, sociallogin: SocialLogin) -> None:
        """Refuse a disabled account."""
        if not sociallogin.user.is_active:
            _refuse(request, "Your account here is disabled.")

    def on_authentication_error(self, request: HttpRequest, *arguments: Any, **details: Any) -> None:
        """Report that signing in failed, without the details."""
        # The details can quote GitHub's answer, and with it a token.
        _refuse(request, "GitHub did not sign you in. Try again.")


@require_POST
def start_sign_in(request: HttpRequest) -> HttpResponseBase:
    """Redirect to GitHub, to authorize the sign-in."""
    provider = OAuthAdapter(request).get_provider()
    response: HttpResponseBase = provider.redirect(
        request, "login", next_url=_next_url(request), scope=[], auth_params={}
    )
    return response


def finish_sign_in(request: HttpRequest) -> HttpResponseBase:
    """Sign in the user whom GitHub sent back, and read their rights for a few seconds."""
    signed_in_at = getattr(request.user, "last_login", None)
    response: HttpResponseBase = OAuth2CallbackView.adapter_view(OAuthAdapter)(request)
    user = request.user
    if isinstance(user, User) and user.last_login != signed_in_at:
        Access.objects.filter(user=user).delete()
        deadline = time.monotonic() + RIGHTS_SECONDS
        for repository in Repository.objects.order_by("-private"):
            if time.monotonic() < deadline:
                confirm_access(user, repository)
    return response


def _next_url(request: HttpRequest) -> str | None:
    return SignInPage(request=request).get_redirect_url() or None


def _refuse(request: HttpRequest, why: str) -> NoReturn:
    """Go back to the sign-in page with an error message."""
    messages.error(request, why)
    raise ImmediateHttpResponse(redirect("sign-in"))
