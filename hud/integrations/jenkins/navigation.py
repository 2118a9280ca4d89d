"""The navigation entry for the Jenkins settings."""

from hud.core.navigation import IS_ADMINISTRATOR, NavigationEntry, Section

ENTRIES = [
    NavigationEntry("Jenkins", "jenkins-settings", needs=IS_ADMINISTRATOR, section=Section.SETTINGS, position=60),
]
