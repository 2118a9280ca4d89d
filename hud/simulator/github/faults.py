"""The ways in which a request can go wrong, on cue or by chance."""

import random
from collections import defaultdict, deque
from enum import StrEnum

from hud.simulator.github.calls import error_reply, json_reply
from hud.simulator.github.transport import Reply

ANY_ROUTE = "*"
SECONDARY_LIMIT_MESSAGE = "You have exceeded a secondary rate limit. Please wait a few minutes before you try again."


class HttpFault(StrEnum):
    """A way in which one request fails."""

    BAD_GATEWAY = "bad_gateway"
    SECONDARY_LIMIT = "secondary_limit"
    SECONDARY_LIMIT_WITHOUT_RETRY_AFTER = "secondary_limit_without_retry_after"
    SUBMITTED_TOO_QUICKLY = "submitted_too_quickly"
    DROPPED = "dropped"
    TRUNCATED = "truncated"
    # Half of the answer comes, and then nothing until the client hangs up.
    STALLED = "stalled"
    FORBIDDEN = "forbidden"
    # The request takes effect, and the connection closes before the answer.
    ANSWER_LOST = "answer_lost"


# Random faults are only those that a prompt retry cures, so a client should still end up with everything.
STORAGE_FAULTS = (HttpFault.BAD_GATEWAY, HttpFault.DROPPED, HttpFault.TRUNCATED)
API_FAULTS = (*STORAGE_FAULTS, *STORAGE_FAULTS, HttpFault.SECONDARY_LIMIT)


class FaultPlan:
    """Decides which requests fail: the scripted ones first, and then a random share `rate` of the rest."""

    def __init__(self, rate: float, seed: int) -> None:
        self.rate = rate
        self._random = random.Random(seed)
        self._scripted: defaultdict[str, deque[HttpFault]] = defaultdict(deque)

    @property
    def waiting(self) -> int:
        """The number of scripted faults that no request has met yet."""
        return sum(map(len, list(self._scripted.values())))

    def script(self, route: str, fault: HttpFault, times: int) -> None:
        """Queue a fault for the next `times` requests to a route."""
        self._scripted[route].extend([fault] * times)

    def draw(self, route: str, by_chance: tuple[HttpFault, ...]) -> HttpFault | None:
        """Return the fault for a request to `route`: a scripted one, sometimes one of `by_chance`, or None."""
        queue = self._scripted[route] or self._scripted[ANY_ROUTE]
        if queue:
            return queue.popleft()
        return self._random.choice(by_chance) if self._random.random() < self.rate else None


def refusal(fault: HttpFault | None, retry_after: int) -> Reply | None:
    """Return the response that replaces the real one under this fault, or None.

    A truncated or stalled response is the real one, cut later.
    """
    match fault:
        case HttpFault.BAD_GATEWAY:
            return Reply(502, b"<html><body><h1>502 Bad Gateway</h1></body></html>", {"Content-Type": "text/html"})
        case HttpFault.SECONDARY_LIMIT:
            return error_reply(403, SECONDARY_LIMIT_MESSAGE, {"Retry-After": str(retry_after)})
        case HttpFault.SECONDARY_LIMIT_WITHOUT_RETRY_AFTER:
            return error_reply(403, SECONDARY_LIMIT_MESSAGE)
        case HttpFault.SUBMITTED_TOO_QUICKLY:
            reason = {
                "resource": "IssueComment",
                "code": "abuse",
                "message": "was submitted too quickly",
            }
            return json_reply({"message": "Validation Failed", "errors": [reason]}, 422)
        case HttpFault.DROPPED:
            return Reply(0)
        case HttpFault.FORBIDDEN:
            permissions = {"X-Accepted-GitHub-Permissions": "actions=read"}
            return error_reply(403, "Resource not accessible by personal access token", permissions)
    return None
