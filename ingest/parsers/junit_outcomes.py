"""Decides how one JUnit case ended, from its child elements and its status, as its runner means them.

A `failure` or `error` is a failure even beside a `skipped`, and a teardown's error never replaces the test's own.
Expected failures are skips, as are statuses such as `notrun`, minitest's `Skipped`, and failures under Catch2's
`!mayfail` or `!shouldfail`. A skip whose message says that an issue disables the test counts as disabled.
"""

from dataclasses import dataclass
from functools import lru_cache

from ingest.parsers.folding import DISABLED, GREEN, RED, SKIPPED, Raised
from ingest.parsers.junit_values import MAX_REASON_LENGTH, cut_text, parse_counted_tries, parse_skip_reason
from ingest.records.results import XFAIL

# Each is one failed try. The higher the rank, the better its text explains the test.
RANKS = {"failure": 3, "error": 2, "rerunFailure": 1, "rerunError": 1, "rerun": 0, "flakyFailure": 0, "flakyError": 0}
TEARDOWN_RANK = 1
TEARDOWN_MESSAGES = ("failed on teardown", "test teardown failure")
NOT_RUN = frozenset(
    ("notrun", "not_run", "not run", "untested", "disabled", "skip", "skipped", "suppressed", "ignored", "pending")
)
FAILED_STATUSES = frozenset(
    ("fail", "failed", "failure", "error", "errored", "hook_error", "cleanup_error", "broken", "crashed", "timeout")
)
DISABLED_MESSAGE = "Test is disabled because an issue exists disabling it"
GTEST_DISABLED = "Disabled by the prefix DISABLED_"
CATCH2_MAY_FAIL = "TEST_CASE tagged with !mayfail"
PYTEST_COLLECTION_MESSAGES = ("collection failure", "collection skipped")
CTEST_SKIPS = ("SKIP_", "Disabled")
CTEST_FAILURES = ("Unable to find executable", "Required Files Missing", "Fixture dependency failed")

Attributes = dict[str, str]

# A suite gives the same few reasons many times, so this saves both time and memory.
_cached_skip_reason = lru_cache(maxsize=1024)(parse_skip_reason)


@dataclass(slots=True)
class CaseOutcome:
    """How a case ended, unless it simply passed. A method that returns True wants its element's text in `add_text`."""

    max_message_bytes: int
    seen: int = GREEN
    raised: Raised | None = None
    failed_tries: int = 0
    skip_reason: str = ""
    failure_elements: int = 0
    """For checking the suite's counters, which count elements and not tries."""
    is_module: bool = False
    """The case stands for a file that pytest could not collect."""

    def add_skip(self, case: Attributes, message: str, kind: str = "") -> bool:
        """Read a `skipped` element, whose `type` is `kind`."""
        counted = parse_counted_tries(message) if "num_red" in message else None
        if counted:
            self._add_counted_tries(*counted)
            return False
        if case.get("classname") == case.get("name") and _is_ctest_failure(case, message):
            self.add_failure("error", {"message": message})
            return False
        self.seen = (self.seen & ~GREEN) | (DISABLED if DISABLED_MESSAGE in message else SKIPPED)
        self.skip_reason = _cached_skip_reason(message[: 4 * MAX_REASON_LENGTH])
        if kind == XFAIL:
            self.skip_reason = f"{XFAIL}: {self.skip_reason}" if self.skip_reason else XFAIL
        self.is_module = message in PYTEST_COLLECTION_MESSAGES
        return self.is_module or not self.skip_reason

    def add_failure(self, tag: str, attributes: Attributes) -> bool:
        """Read a `failure` element, or another of `RANKS`."""
        message = attributes.get("message", "")
        kind = attributes.get("type", "")
        self.failure_elements += 1
        if self.skip_reason == CATCH2_MAY_FAIL:
            return False
        # minitest raises to skip, and some of its reporters write that as a failure.
        if kind == "Minitest::Skip" or (self.seen == SKIPPED and message.startswith("Skipped")):
            return self.add_skip({}, message.removeprefix("Skipped:"))

        rank = RANKS[tag]
        # Several failures of one try, such as gtest's, count once.
        if rank < RANKS["error"] or not self.raised or self.raised.rank < RANKS["error"]:
            self.failed_tries += 1
        # After the lowest rank the test ran again, and passed unless another element says otherwise.
        if rank:
            self.seen &= ~GREEN
        self.seen |= RED
        self.is_module = message in PYTEST_COLLECTION_MESSAGES
        if message.startswith(TEARDOWN_MESSAGES):
            rank = min(rank, TEARDOWN_RANK)
        if self.raised and rank <= self.raised.rank:
            return False
        self.raised = self._cut(rank, message.strip(), kind)
        return True

    def add_text(self, tag: str, text: str) -> None:
        """Take the text of the element that was read last, or of the case's output."""
        text = text.strip()
        if tag == "skipped" or not self.raised:
            self.skip_reason = parse_skip_reason(text) or self.skip_reason
        elif tag == "system-out":
            self.raised = self._cut(self.raised.rank, self.raised.message, text)
        else:
            rank, message, kind = self.raised
            self.raised = self._cut(rank, message or text.partition("\n")[0] or kind, text)

    def add_status(self, case: Attributes) -> None:
        """Read the attributes in which some runners give the outcome, with no child element."""
        statuses = {case.get("status", "").lower(), case.get("result", "").lower()}
        if statuses & FAILED_STATUSES:
            self.add_failure("failure", {})
        elif statuses & NOT_RUN:
            self.seen = SKIPPED
            if "DISABLED_" in case.get("classname", "") + case.get("name", ""):
                self.skip_reason = GTEST_DISABLED

    def _add_counted_tries(self, failed: int, passed: int, details: str) -> None:
        self.seen &= RED
        if passed:
            self.seen |= GREEN
        if failed:
            self.seen |= RED
            self.failed_tries += failed
            self.raised = self.raised or self._cut(0, details.strip().rpartition("\n")[2], details)

    def _cut(self, rank: int, message: str, details: str) -> Raised:
        return Raised(rank, cut_text(message, self.max_message_bytes), cut_text(details, self.max_message_bytes))


def _is_ctest_failure(case: Attributes, message: str) -> bool:
    """Say whether ctest could not start the test, which it counts as failed but writes as skipped."""
    if message in CTEST_FAILURES:
        return True
    return (
        case.get("status") == "notrun"
        and "result" not in case
        and message != ""
        and not message.startswith(CTEST_SKIPS)
    )
