"""This feature's pages in the navigation."""

from hud.core.navigation import IS_ADMINISTRATOR, SIGNED_IN, NavigationEntry, Section

ENTRIES = [
    NavigationEntry("Your account", "password", needs=SIGNED_IN, section=Section.SITE, position=20),
    NavigationEntry("Accounts", "people", "person", needs=IS_ADMINISTRATOR, section=Section.SITE, position=30),
]
