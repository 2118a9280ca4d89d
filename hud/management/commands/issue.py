"""`hud issue`: prints, files or closes an incident's GitHub issue."""

from typing import Any

from django.core.management import CommandError, CommandParser

from hud.bot.services.incident_issue_text import issue_content, successor_of
from hud.bot.services.incident_issues import request_closing, request_filing
from hud.core.models.work import WorkKind
from hud.management import arguments
from hud.management.actions import send_now
from hud.management.base import HudCommand
from hud.management.repositories import get_stored_repository
from hud.triage.models import Incident
from hud.triage.queries.incidents import incident_summary

ACTOR = "hud issue"


class Command(HudCommand):
    help = "Print, file or close an incident's GitHub issue."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("repository", type=arguments.repository_argument, metavar="OWNER/REPO")
        parser.add_argument("incident", type=arguments.incident_number_argument, metavar="INCIDENT")
        action = parser.add_mutually_exclusive_group()
        action.add_argument("--post", action="store_true", help="file or update the issue on GitHub")
        action.add_argument("--close", action="store_true", help="close the issue, even if the tests have not passed")

    def handle(self, *args: Any, **options: Any) -> None:
        repository = get_stored_repository(options["repository"])
        incident = Incident.objects.filter(repository=repository, pk=options["incident"]).first()
        if not incident:
            raise CommandError(f"{repository.full_name} has no incident {options['incident']}. See Triage, Incidents.")
        incident = successor_of(incident) or incident
        if not options["post"] and not options["close"]:
            content = issue_content(incident_summary(incident))
            self.stdout.write(f"# {content.title}\n\n{content.body}")
            return
        try:
            action = (request_closing if options["close"] else request_filing)(incident, ACTOR)
        except ValueError as error:
            raise CommandError(str(error)) from error
        send_now(action, WorkKind.INCIDENT_ISSUE)
        self.stdout.write(f"{repository.html_url}/issues/{action.issue}")
