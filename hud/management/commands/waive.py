"""`hud waive`: quarantines a test, or waives a job."""

from typing import Any

from django.core.management import CommandError, CommandParser

from hud.management import arguments
from hud.management.base import HudCommand
from hud.management.terminal import escape_controls
from hud.management.waivers import add_server_arguments, days_argument, open_waiver_store, waiver_lines
from hud.triage.services.quarantine import DEFAULT_DAYS

TERMS = ("test", "job_name", "gpus", "signatures", "any_error", "owner", "days", "reason")


class Command(HudCommand):
    help = "Waive a test or a job, so that its known failures do not block merges."
    needs_database = False

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("repository", type=arguments.repository_argument, metavar="OWNER/REPO")
        subject = parser.add_mutually_exclusive_group(required=True)
        subject.add_argument("--test", metavar="ID", help="as file::Class::name")
        subject.add_argument("--job", dest="job_name", metavar="NAME", help="as 'workflow / job (config)'")
        parser.add_argument("--owner", required=True, help="a name, or an email address to warn before expiry")
        parser.add_argument("--reason", required=True, help="why the failure is waived")
        parser.add_argument("--days", type=days_argument, default=DEFAULT_DAYS, help="default: %(default)s")
        parser.add_argument(
            "--gpu",
            dest="gpus",
            action="append",
            metavar="FAMILY",
            help="repeatable, or all; default: where the test failed",
        )
        errors = parser.add_mutually_exclusive_group()
        errors.add_argument(
            "--error",
            dest="signatures",
            action="append",
            metavar="TEXT",
            help="repeatable; default: the errors seen so far",
        )
        errors.add_argument("--any-error", action="store_true", help="cover new errors too")
        parser.add_argument("--json", action="store_true", help="print the waiver as the API does")
        add_server_arguments(parser)

    def handle(self, *args: Any, **options: Any) -> None:
        store = open_waiver_store(options["repository"], options)
        try:
            waiver = store.add(**{name: options[name] for name in TERMS if options[name] is not None})
        except ValueError as error:
            raise CommandError(str(error)) from error
        lines = map(escape_controls, waiver_lines(waiver))
        self.stdout.write(waiver.model_dump_json() if options["json"] else "\n".join(lines))
