"""Navigation entries for the lanes and the shard planner."""

from hud.core.navigation import Contents, NavigationEntry, Section
from hud.lanes.models import LaneSample

ENTRIES = [
    NavigationEntry("Lanes", "lanes", "lane", section=Section.FLEET, position=30),
    NavigationEntry("Shard planner", "planner", needs="file_times", section=Section.FLEET, position=40),
]
CONTENTS: Contents = {
    "file_times": lambda repository_id: LaneSample.objects.filter(lane__repository_id=repository_id),
}
