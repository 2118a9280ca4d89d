"""This feature's pages in the navigation."""

from hud.core.navigation import MAY_ADMINISTER, NavigationEntry, Section

ENTRIES = [
    NavigationEntry("Bot log", "bot-log", needs="github", section=Section.STATUS, position=20),
    NavigationEntry(
        "Bot", "bot-settings", needs=MAY_ADMINISTER, needs_github=True, section=Section.SETTINGS, position=40
    ),
]
