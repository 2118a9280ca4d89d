"""`hud waivers`: lists, exports, renews and ends waivers."""

from typing import Any

from django.core.management import CommandError, CommandParser

from hud.management import arguments
from hud.management.base import HudCommand
from hud.management.terminal import escape_controls
from hud.management.waivers import (
    add_job_arguments,
    add_server_arguments,
    days_argument,
    job_of,
    open_waiver_store,
    waiver_lines,
)
from hud.triage.analysis.skip_lists import SkipListFormat, skip_list
from hud.triage.analysis.waivers import matches_platforms
from hud.triage.queries.waiver_items import gpu_family, parse_lane
from hud.triage.services.quarantine import DEFAULT_DAYS


class Command(HudCommand):
    help = "List the open waivers, export them as a skip list, or renew or end one."
    needs_database = False

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("repository", type=arguments.repository_argument, metavar="OWNER/REPO")
        action = parser.add_mutually_exclusive_group()
        action.add_argument("--export", choices=list(map(str, SkipListFormat)), help="print a skip list")
        action.add_argument("--renew", type=int, metavar="ID", help="make this waiver expire in --days")
        action.add_argument("--end", type=int, metavar="ID", help="end this waiver")
        parser.add_argument("--days", type=days_argument, default=DEFAULT_DAYS, help="default: %(default)s")
        parser.add_argument("--json", action="store_true", help="print one line of JSON for each waiver")
        add_job_arguments(parser)
        add_server_arguments(parser)

    def handle(self, *args: Any, **options: Any) -> None:
        store = open_waiver_store(options["repository"], options)
        job_name, pull = job_of(options)
        lane, _ = parse_lane(job_name)
        gpu = gpu_family(options["gpu"])
        if options["export"]:
            facts = [waiver.facts() for waiver in store.open(pull)]
            self.stdout.write(skip_list(facts, SkipListFormat(options["export"]), gpu, lane))
            return
        try:
            if options["renew"] is not None:
                waivers = [store.renew(options["renew"], options["days"])]
            elif options["end"] is not None:
                waivers = [store.end(options["end"])]
            else:
                waivers = [item for item in store.open(pull) if not gpu or matches_platforms(item.gpus, lane, gpu)]
        except ValueError as error:
            raise CommandError(str(error)) from error
        for waiver in waivers:
            lines = map(escape_controls, waiver_lines(waiver))
            self.stdout.write(waiver.model_dump_json() if options["json"] else "\n".join(lines))
        if not (waivers or options["json"]):
            self.stdout.write("No waiver is open.")
