"""This feature's pages in the navigation."""

from hud.core.navigation import MAY_ADMINISTER, Entry, Section

ENTRIES = [
    Entry("Weekly", "reports", "report", section=Section.REPORTS, position=10),
    Entry("Health", "health", section=Section.REPORTS, position=20),
    Entry("Subscribe", "subscriptions", section=Section.REPORTS, position=30),
    Entry("Alerts", "alerts", needs=MAY_ADMINISTER, section=Section.REPORTS, position=40),
    Entry("Sent", "sent-mail", needs=MAY_ADMINISTER, section=Section.REPORTS, position=50),
]
