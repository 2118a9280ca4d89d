"""What later events show about a pull request's failure. It reads results only, and never a verdict of the rules."""

from collections.abc import Collection, Iterable, Sequence
from enum import StrEnum
from itertools import takewhile

from hud.triage.analysis.facts import FailureFacts
from hud.triage.analysis.infrastructure import cannot_flake
from hud.triage.analysis.streaks import TrunkResult

RUNS_AFTER_LANDING = 3
MIN_REPEATS = 2


class LaterOutcome(StrEnum):
    """The event that showed whether a change had caused a failure."""

    OVERRULED_AS_NEW = "overruled_as_new"
    REVERTED = "reverted"
    BROKE_TRUNK = "broke_trunk"
    FIXED_BY_PUSH = "fixed_by_push"
    OVERRULED_AS_UNRELATED = "overruled_as_unrelated"
    PASSED_ON_RERUN = "passed_on_rerun"
    PASSED_ON_TRUNK = "passed_on_trunk"
    TRUNK_HAD_IT = "trunk_had_it"

    @property
    def is_break(self) -> bool:
        """Whether the change caused the failure."""
        return self in (self.OVERRULED_AS_NEW, self.REVERTED, self.BROKE_TRUNK, self.FIXED_BY_PUSH)

    @property
    def text(self) -> str:
        """The event as a phrase."""
        return TEXTS[self]


TEXTS = {
    LaterOutcome.OVERRULED_AS_NEW: "Overruled: caused by the change",
    LaterOutcome.REVERTED: "Merged, and trunk failed the same way until the revert",
    LaterOutcome.BROKE_TRUNK: "Merged, and trunk began to fail the same way",
    LaterOutcome.FIXED_BY_PUSH: "Failed only on this PR, and a later push fixed it",
    LaterOutcome.OVERRULED_AS_UNRELATED: "Overruled: unrelated to the change",
    LaterOutcome.PASSED_ON_RERUN: "Passed on a re-run",
    LaterOutcome.PASSED_ON_TRUNK: "Merged unchanged, and trunk passed",
    LaterOutcome.TRUNK_HAD_IT: "Merged unchanged, and trunk already had the failure",
}


def landing_outcome(
    results: Sequence[TrunkResult], digest: str, landed_at: int, reverted_at: int | None, others_had_it: bool
) -> LaterOutcome | None:
    """Return what trunk's sorted results show about the error `digest` of a change that landed as it was.

    `landed_at` and `reverted_at` are positions. `others_had_it` is whether another change had the error before.
    """
    before = [result.digest for result in results if result.position < landed_at]
    since = [result for result in results if result.position >= landed_at]
    with_change = [result.digest for result in since if reverted_at is None or result.position < reverted_at]
    after_revert = [result.digest for result in since[len(with_change) :]]
    if not with_change:
        return None
    if not with_change[0]:
        return LaterOutcome.PASSED_ON_TRUNK
    streak = len(list(takewhile(digest.__eq__, with_change)))
    if before[-1:] == [""] and streak == len(with_change) and after_revert[:1] == [""]:
        return LaterOutcome.REVERTED
    if before[-1:] == [digest] or (digest in before and "" in with_change[:RUNS_AFTER_LANDING]):
        return LaterOutcome.TRUNK_HAD_IT
    return LaterOutcome.BROKE_TRUNK if streak >= MIN_REPEATS and not others_had_it else None


def is_only_this_change(failure: FailureFacts, same_error: Collection[FailureFacts]) -> bool:
    """Return whether no other change ever had the error, and it is no one-off: it repeated, or it cannot flake."""
    jobs = {other.job for other in same_error}
    if failure.generic or any(job.change != failure.job.change for job in jobs):
        return False
    return cannot_flake(failure) or len(jobs) >= MIN_REPEATS


def combined_outcome(outcomes: Iterable[LaterOutcome | None]) -> LaterOutcome | None:
    """Return the outcome of several failures: a break if any was one, and innocent only if all were."""
    distinct = set(outcomes)
    first = next((outcome for outcome in LaterOutcome if outcome in distinct), None)
    return first if first and (first.is_break or None not in distinct) else None
