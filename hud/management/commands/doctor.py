"""`hud doctor`: runs the checks in `hud.management.doctor`."""

import json
from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict
from typing import Any

from django.core.management import CommandError, CommandParser

from hud.management.base import HudCommand
from hud.management.doctor import github, places, processes
from hud.management.doctor.findings import CheckResult, CheckState

CHECKS: dict[str, Callable[[], Iterable[CheckResult]]] = {
    "database": processes.check_database,
    "broker": processes.check_broker,
    "worker": processes.check_workers,
    "beat": processes.check_beat,
    "github": github.check_github,
    "email": places.check_email,
    "disk": places.check_disk,
    "storage": places.check_storage,
}
NEED_DATABASE = ("worker", "beat", "github", "storage")


class Command(HudCommand):
    help = "Check the database, workers, GitHub, email and storage, and suggest fixes."
    # It must report a database that is down or behind, not stop at it.
    needs_database = False

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("checks", nargs="*", metavar="CHECK", help=f"{', '.join(CHECKS)}; default: all")
        parser.add_argument("--json", action="store_true", help="print a JSON object for each finding")

    def handle(self, *args: Any, **options: Any) -> None:
        unknown = [name for name in options["checks"] if name not in CHECKS]
        if unknown:
            raise CommandError(f"there is no check {unknown[0]!r}. The checks are {', '.join(CHECKS)}.", returncode=2)
        failures: dict[str, CheckResult] = {}
        remedy = ""
        for name, finding in _findings(options["checks"] or CHECKS):
            if options["json"]:
                self.stdout.write(json.dumps({"check": name, **asdict(finding)}))
            else:
                self.stdout.write(f"{finding.state:<8} {name:<9} {finding.text}")
                if finding.remedy not in ("", remedy):
                    self.stdout.write(f"{'':<18} {finding.remedy}")
                remedy = finding.remedy
            if finding.state == CheckState.FAILED:
                failures.setdefault(name, finding)
        if failures:
            first = next(iter(failures.values()))
            raise CommandError(f"{', '.join(failures)} failed. First: {first.text}. {first.remedy}")


def _findings(names: Iterable[str]) -> Iterator[tuple[str, CheckResult]]:
    """Run the named checks, and the database's if they need it. Yield each finding with its check's name."""
    wanted = set(names)
    database_works = True
    if wanted.intersection(NEED_DATABASE):
        wanted.add("database")
    for name in CHECKS:
        if name not in wanted:
            continue
        if name in NEED_DATABASE and not database_works:
            yield name, CheckResult(CheckState.SKIPPED, "needs the database")
            continue
        for finding in CHECKS[name]():
            if name == "database" and finding.state != CheckState.OK:
                database_works = False
            yield name, finding
