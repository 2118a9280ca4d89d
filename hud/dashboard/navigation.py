"""This feature's pages in the navigation."""

from hud.core.navigation import IS_ADMINISTRATOR, MAY_ADMINISTER, NavigationEntry, Section

ENTRIES = [
    NavigationEntry("Now", "repository", section=Section.TRIAGE, position=10),
    NavigationEntry("Grid", "grid", "commit", section=Section.COMMITS, position=10),
    NavigationEntry("Pull requests", "pulls", "pull", section=Section.COMMITS, position=20),
    NavigationEntry("Jobs", "jobs", "job log results run", section=Section.COMMITS, position=30),
    NavigationEntry("Commit to rebase on", "green", section=Section.COMMITS, position=40),
    NavigationEntry("Syncing", "status", section=Section.STATUS, position=10),
    NavigationEntry("Sync scope", "settings", needs=MAY_ADMINISTER, section=Section.SETTINGS, position=10),
    NavigationEntry("Tokens", "tokens", needs=MAY_ADMINISTER, section=Section.SETTINGS, position=50),
    NavigationEntry("Remove", "remove-repository", needs=IS_ADMINISTRATOR, section=Section.SETTINGS, position=90),
    NavigationEntry("Repositories", "home", "add-repository", section=Section.SITE, position=10),
]
