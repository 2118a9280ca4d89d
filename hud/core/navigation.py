"""The types with which a feature's `navigation.py` declares its pages."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from django.db.models import QuerySet

SIGNED_IN = "signed_in"
MAY_ADMINISTER = "may_administer"
IS_ADMINISTRATOR = "is_administrator"


Contents = dict[str, Callable[[int], "QuerySet[Any]"]]
"""What an entry may need, by name. A repository has it if the function finds a row for its id."""


class Section(StrEnum):
    """The tabs, in order."""

    TRIAGE = "Triage"
    COMMITS = "Commits"
    TESTS = "Tests"
    FLEET = "Fleet"
    RELEASES = "Releases"
    REPORTS = "Reports"
    STATUS = "Status"
    SETTINGS = "Settings"
    SITE = "Site"
    """No tab: the pages that belong to no repository."""


@dataclass(frozen=True)
class NavigationEntry:
    """A link to one page."""

    label: str
    page: str
    also: str = ""
    """The pages below it, by name."""
    needs: str = ""
    """It is offered if the repository has one of these contents, or the reader one of these rights."""
    section: Section = Section.SITE
    position: int = 0
    """Within the section. The first entry that is offered is the one that the tab opens."""
    needs_github: bool = False
    """Beside what it `needs`, the repository must be on GitHub."""

    def contains(self, page: str) -> bool:
        """Return whether the named page is this entry's, or one below it."""
        return page in (self.page, *self.also.split())

    def is_offered(self, available: Collection[str]) -> bool:
        """Return whether to show the entry, given the repository's contents and the reader's rights."""
        if self.needs_github and "github" not in available:
            return False
        return not self.needs or any(need in available for need in self.needs.split())
