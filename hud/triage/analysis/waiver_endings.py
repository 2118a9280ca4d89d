"""When a waiver is no longer needed, and when its owner is warned that it will expire."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta

from hud.core.analysis.formatting import count_text
from hud.triage.analysis.stats import clean_runs_needed
from hud.triage.analysis.test_states import flake_trend

MAX_WARNING_TIME = timedelta(days=3)


@dataclass(frozen=True)
class CleanRuns:
    """A waived test's clean runs on one GPU family since the day of its last waived failure."""

    gpu: str | None
    failures: int
    clean: int
    needed: int

    @property
    def suffice(self) -> bool:
        """Whether they show that the flake has stopped."""
        return self.clean >= self.needed


def count_clean_runs(
    failures: Mapping[str | None, Sequence[datetime]], counts: Mapping[str | None, Mapping[date, tuple[int, int]]]
) -> list[CleanRuns]:
    """Count the clean runs on each GPU family that had `failures`. `counts` are its runs and failed runs by day.

    A run that failed with another error is not clean: it may never have reached the flake.
    """
    families = []
    for gpu, times in failures.items():
        last_day = max(times).date()
        runs = {day: ran - failed if day > last_day else ran for day, (ran, failed) in counts.get(gpu, {}).items()}
        trend = flake_trend(times, runs)
        needed = trend.clean_runs_needed
        if len(times) == 1:
            # One failure after many passes shows a rare flake as well as a new one.
            needed = clean_runs_needed(1, sum(count for day, count in runs.items() if day <= last_day))
        families.append(CleanRuns(gpu, len(times), trend.clean_runs, needed))
    return sorted(families, key=lambda family: family.gpu or "")


def stopped_reason(families: Sequence[CleanRuns]) -> str:
    """Return the sentence that shows that the flake has stopped on every family that had it, or else ""."""
    if not families or not all(family.suffice for family in families):
        return ""
    parts = (
        f"{count_text(family.clean, 'clean run')}{f' on {family.gpu.upper()}' if family.gpu else ''} "
        f"after {count_text(family.failures, 'failure')}"
        for family in families
    )
    return f"The flake stopped: {'; '.join(parts)}."


def warning_time(opened_at: datetime, expires_at: datetime) -> datetime:
    """Return when a waiver's owner is warned: three days before it expires, or half-way through a shorter one."""
    return expires_at - min(MAX_WARNING_TIME, (expires_at - opened_at) / 2)
