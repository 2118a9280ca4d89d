"""This feature's pages in the navigation."""

from hud.core.navigation import MAY_ADMINISTER, NavigationEntry, Section

ENTRIES = [
    NavigationEntry("Weekly", "reports", "report", section=Section.REPORTS, position=10),
    NavigationEntry("Health", "health", section=Section.REPORTS, position=20),
    NavigationEntry("Subscribe", "subscriptions", section=Section.REPORTS, position=30),
    NavigationEntry("Alerts", "alerts", needs=MAY_ADMINISTER, section=Section.REPORTS, position=40),
    NavigationEntry("Sent", "sent-mail", needs=MAY_ADMINISTER, section=Section.REPORTS, position=50),
]
