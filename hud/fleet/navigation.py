"""Navigation entries for pools, hosts and comparisons."""

from hud.ci.models import Job
from hud.core.navigation import Contents, NavigationEntry, Section

ENTRIES = [
    NavigationEntry("Pools", "pools", "pool", section=Section.FLEET, position=10),
    NavigationEntry("Hosts", "hosts", "host", needs="hosts", section=Section.FLEET, position=20),
    NavigationEntry("Compare", "compare", section=Section.FLEET, position=60),
]
CONTENTS: Contents = {
    "hosts": lambda repository_id: Job.objects.filter(repository_id=repository_id, host__gt=""),
}
