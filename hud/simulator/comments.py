"""What people and clients write to a simulated repository while it is served."""

from dataclasses import dataclass
from datetime import datetime


@dataclass(eq=False, slots=True)
class Comment:
    """A comment on an issue or a pull request."""

    id: int
    author: str
    body: str
    created_at: datetime
    updated_at: datetime


@dataclass(eq=False, slots=True)
class Check:
    """A check run, or with no `id` a commit status. `state` is `pending`, `success` or `failure`."""

    sha: str
    name: str
    state: str
    title: str
    id: int | None = None
