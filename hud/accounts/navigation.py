"""This feature's pages in the navigation."""

from hud.core.navigation import IS_ADMINISTRATOR, SIGNED_IN, Entry, Section

ENTRIES = [
    Entry("Your account", "password", needs=SIGNED_IN, section=Section.SITE, position=20),
    Entry("Accounts", "people", needs=IS_ADMINISTRATOR, section=Section.SITE, position=30),
]
