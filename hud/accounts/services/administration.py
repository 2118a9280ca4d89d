"""What an administrator does to an account: its role, its sign-in link, disabling and deleting it."""

from datetime import timedelta

from django.contrib.auth import SESSION_KEY
from django.contrib.auth.models import Group, User
from django.contrib.sessions.models import Session
from django.db import transaction

from hud.accounts.queries import GITHUB_WRITERS, tokens_made_by
from hud.accounts.services.local_accounts import sign_in_path


@transaction.atomic
def set_role(user: User, role: str, writes_to_github: bool) -> None:
    """Give a local account its role, and give or take its right to write to GitHub."""
    user.is_staff = role != "reader"
    user.is_superuser = role == "administrator"
    user.save(update_fields=["is_staff", "is_superuser"])
    writers, _ = Group.objects.get_or_create(name=GITHUB_WRITERS)
    if writes_to_github:
        user.groups.add(writers)
    else:
        user.groups.remove(writers)


@transaction.atomic
def set_active(user: User, active: bool) -> list[str]:
    """Disable or enable an account, end all that it had been given, and describe the tokens that were revoked.

    Enabling does so too, since an earlier version may have disabled it and left those.
    """
    user.is_active = active
    user.save(update_fields=["is_active"])
    _expire_sign_in_links(user)
    sessions = Session.objects.iterator()
    own = [session.pk for session in sessions if session.get_decoded().get(SESSION_KEY) == str(user.pk)]
    Session.objects.filter(pk__in=own).delete()
    tokens = tokens_made_by(user)
    revoked = [token.description for token in tokens]
    tokens.delete()
    return revoked


@transaction.atomic
def delete_account(user: User) -> list[str]:
    """Delete an account, and describe the tokens that were revoked with it."""
    revoked = set_active(user, False)
    user.delete()
    return revoked


def new_sign_in_path(user: User) -> str:
    """Return the path of a new one-time sign-in link, which replaces the user's earlier ones."""
    _expire_sign_in_links(user)
    return sign_in_path(user)


def _expire_sign_in_links(user: User) -> None:
    """Change one of the two values that a sign-in link is signed with, in a way that shows nowhere."""
    if user.last_login:
        user.last_login += timedelta(microseconds=1)
    elif not user.has_usable_password():
        user.set_unusable_password()
    user.save(update_fields=["last_login", "password"])
