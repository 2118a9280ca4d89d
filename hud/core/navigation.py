"""What a feature's `navigation.py` is written with."""

from collections.abc import Collection
from dataclasses import dataclass

SIGNED_IN, MAY_ADMINISTER, IS_ADMINISTRATOR = "signed_in", "may_administer", "is_administrator"


@dataclass(frozen=True)
class Entry:
    label: str
    page: str
    also: str = ""
    """The pages below it, by name."""
    needs: str = ""
    """It is offered if the repository has one of these contents, or the reader one of these rights."""

    def holds(self, page: str) -> bool:
        return page in (self.page, *self.also.split())

    def is_offered(self, available: Collection[str]) -> bool:
        return not self.needs or any(need in available for need in self.needs.split())
