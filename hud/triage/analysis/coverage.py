"""Whether a disabled test has recovered, and which tests have stopped running."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence, Set
from dataclasses import dataclass
from datetime import date
from itertools import takewhile

from hud.core.analysis.formatting import count_text

CLEAN_VERIFICATIONS = 3
"""A test has recovered after this many clean verifications in a row. Each is a job that repeats the test 50 times."""
SILENT_DAYS = 3
"""A test has stopped when it has not run on this many days on which others did..."""
REGULAR_DAYS = 3
"""...if it had run on at least this many days..."""
REGULAR_SHARE = 0.75
"""...and on this share of the days from its first to its last."""


@dataclass(frozen=True)
class Recovery:
    """Whether a disabled test passes again, and the sentence that says why."""

    passes: bool
    reason: str


def assess_recovery(
    runs: Sequence[tuple[str, bool]], failed_on: Collection[str], disabled_on: Collection[str]
) -> Recovery:
    """Decide whether a disabled test has passed enough verifications in a row to be enabled again.

    `runs` give the GPU family of each verifying job, oldest first, and whether every repeat passed.

    Passes count only on the hardware where the test failed; where that is not known, on all that it is disabled on.
    """
    families = sorted(failed_on or disabled_on or {gpu for gpu, _ in runs})
    parts = []
    clean_everywhere = bool(families)
    for family in families:
        results = [passed for gpu, passed in reversed(runs) if gpu == family]
        clean = len(list(takewhile(bool, results)))
        name = family.upper() or "CPU"
        clean_everywhere &= clean >= CLEAN_VERIFICATIONS
        if clean:
            parts.append(f"{name}: passed the last {count_text(clean, 'verification')}")
        elif results:
            parts.append(f"{name}: failed the last verification")
        else:
            parts.append(f"{name}: not verified")
    return Recovery(clean_everywhere, f"{'; '.join(parts) or 'Not verified'}.")


def find_stopped_tests(ran: Mapping[date, Set[int]], active_days: Sequence[date]) -> dict[int, date]:
    """Return the last day of each test that ran regularly and then no more, while other tests went on running.

    Being regular rules out a weekly lane's tests, and those that only one pull request had.
    """
    days = Counter[int]()
    first = dict[int, int]()
    last = dict[int, int]()
    for index, day in enumerate(active_days):
        for test in ran.get(day, ()):
            days[test] += 1
            first.setdefault(test, index)
            last[test] = index
    return {
        test: active_days[index]
        for test, index in last.items()
        if index < len(active_days) - SILENT_DAYS
        and days[test] >= max(REGULAR_DAYS, REGULAR_SHARE * (index + 1 - first[test]))
    }
