"""This feature's pages in the navigation."""

from hud.core.navigation import MAY_ADMINISTER, Contents, NavigationEntry, Section
from hud.triage.models import Drain

ENTRIES = [
    NavigationEntry("Drains", "drains", needs="drains", section=Section.FLEET, position=25),
    NavigationEntry("Draining", "drain-settings", needs=MAY_ADMINISTER, section=Section.SETTINGS, position=47),
]
CONTENTS: Contents = {"drains": lambda repository_id: Drain.objects.filter(repository_id=repository_id)}
