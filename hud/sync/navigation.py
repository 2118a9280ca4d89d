"""Navigation entries for trunk branches, log rules and the GitHub App."""

from hud.core.navigation import IS_ADMINISTRATOR, MAY_ADMINISTER, NavigationEntry, Section

ENTRIES = [
    NavigationEntry("Trunk", "trunk-settings", needs=MAY_ADMINISTER, section=Section.SETTINGS, position=15),
    NavigationEntry("Log rules", "rules", needs=MAY_ADMINISTER, section=Section.SETTINGS, position=30),
    NavigationEntry("GitHub App", "github-app", needs=IS_ADMINISTRATOR, section=Section.SITE, position=40),
]
