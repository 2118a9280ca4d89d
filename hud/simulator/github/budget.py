"""GitHub's primary rate limit: a window that opens with its first request."""

from dataclasses import dataclass
from datetime import datetime

WINDOW_SECONDS = 3600


@dataclass(slots=True)
class Budget:
    """The requests that one token has used in the current hour. `reset` is when that hour ends, as Unix time."""

    limit: int
    used: int = 0
    reset: int = 0

    @property
    def remaining(self) -> int:
        """The requests that are left in this window."""
        return max(0, self.limit - self.used)

    def advance_to(self, now: datetime) -> None:
        """Open a new window if the current one has ended by `now`."""
        if now.timestamp() >= self.reset:
            if self.reset:  # a test may spend part of the budget before the first window opens
                self.used = 0
            self.reset = int(now.timestamp()) + WINDOW_SECONDS

    def headers(self) -> dict[str, str]:
        """Return the `x-ratelimit-*` response headers."""
        counts = {"limit": self.limit, "remaining": self.remaining, "used": self.used, "reset": self.reset}
        return {f"x-ratelimit-{name}": str(value) for name, value in {**counts, "resource": "core"}.items()}
