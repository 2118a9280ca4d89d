"""This feature's pages in the navigation."""

from hud.core.navigation import MAY_ADMINISTER, Entry, Section

ENTRIES = [
    Entry("Bot log", "bot-log", needs="github", section=Section.STATUS, position=20),
    Entry("Bot", "bot-settings", needs=MAY_ADMINISTER, section=Section.SETTINGS, position=40),
]
