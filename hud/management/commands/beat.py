"""`hud beat`: runs Celery's scheduler."""

from typing import Any

from hud.management import celery
from hud.management.base import HudCommand


class Command(HudCommand):
    help = "Run only the scheduler (Celery beat). Needs Redis."

    def handle(self, *args: Any, **options: Any) -> None:
        celery.exec_python_module(celery.BEAT)
