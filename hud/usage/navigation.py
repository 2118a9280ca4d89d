"""Navigation entries for the utilization page."""

from hud.core.navigation import Contents, NavigationEntry, Section
from hud.usage.models import DayGpuTime

ENTRIES = [
    NavigationEntry("Utilization", "utilization", needs="gpu_hours", section=Section.FLEET, position=50),
]
CONTENTS: Contents = {
    "gpu_hours": lambda repository_id: DayGpuTime.objects.filter(repository_id=repository_id),
}
