"""The tabs, and the pages under each. Every page of a repository has one place here."""

from collections.abc import Collection

from hud.core.navigation import IS_ADMINISTRATOR, MAY_ADMINISTER, SIGNED_IN, Entry

SECTIONS = {
    "Triage": (
        Entry("Now", "repository"),
        Entry("Incidents", "incidents", "incident"),
        Entry("Failures", "failures", "failure"),
        Entry("Waivers", "waivers"),
        Entry("Track record", "track-record"),
    ),
    "Commits": (
        Entry("Grid", "grid", "commit"),
        Entry("Pull requests", "pulls", "pull"),
        Entry("Jobs", "jobs", "job log results run"),
        Entry("Commit to rebase on", "green"),
    ),
    "Tests": (
        Entry("Flaky and broken", "flaky", "test", needs="reports failed_tests"),
        Entry("Disabled", "disabled", needs="disabled_tests"),
        Entry("Stopped running", "stopped", needs="reports"),
    ),
    "Fleet": (
        Entry("Pools", "pools", "pool"),
        Entry("Hosts", "hosts", "host", needs="hosts"),
        Entry("Lanes", "lanes", "lane"),
        Entry("Shard planner", "planner", needs="file_times"),
        Entry("Utilization", "utilization", needs="gpu_hours"),
        Entry("Compare", "compare"),
    ),
    "Releases": (
        Entry("Branches", "branches", needs="branches"),
        Entry("Backports", "backports", needs="backports"),
        Entry("Nightlies", "nightlies", needs="nightlies"),
        Entry("Images", "images", needs="images"),
    ),
    "Reports": (
        Entry("Weekly", "reports", "report"),
        Entry("Health", "health"),
        Entry("Subscribe", "subscriptions"),
        Entry("Alerts", "alerts", needs=MAY_ADMINISTER),
        Entry("Sent", "sent-mail", needs=MAY_ADMINISTER),
    ),
    "Status": (
        Entry("Syncing", "status"),
        Entry("Bot log", "bot-log", needs="github"),
    ),
    "Settings": (
        Entry("What is read", "settings", needs=MAY_ADMINISTER),
        Entry("Branches and tickets", "release-settings", needs=MAY_ADMINISTER),
        Entry("Log rules", "rules", needs=MAY_ADMINISTER),
        Entry("Bot", "bot-settings", needs=MAY_ADMINISTER),
        Entry("Tokens", "tokens", needs=MAY_ADMINISTER),
        Entry("Jenkins", "jenkins-settings", needs=IS_ADMINISTRATOR),
    ),
}
SITE = (
    Entry("Repositories", "home", "add-repository"),
    Entry("Your account", "password", needs=SIGNED_IN),
    Entry("Accounts", "people", needs=IS_ADMINISTRATOR),
    Entry("GitHub App", "github-app", needs=IS_ADMINISTRATOR),
)
ASIDE = ("Status", "Settings")
"""These are about the dashboard itself, and stand apart from the tabs."""


def offered(available: Collection[str], page: str = "") -> dict[str, list[Entry]]:
    """The page that is open keeps its place even when it is empty."""
    sections = {
        label: [entry for entry in entries if entry.is_offered(available) or entry.holds(page)]
        for label, entries in SECTIONS.items()
    }
    return {label: entries for label, entries in sections.items() if entries}
