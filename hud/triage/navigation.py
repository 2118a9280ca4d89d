"""This feature's pages in the navigation."""

from hud.ci.models import Failure, TestFile
from hud.core.navigation import Contents, NavigationEntry, Section
from hud.triage.models import Waiver

ENTRIES = [
    NavigationEntry("Incidents", "incidents", "incident", section=Section.TRIAGE, position=20),
    NavigationEntry("Failures", "failures", "failure", section=Section.TRIAGE, position=30),
    NavigationEntry("Waivers", "waivers", section=Section.TRIAGE, position=40),
    NavigationEntry("Track record", "track-record", section=Section.TRIAGE, position=50),
    NavigationEntry(
        "Flaky and broken", "flaky", "test", needs="reports failed_tests", section=Section.TESTS, position=10
    ),
    NavigationEntry("Disabled", "disabled", needs="disabled_tests", section=Section.TESTS, position=20),
    NavigationEntry("Stopped running", "stopped", needs="reports", section=Section.TESTS, position=30),
]
CONTENTS: Contents = {
    "reports": lambda repository_id: TestFile.objects.filter(repository_id=repository_id),
    "failed_tests": lambda repository_id: Failure.objects.filter(repository_id=repository_id, test__gt=""),
    "disabled_tests": lambda repository_id: Waiver.objects.filter(repository_id=repository_id, disables=True),
}
