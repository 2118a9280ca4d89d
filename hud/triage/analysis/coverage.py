"""Whether a disabled test has recovered, and which tests have stopped running."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence, Set
from dataclasses import dataclass
from datetime import date
from itertools import takewhile

from hud.core.analysis.formatting import count_text

CLEAN_VERIFICATIONS = 3
"""Each is a job that repeats the test 50 times."""
SILENT_DAYS = 3
REGULAR_DAYS = 3
REGULAR_SHARE = 0.75


@dataclass(frozen=True)
class Recovery:
    passes: bool
    reason: str


def assess_recovery(
    runs: Sequence[tuple[str, bool]], failed_on: Collection[str], disabled_on: Collection[str]
) -> Recovery:
    """`runs` give the GPU family of each verifying job, oldest first, and whether every repeat passed.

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
            parts.append(f"passed its last {count_text(clean, 'verification')} on {name}")
        else:
            parts.append(f"failed its last verification on {name}" if results else f"has not been verified on {name}")
    return Recovery(clean_everywhere, f"It {'; '.join(parts) or 'has not been verified'}.")


def find_stopped_tests(ran: Mapping[date, Set[int]], active_days: Sequence[date]) -> dict[int, date]:
    """The last day of each test that ran regularly and then no more, although other tests went on running.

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
