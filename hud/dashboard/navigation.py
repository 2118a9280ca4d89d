"""This feature's pages in the navigation."""

from hud.core.navigation import MAY_ADMINISTER, Entry, Section

ENTRIES = [
    Entry("Now", "repository", section=Section.TRIAGE, position=10),
    Entry("Grid", "grid", "commit", section=Section.COMMITS, position=10),
    Entry("Pull requests", "pulls", "pull", section=Section.COMMITS, position=20),
    Entry("Jobs", "jobs", "job log results run", section=Section.COMMITS, position=30),
    Entry("Commit to rebase on", "green", section=Section.COMMITS, position=40),
    Entry("Syncing", "status", section=Section.STATUS, position=10),
    Entry("What is read", "settings", needs=MAY_ADMINISTER, section=Section.SETTINGS, position=10),
    Entry("Tokens", "tokens", needs=MAY_ADMINISTER, section=Section.SETTINGS, position=50),
    Entry("Repositories", "home", "add-repository", section=Section.SITE, position=10),
]
