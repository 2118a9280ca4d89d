"""`hud signin`: prints a one-time sign-in link."""

from typing import Any

from django.contrib.auth.models import User
from django.core.management import CommandError, CommandParser

from hud.accounts.services.local_accounts import sign_in_path
from hud.core.links import absolute_url
from hud.management.base import HudCommand


class Command(HudCommand):
    help = "Print a one-time sign-in link for an account."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("username")

    def handle(self, *args: Any, **options: Any) -> None:
        users = User.objects.filter(is_active=True)
        user = users.filter(username=options["username"]).first()
        if not user:
            names = ", ".join(users.values_list("username", flat=True)[:10]) or "none yet; `hud serve` makes the first"
            raise CommandError(f"there is no account {options['username']!r}. The accounts are: {names}.")
        self.stdout.write(absolute_url(sign_in_path(user)))
