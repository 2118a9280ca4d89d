"""`hud prune`: deletes logs and test results that are past their retention."""

from typing import Any

from django.conf import settings
from django.core.management import CommandError, CommandParser

from hud.core.analysis.formatting import count_text
from hud.core.models import Repository
from hud.core.services.storage import storage_location
from hud.management import arguments
from hud.management.base import HudCommand
from hud.management.repositories import get_stored_repository
from hud.ops.services.pruning import PruneCounts, old_logs, old_reports, prune_in_batches, retention_cutoff


class Command(HudCommand):
    help = "Delete old logs and test results now. Workers also do this hourly."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument(
            "repositories", nargs="*", type=arguments.repository_argument, metavar="OWNER/REPO", help="default: all"
        )
        parser.add_argument("--dry-run", action="store_true", help="only show what would be deleted")

    def handle(self, *args: Any, **options: Any) -> None:
        named = [get_stored_repository(name) for name in options["repositories"]]
        repositories = named or Repository.objects.order_by("slug")
        logs = _retention_text(settings.HUD_KEEP_LOGS_DAYS)
        results = _retention_text(settings.HUD_KEEP_RESULTS_DAYS)
        self.stdout.write(f"Keeping logs {logs}, and test results {results}.")
        for repository in repositories:
            if options["dry_run"]:
                verb = "would delete"
                batches = [PruneCounts(old_logs(repository).count(), old_reports(repository).count())]
            else:
                verb = "deleted"
                batches = _prune(repository)
            logs = count_text(sum(batch.logs for batch in batches), "log")
            results = count_text(sum(batch.reports for batch in batches), "report")
            self.stdout.write(f"{repository.full_name}: {verb} {logs}, and the results in {results}.")


def _retention_text(days: int | None) -> str:
    return "forever" if days is None else f"from {retention_cutoff(days):%Y-%m-%d} on"


def _prune(repository: Repository) -> list[PruneCounts]:
    """Delete the repository's old data, and return the counts of each batch."""
    try:
        return list(prune_in_batches(repository))
    except OSError as error:
        raise CommandError(
            f"cannot delete from {storage_location()} ({error.strerror or error}). Fix that and try again."
        ) from error
