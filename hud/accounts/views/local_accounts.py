"""Signing in by a link, and the page of one's own account."""

from django.contrib import messages
from django.contrib.auth import login, update_session_auth_hash
from django.contrib.auth.forms import PasswordChangeForm, SetPasswordForm
from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import redirect, render

from hud.accounts.queries import may_administer, may_triage, visible_repositories
from hud.accounts.services.local_accounts import user_from_sign_in_link
from hud.accounts.services.permissions import github_account
from hud.accounts.views.decorators import requires
from hud.core.models import Repository

CAME_BY_LINK = "came_by_link"


def sign_in_link(request: HttpRequest, user_id: int, token: str) -> HttpResponseBase:
    """Sign in with a one-time link. Opening it only shows a button, so that a chat preview cannot use it up."""
    user = user_from_sign_in_link(user_id, token)
    if user is None or request.method != "POST":
        return render(request, "accounts/link.html", {"account": user}, status=200 if user else 403)
    login(request, user)
    request.session[CAME_BY_LINK] = True
    messages.success(request, f"You are signed in as {user.username}. Set a password to sign in again later.")
    return redirect("password")


@requires(lambda user: True)
def password_page(request: HttpRequest) -> HttpResponseBase:
    """Let a local user set their password, or show a GitHub user their rights."""
    user = User.objects.get(pk=str(request.user.pk))
    if github_account(user.pk):
        # A password would outlast their access on GitHub.
        return render(request, "accounts/github.html", {"repositories": _rights(user)})
    knows_password = user.has_usable_password() and not request.session.get(CAME_BY_LINK)
    form_class = PasswordChangeForm if knows_password else SetPasswordForm
    form = form_class(user, request.POST or None, label_suffix="")
    if form.is_valid():
        update_session_auth_hash(request, form.save())
        request.session.pop(CAME_BY_LINK, None)
        messages.success(request, "Your password is set.")
        return redirect("home")
    return render(request, "accounts/password.html", {"form": form})


def _rights(user: User) -> dict[Repository, str]:
    """Return what the user may do with each repository that they see, in words."""

    def describe(repository: Repository) -> str:
        if may_administer(user, repository):
            return "read, triage, write to GitHub through the bot, and change its settings"
        return "read, triage, and write to GitHub through the bot" if may_triage(user, repository) else "read"

    return {repository: describe(repository) for repository in visible_repositories(user).order_by("slug")}
