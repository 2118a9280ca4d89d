"""This feature's pages in the navigation."""

from hud.ci.models import Job
from hud.core.navigation import Contents, Entry, Section

ENTRIES = [
    Entry("Pools", "pools", "pool", section=Section.FLEET, position=10),
    Entry("Hosts", "hosts", "host", needs="hosts", section=Section.FLEET, position=20),
    Entry("Compare", "compare", section=Section.FLEET, position=60),
]
CONTENTS: Contents = {
    "hosts": lambda repository_id: Job.objects.filter(repository_id=repository_id, host__gt=""),
}
