"""This feature's pages in the navigation."""

from hud.core.navigation import IS_ADMINISTRATOR, NavigationEntry, Section

ENTRIES = [
    NavigationEntry("Jenkins", "jenkins-settings", needs=IS_ADMINISTRATOR, section=Section.SETTINGS, position=60),
]
