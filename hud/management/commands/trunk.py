"""`hud trunk`: shows and changes which branches count as trunk."""

from typing import Any

from django.core.management import CommandError, CommandParser

from hud.management import arguments
from hud.management.base import HudCommand
from hud.management.foreground import ForegroundWorker
from hud.management.repositories import get_stored_repository, trunk_hint_lines
from hud.sync.services.repositories import save_trunk_branches
from hud.sync.services.trunk import clean_branches
from ingest.scope import RELEASE_BRANCHES


class Command(HudCommand):
    help = "Show or change which branches count as trunk. A change recomputes verdicts."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("repository", type=arguments.repository_argument, metavar="OWNER/REPO")
        parser.add_argument("--add", action="append", default=[], metavar="GLOB", help="count these branches as trunk")
        parser.add_argument("--remove", action="append", default=[], metavar="GLOB", help="undo an --add")
        parser.add_argument("--default", metavar="BRANCH", help="the default branch of a repository without GitHub")

    def handle(self, *args: Any, **options: Any) -> None:
        repository = get_stored_repository(options["repository"])
        added = clean_branches(options["add"])
        removed = clean_branches(options["remove"])
        default = (options["default"] or "").strip()
        if default and not repository.local:
            raise CommandError("the default branch comes from GitHub. Use --add.")
        for glob in removed:
            if glob not in repository.release_branches:
                raise CommandError(f"{glob} was not added as trunk, so it cannot be removed.")
        if added or removed or default:
            globs = dict.fromkeys([*repository.release_branches, *added])
            save_trunk_branches(repository, [glob for glob in globs if glob not in removed], default)
            ForegroundWorker(repository, use_github=not repository.local).run()
        others = dict.fromkeys([*repository.release_branches, *repository.branches, *RELEASE_BRANCHES])
        self.stdout.write(
            f"Trunk of {repository.full_name}: {repository.default_branch} (default), {', '.join(others)}"
        )
        for line in trunk_hint_lines(repository):
            self.stdout.write(line)
