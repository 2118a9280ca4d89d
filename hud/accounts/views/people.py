"""The pages on which an administrator manages accounts."""

from django.contrib import messages
from django.contrib.auth.models import User
from django.db.models import Count
from django.http import HttpRequest, HttpResponseBase
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from hud.accounts.forms import AccountForm, RoleForm
from hud.accounts.queries import in_github_writers, is_administrator, role_of, tokens_made_by
from hud.accounts.services.administration import delete_account, new_sign_in_path, set_active, set_role
from hud.accounts.services.permissions import github_account
from hud.accounts.views.decorators import requires
from hud.core.analysis.grouping import group_by


@requires(is_administrator)
def people_page(request: HttpRequest) -> HttpResponseBase:
    """List the accounts, and add a local one."""
    form = AccountForm(request.POST or None, label_suffix="")
    if form.is_valid():
        user = User.objects.create_user(form.cleaned_data.pop("username"))
        set_role(user, **form.cleaned_data)
        _show_new_link(request, user)
        return redirect("people")
    everyone = User.objects.annotate(from_github=Count("socialaccount")).prefetch_related("groups").order_by("username")
    tokens = group_by(tokens_made_by(*everyone), lambda token: token.created_by)
    rows = [(user, role_of(user), in_github_writers(user), tokens.get(user.username, [])) for user in everyone]
    return render(request, "accounts/people.html", {"form": form, "people": rows})


@requires(is_administrator)
def person_page(request: HttpRequest, user_id: int) -> HttpResponseBase:
    """Show an account with what can be done to it, and change its role."""
    user = get_object_or_404(User, pk=user_id)
    from_github = github_account(user.pk) is not None
    form = None
    # Nobody changes their own role, so an administrator always remains.
    if user != request.user and not from_github:
        current = {"role": role_of(user), "writes_to_github": in_github_writers(user)}
        form = RoleForm(request.POST or None, initial=current, label_suffix="")
        if form.is_valid():
            set_role(user, **form.cleaned_data)
            messages.success(request, f"Saved. The role of {user} is {role_of(user)}.")
            return redirect("person", user.pk)
    context = {"person": user, "form": form, "from_github": from_github, "tokens": tokens_made_by(user)}
    return render(request, "accounts/person.html", context)


@require_POST
@requires(is_administrator)
def issue_link(request: HttpRequest, user_id: int) -> HttpResponseBase:
    """Show a new sign-in link for an enabled local account. A GitHub user's would outlast their access there."""
    _show_new_link(request, get_object_or_404(User, pk=user_id, is_active=True, socialaccount=None))
    return redirect("person", user_id)


@require_POST
@requires(is_administrator)
def toggle_account(request: HttpRequest, user_id: int) -> HttpResponseBase:
    """Disable or enable someone else's account. A repeated form, which names the state it wants, changes nothing."""
    user = _someone_else(request, user_id)
    active = {"enable": True, "disable": False}.get(request.POST.get("to", ""), not user.is_active)
    revoked = set_active(user, active) if active != user.is_active else []
    state = "enabled, and must sign in again" if active else "disabled and signed out"
    messages.success(request, f"{user} is {state}.{_revoked_text(revoked)}")
    return redirect("people")


@require_POST
@requires(is_administrator)
def delete_account_view(request: HttpRequest, user_id: int) -> HttpResponseBase:
    """Delete someone else's account."""
    user = _someone_else(request, user_id)
    messages.success(request, f"{user} is deleted.{_revoked_text(delete_account(user))}")
    return redirect("people")


def _someone_else(request: HttpRequest, user_id: int) -> User:
    return get_object_or_404(User.objects.exclude(username=request.user.get_username()), pk=user_id)


def _show_new_link(request: HttpRequest, user: User) -> None:
    messages.success(request, f"Send {user} this one-time link: {request.build_absolute_uri(new_sign_in_path(user))}")


def _revoked_text(tokens: list[str]) -> str:
    return f" Revoked with it: {', '.join(tokens)}." if tokens else ""
