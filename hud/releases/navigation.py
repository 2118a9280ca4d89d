"""Navigation entries for branches, backports and their settings."""

from hud.core.navigation import MAY_ADMINISTER, Contents, NavigationEntry, Section
from hud.releases.models import Backport, BranchSummary

ENTRIES = [
    NavigationEntry("Branches", "branches", needs="branches", section=Section.RELEASES, position=10),
    NavigationEntry("Backports", "backports", needs="backports", section=Section.RELEASES, position=20),
    NavigationEntry(
        "Branches and tickets", "release-settings", needs=MAY_ADMINISTER, section=Section.SETTINGS, position=20
    ),
]
CONTENTS: Contents = {
    "branches": lambda repository_id: BranchSummary.objects.filter(repository_id=repository_id),
    "backports": lambda repository_id: Backport.objects.filter(repository_id=repository_id),
}
