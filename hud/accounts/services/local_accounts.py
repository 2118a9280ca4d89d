"""Local accounts, and the one-time links that sign in to them."""

from django.contrib.auth.models import User
from django.contrib.auth.tokens import PasswordResetTokenGenerator
from django.urls import reverse

FIRST_ADMINISTRATOR = "admin"


class SignInTokens(PasswordResetTokenGenerator):
    """Makes and checks the tokens of sign-in links.

    A token lasts three days, and ends when its user signs in or changes their password.
    """

    key_salt = "hud.sign-in-link"

    def _make_hash_value(self, user: User, timestamp: int) -> str:
        # With microseconds, which Django drops, so that a link made just after a sign-in still works only once.
        return f"{user.pk} {user.password} {user.last_login} {timestamp}"


def sign_in_path(user: User) -> str:
    """Return the path of a new one-time sign-in link for the user."""
    return reverse("sign-in-link", args=[user.pk, SignInTokens().make_token(user)])


def user_from_sign_in_link(user_id: int, token: str) -> User | None:
    """Return the active user whom the link signs in, or None if it is wrong, used or expired."""
    user = User.objects.filter(pk=user_id, is_active=True).first()
    return user if user and SignInTokens().check_token(user, token) else None


def locked_out_administrator() -> User | None:
    """Return an administrator who needs a sign-in link, creating the first if there is none.

    Return None if any administrator can sign in with a password.
    """
    administrators = list(User.objects.filter(is_superuser=True, is_active=True).order_by("pk"))
    if any(user.has_usable_password() for user in administrators):
        return None
    if administrators:
        return administrators[0]
    taken = User.objects.filter(username__startswith=FIRST_ADMINISTRATOR).count()
    username = f"{FIRST_ADMINISTRATOR}{taken + 1}" if taken else FIRST_ADMINISTRATOR
    return User.objects.create_superuser(username)
