"""`hud gate`: gives a CI job its exit status, so that a quarantined test keeps running and blocks nobody."""

import os
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.management import CommandError, CommandParser

from hud.core.analysis.formatting import count_text
from hud.management import arguments
from hud.management.base import HudCommand
from hud.management.commands.upload import DEFAULT_REPOSITORY
from hud.management.terminal import escape_controls
from hud.management.waivers import add_job_arguments, add_server_arguments, job_of, open_waiver_store
from hud.sync.services.repositories import parse_repository_name
from hud.triage.analysis.gate import GatedFailure, GatedJob, GateResult, decide_gate
from hud.triage.queries.waiver_items import gpu_family, parse_lane
from ingest.parsers.job_files import read_job_files
from ingest.sources.ci_environment import from_environment, from_git

MAX_SHOWN = 50


class Command(HudCommand):
    help = "Exit 0 if every failure in a job's reports and logs is waived, else 1."
    needs_database = False

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("paths", nargs="+", type=Path, metavar="PATH", help="reports, logs, zips or folders")
        parser.add_argument(
            "--repo", type=arguments.repository_argument, metavar="OWNER/REPO", help="default: as for `hud upload`"
        )
        parser.add_argument("--status", type=int, metavar="N", help="the test runner's exit status")
        add_job_arguments(parser)
        add_server_arguments(parser)

    def handle(self, *args: Any, **options: Any) -> None:
        job_name, pull = job_of(options)
        waivers = open_waiver_store(_repository_name(options), options).open(pull)
        files = read_job_files(options["paths"], settings.HUD_LIMITS)
        lane, shard = parse_lane(job_name)
        job = GatedJob(
            files.report,
            files.explanation.failures,
            files.unreadable,
            files.explanation.stopped_early,
            options["status"],
            gpu_family(options["gpu"] or files.explanation.environment.gfx),
            lane,
            shard,
        )
        result = decide_gate(job, [waiver.facts() for waiver in waivers])
        for item in sorted(result.failures, key=lambda item: bool(item.waiver))[:MAX_SHOWN]:
            self.stdout.write("\n".join(map(escape_controls, _failure_lines(item))))
        if len(result.failures) > MAX_SHOWN:
            self.stdout.write(f"and {len(result.failures) - MAX_SHOWN:,} more")
        if not result.passes:
            raise CommandError(_refusal(result))
        waived = f"{count_text(len(result.failures), 'failure')} waived" if result.failures else "no test failed"
        self.stdout.write(f"The gate passes: {waived}.")


def _repository_name(options: dict[str, Any]) -> str:
    """Return the repository that `hud upload` would store these files under."""
    path = options["paths"][0]
    known = from_environment(os.environ)
    name = options["repo"] or known.get("repo") or from_git(path if path.is_dir() else path.parent, known).get("repo")
    if not name and (options["server"] or os.environ.get("HUD_SERVER")):
        raise CommandError("the repository is unknown. Add --repo OWNER/REPO.", returncode=2)
    try:
        return parse_repository_name(name or DEFAULT_REPOSITORY)
    except ValueError as error:
        raise CommandError(str(error), returncode=2) from None


def _failure_lines(item: GatedFailure) -> list[str]:
    failure = item.failure
    why = f"Owned by {item.waiver.owner}: {item.waiver.url}" if item.waiver else item.objection
    error = [f"        {failure.error}"] if failure.test and failure.error else []
    return [f"{'WAIVED' if item.waiver else 'BLOCKS'}  {failure.test or failure.text}", *error, f"        {why}"]


def _refusal(result: GateResult) -> str:
    """Say in one line why the gate fails, and what to do."""
    causes = [escape_controls(problem).rstrip(".") for problem in result.problems]
    if result.blocking:
        causes.insert(0, f"no waiver covers {count_text(len(result.blocking), 'failure')}")
    remedy = "Give the reports of a whole run." if result.problems else "Fix the cause, or see `hud waive --help`."
    return f"the gate fails: {'; '.join(causes)}. {remedy}"
