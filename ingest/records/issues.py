"""GitHub issues, and the waivers that they give."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime


@dataclass(frozen=True)
class IssueRecord:
    """An issue, or with `is_pull` a pull request that GitHub lists among the issues."""

    number: int
    title: str
    body: str
    author: str
    association: str
    """GitHub's word for the author's relation to the repository."""
    labels: Sequence[str]
    created_at: datetime
    updated_at: datetime
    closed_at: datetime | None
    is_pull: bool = False


@dataclass(frozen=True)
class WaiverRecord:
    """A waiver from an issue, for either some jobs or one test. It `disables` them, or marks them unstable."""

    disables: bool
    job_name: str = ""
    test: str = ""
    """`Class::name`, since issues give no file."""
    platforms: Sequence[str] = ()
