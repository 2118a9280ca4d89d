"""This feature's pages in the navigation."""

from hud.core.navigation import IS_ADMINISTRATOR, Entry, Section

ENTRIES = [
    Entry("Jenkins", "jenkins-settings", needs=IS_ADMINISTRATOR, section=Section.SETTINGS, position=60),
]
