"""`hud remove`: deletes a repository and all of its data."""

import sys
from typing import Any

from django.core.management import CommandError, CommandParser

from hud.management import arguments
from hud.management.base import HudCommand
from hud.management.repositories import get_stored_repository
from hud.sync.services.repositories import remove_repository


class Command(HudCommand):
    help = "Stop syncing a repository, and delete its data."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("repository", type=arguments.repository_argument, metavar="OWNER/REPO")
        parser.add_argument("--yes", action="store_true", help="skip the confirmation")

    def handle(self, *args: Any, **options: Any) -> None:
        repository = get_stored_repository(options["repository"])
        question = f"Delete all history and notes of {repository.full_name}? This cannot be undone. [y/N] "
        if not options["yes"] and not (sys.stdin.isatty() and input(question).strip().lower() in ("y", "yes")):
            raise CommandError("nothing was deleted. Answer y, or add --yes.")
        remove_repository(repository)
        self.stdout.write(f"Removed {repository.full_name}.")
