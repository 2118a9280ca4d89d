"""`hud monitor`: its entry in the help. `hud.site.cli` runs the monitor itself, before Django starts."""

from argparse import Namespace
from typing import Any

from django.core.management import CommandParser

from hud.management.base import HudCommand
from ingest import monitor


class Command(HudCommand):
    help = monitor.SUMMARY
    needs_database = False

    def add_arguments(self, parser: CommandParser) -> None:
        monitor.add_arguments(parser)

    def handle(self, *args: Any, **options: Any) -> None:
        monitor.run(Namespace(**options))
