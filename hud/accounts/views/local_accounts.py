"""Signing in, passwords and local accounts."""

from django.contrib import messages
from django.contrib.auth import login, update_session_auth_hash
from django.contrib.auth.forms import PasswordChangeForm, SetPasswordForm
from django.contrib.auth.models import User
from django.db.models import Count
from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from hud.accounts.forms import AccountForm
from hud.accounts.queries import is_administrator, may_administer, may_triage, visible_repositories
from hud.accounts.services.local_accounts import sign_in_path, user_from_sign_in_link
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
            return "read, triage and change its settings"
        return "read and triage" if may_triage(user, repository) else "read"

    return {repository: describe(repository) for repository in visible_repositories(user).order_by("slug")}


@requires(is_administrator)
def people_page(request: HttpRequest) -> HttpResponseBase:
    """List the accounts, and add a local one."""
    form = AccountForm(request.POST or None, label_suffix="")
    if form.is_valid():
        role = form.cleaned_data["role"]
        rights = {"is_staff": role != "reader", "is_superuser": role == "administrator"}
        user = User.objects.create_user(form.cleaned_data["username"], None, None, **rights)
        messages.success(request, f"Send {user} this one-time link: {request.build_absolute_uri(sign_in_path(user))}")
        return redirect("people")
    everyone = User.objects.annotate(from_github=Count("socialaccount")).order_by("username")
    return render(request, "accounts/people.html", {"form": form, "people": everyone})


@require_POST
@requires(is_administrator)
def toggle_account(request: HttpRequest, user_id: int) -> HttpResponseBase:
    """Disable or enable someone else's account."""
    user = get_object_or_404(User.objects.exclude(username=request.user.get_username()), pk=user_id)
    user.is_active = not user.is_active
    user.save(update_fields=["is_active"])
    return redirect("people")
