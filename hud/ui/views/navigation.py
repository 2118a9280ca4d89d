"""The tabs and the pages under each, gathered from the features' `navigation.py`."""

from collections.abc import Collection

from hud.core.navigation import NavigationEntry, Section
from hud.features import registered_items

_ENTRIES: list[NavigationEntry] = registered_items("navigation", "ENTRIES")


def _entries_in(section: Section) -> tuple[NavigationEntry, ...]:
    entries = [entry for entry in _ENTRIES if entry.section == section]
    return tuple(sorted(entries, key=lambda entry: entry.position))


SECTIONS = {section.value: _entries_in(section) for section in Section if section != Section.SITE}
SITE = _entries_in(Section.SITE)
ASIDE = (Section.STATUS, Section.SETTINGS)
"""These are about the dashboard itself, and stand apart from the tabs."""


def visible_entries(available: Collection[str], page: str = "") -> dict[str, list[NavigationEntry]]:
    """Return the entries to show by section. The page that is open is listed even when it is empty."""
    sections = {
        label: [entry for entry in entries if entry.is_offered(available) or entry.contains(page)]
        for label, entries in SECTIONS.items()
    }
    return {label: entries for label, entries in sections.items() if entries}
