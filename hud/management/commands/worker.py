"""`hud worker`: runs a Celery worker."""

from typing import Any

from django.conf import settings
from django.core.management import CommandError, CommandParser

from hud.core.models.queues import Queue
from hud.management import celery
from hud.management.base import HudCommand


class Command(HudCommand):
    help = "Run only a Celery worker, with HUD_WORKERS processes. Needs Redis."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("queues", nargs="*", metavar="QUEUE", help=f"{', '.join(Queue)}; default: all")

    def handle(self, *args: Any, **options: Any) -> None:
        queues = " ".join(options["queues"]).replace(",", " ").split() or list(Queue)
        unknown = [name for name in queues if name not in list(Queue)]
        if unknown:
            raise CommandError(f"there is no queue {unknown[0]!r}. The queues are {', '.join(Queue)}.", returncode=2)
        celery.exec_python_module(celery.worker_arguments(queues, settings.HUD_WORKERS))
