"""`hud reanalyze`: applies today's rules to stored history."""

from typing import Any

from django.core.management import CommandParser

from hud.core.models import Repository
from hud.management import arguments
from hud.management.base import HudCommand
from hud.management.foreground import ForegroundWorker
from hud.management.repositories import get_stored_repository
from hud.sync.services.reanalysis import reexplain_history


class Command(HudCommand):
    help = "Apply the current rules to stored logs, and rebuild all verdicts. Works offline."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument(
            "repositories", nargs="*", type=arguments.repository_argument, metavar="OWNER/REPO", help="default: all"
        )

    def handle(self, *args: Any, **options: Any) -> None:
        repositories = [get_stored_repository(name) for name in options["repositories"]] or list(
            Repository.objects.order_by("slug")
        )
        if not repositories:
            self.stdout.write("No repository is stored. `hud sync OWNER/REPO` adds one.")
        for repository in repositories:
            count = reexplain_history(repository)
            ForegroundWorker(repository, use_github=False).run()
            self.stdout.write(f"{repository.full_name}: {count:,} jobs reanalyzed.")
