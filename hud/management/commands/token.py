"""`hud token`: creates an API token."""

from typing import Any

from django.core.management import CommandParser

from hud.accounts.models import COMMAND_LINE, ApiToken
from hud.accounts.services.tokens import create_token
from hud.management import arguments
from hud.management.base import HudCommand
from hud.management.repositories import get_stored_repository
from hud.sync.services.local_repositories import add_local_repository
from hud.sync.services.repositories import find_repository


class Command(HudCommand):
    help = "Create an API token for uploads, reading or triage."

    def add_arguments(self, parser: CommandParser) -> None:
        unknown = "with the upload scope, an unknown one is added as private, without GitHub"
        parser.add_argument("repository", type=arguments.repository_argument, metavar="OWNER/REPO", help=unknown)
        parser.add_argument("--scope", choices=ApiToken.Scope.values, default="upload", help="default: %(default)s")
        parser.add_argument("--name", default="command line", help="the token's name in Settings")
        parser.add_argument("--public", action="store_true", help="make a newly added repository public")

    def handle(self, *args: Any, **options: Any) -> None:
        name = options["repository"]
        scope = options["scope"]
        repository = find_repository(name) if scope == ApiToken.Scope.UPLOAD else get_stored_repository(name)
        if not repository:
            repository = add_local_repository(name, private=not options["public"])
            self.stderr.write(f"Added {name}, without GitHub.", style_func=str)
        self.stdout.write(create_token(repository, options["name"], scope, COMMAND_LINE))
