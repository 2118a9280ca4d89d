"""This feature's pages in the navigation."""

from hud.core.navigation import IS_ADMINISTRATOR, MAY_ADMINISTER, Entry, Section

ENTRIES = [
    Entry("Log rules", "rules", needs=MAY_ADMINISTER, section=Section.SETTINGS, position=30),
    Entry("GitHub App", "github-app", needs=IS_ADMINISTRATOR, section=Section.SITE, position=40),
]
