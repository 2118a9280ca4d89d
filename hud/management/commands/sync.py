"""`hud sync`: syncs a repository in the foreground."""

from datetime import datetime
from typing import Any

from django.core.management import CommandError, CommandParser
from django.utils import timezone

from hud.ci.models import Job
from hud.core.models import Notice, Repository
from hud.github.services.budget import budget_of
from hud.integrations.jenkins.models import JenkinsServer
from hud.management import arguments
from hud.management.base import HudCommand
from hud.management.foreground import ForegroundWorker
from hud.management.repositories import add_when_allowed, trunk_hint_lines
from hud.sync.queries.settings import scope_problem
from hud.sync.services.repositories import DEFAULT_HISTORY, request_sync, set_workflows
from ingest.sources.errors import SourceError


class Command(HudCommand):
    help = "Fetch, store and analyze a repository's CI results, in the foreground."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("repository", type=arguments.repository_argument, metavar="OWNER/REPO")
        parser.add_argument("--since", type=arguments.past_time_argument, metavar="DATE", help="default: 14 days ago")
        parser.add_argument(
            "--workflow",
            action="append",
            metavar="GLOB",
            help="replace the repository's scope and focus with these workflows; '*' for all",
        )

    def handle(self, *args: Any, **options: Any) -> None:
        since: datetime = options["since"] or timezone.now() - DEFAULT_HISTORY
        try:
            repository = add_when_allowed(options["repository"], since)
        except SourceError as error:
            raise CommandError(str(error)) from error
        if options["workflow"]:
            set_workflows(repository, options["workflow"])
        request_sync(repository, since)
        ForegroundWorker(repository, use_github=not repository.local).run()
        repository.refresh_from_db()
        self._summarise(repository, since)

    def _summarise(self, repository: Repository, since: datetime) -> None:
        """Print how many jobs are stored, what could not be read, and what is left of GitHub's budget."""
        jobs = Job.objects.filter(repository=repository, run__created_at__gte=since)
        scope = f" (scope: {repository.scope.describe()})" if repository.scope.describe() else ""
        counts = f"{jobs.count():,} jobs since {since:%Y-%m-%d}, of which {jobs.filter(failed=True).count():,} failed"
        self.stdout.write(f"{repository.full_name}: {counts}{scope}.")
        for line in filter(None, [scope_problem(repository), *trunk_hint_lines(repository)]):
            self.stdout.write(line)
        if repository.hidden:
            self.stdout.write(
                "Hidden: GitHub no longer shows this repository. An administrator can unhide it under Status."
            )
        notices = Notice.objects.filter(repository=repository)
        for text in notices.filter(run=None).values_list("text", flat=True):
            self.stdout.write(text)
        unread = notices.filter(run__created_at__gte=since).count()
        if unread:
            self.stdout.write(f"{unread:,} inputs could not be read; the status page says why.")
        for server in JenkinsServer.objects.filter(repository=repository).exclude(problem=""):
            self.stderr.write(f"hud: Jenkins was not read in full: {server.problem}", style_func=str)
        if repository.local:
            self.stdout.write("Nothing was read from GitHub: this repository's results come from uploads and Jenkins.")
        else:
            budget = budget_of(repository.installation).current()
            if budget.limit:
                self.stdout.write(
                    f"GitHub rate limit: {budget.remaining:,} of {budget.limit:,} requests left this hour."
                )
        self.stdout.write("`hud serve` shows the dashboard.")
