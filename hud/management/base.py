"""What every `hud` command shares: a ready database, and errors in one line."""

import sys
from typing import Any

from django.core.management.base import BaseCommand, CommandError, CommandParser
from django.db import OperationalError

from ingest.errors import UnreadableError


class HudCommand(BaseCommand):
    """The base of every `hud` command. With `needs_database`, the database is migrated before it runs."""

    needs_database = True
    requires_system_checks = ()
    suppressed_base_arguments = {
        "--version",
        "--verbosity",
        "--settings",
        "--pythonpath",
        "--traceback",
        "--no-color",
        "--force-color",
    }

    def create_parser(self, prog_name: str, subcommand: str, **kwargs: Any) -> CommandParser:
        """Name the program `hud` in usage messages."""
        return super().create_parser("hud", subcommand, **kwargs)

    def run_from_argv(self, argv: list[str]) -> None:
        """Run the command, and print a CommandError as one line."""
        try:
            # --traceback makes Django pass a CommandError on, in place of printing it with its class name.
            super().run_from_argv([*argv[:2], "--traceback", *argv[2:]])
        except CommandError as error:
            print(f"hud: {' '.join(str(error).split())}", file=sys.stderr)
            sys.exit(error.returncode)

    def execute(self, *args: Any, **options: Any) -> str | None:
        """Prepare the database, and turn unreadable input and database outages into a CommandError."""
        try:
            if self.needs_database:
                # Imported here so that commands without a database start quickly.
                from hud.management.database import prepare_database

                prepare_database()
            return super().execute(*args, **options)
        except UnreadableError as error:
            raise CommandError(str(error)) from error
        except OperationalError as error:
            cause = str(error).strip().splitlines()[0]
            raise CommandError(f"the database cannot be used ({cause}). Check DATABASE_URL and the server.") from error
