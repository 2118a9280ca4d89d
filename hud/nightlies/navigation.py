"""Navigation entries for nightlies and images."""

from hud.ci.models import Run
from hud.core.navigation import Contents, NavigationEntry, Section
from hud.nightlies.models import Image
from hud.nightlies.queries.nightlies import SCHEDULED

ENTRIES = [
    NavigationEntry("Nightlies", "nightlies", needs="nightlies", section=Section.RELEASES, position=30),
    NavigationEntry("Images", "images", needs="images", section=Section.RELEASES, position=40),
]
CONTENTS: Contents = {
    "nightlies": lambda repository_id: Run.objects.filter(repository_id=repository_id, event=SCHEDULED),
    "images": lambda repository_id: Image.objects.filter(repository_id=repository_id),
}
