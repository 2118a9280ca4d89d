"""Finds the stretches of trunk in which one error held, and joins those that one commit could have caused."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from hud.ci.analysis.branch_history import BranchHistory, Revert, TrunkCommitFacts
from hud.triage.analysis.facts import JobFacts


class TrunkResult(NamedTuple):
    """One trunk job's result. Points sort in commit order, whenever they finished."""

    position: int
    at: datetime
    job_id: int
    digest: str
    """Empty for a pass."""
    job: JobFacts


def trunk_result(job: JobFacts, line: BranchHistory, digest: str = "") -> TrunkResult:
    return TrunkResult(line.positions[job.sha], job.at, job.id, digest, job)


def passing_trunk_results(jobs: Iterable[JobFacts], line: BranchHistory) -> list[TrunkResult]:
    """Of those that ran on the line. It makes thousands for each history, so it skips the tuple's own constructor."""
    positions = line.positions
    new = tuple.__new__
    return [
        new(TrunkResult, (positions[job.sha], job.at, job.id, "", job))
        for job in jobs
        if job.on_trunk and job.sha in positions
    ]


@dataclass
class Streak:
    """Failures of one track with no pass between them."""

    good: TrunkResult | None
    failing: list[TrunkResult] = field(default_factory=list)
    fixed: TrunkResult | None = None

    @property
    def commits(self) -> int:
        return len({point.position for point in self.failing})


def find_streaks(points: Iterable[TrunkResult], digest: str) -> list[Streak]:
    """Of one track's sorted points. Another error may hide this one, so it neither ends a streak nor bounds it."""
    streaks: list[Streak] = []
    good: TrunkResult | None = None
    current: Streak | None = None
    for point in points:
        if not point.digest:
            if current:
                current.fixed = point
                current = None
            good = point
        elif point.digest == digest:
            if not current:
                streaks.append(current := Streak(good))
            current.failing.append(point)
    return streaks


class Breakage:
    """Streaks whose ranges of suspects overlap. The culprit is after `good`, and no later than `first`."""

    def __init__(self, streaks: Sequence[Streak]) -> None:
        self.streaks = streaks
        self.good = max((streak.good for streak in streaks if streak.good), default=None)
        self.first = min(streak.failing[0] for streak in streaks)
        self.last = max(streak.failing[-1] for streak in streaks)
        ends = [streak.fixed for streak in streaks if streak.fixed]
        self.ended = len(ends) == len(streaks)
        self.first_end = min(ends, default=None)
        self.fixed = min((end for end in ends if end.position >= self.last.position), default=None)
        """The first pass after the last failure. Other lanes may not have run since."""

    @property
    def size(self) -> int:
        """Independent failures: one for each track and commit."""
        return sum(streak.commits for streak in self.streaks)

    def suspects(self, line: BranchHistory) -> list[TrunkCommitFacts]:
        return line.between(self.good.position, self.first.position) if self.good else []

    def revert(self, line: BranchHistory, up_to: int = 0) -> Revert | None:
        """A suspect's revert between the last failure and the next pass; without such a pass, `up_to` a position."""
        return line.revert_of(self.suspects(line), self.last.position, self.fixed.position if self.fixed else up_to)

    def fix(self, line: BranchHistory) -> TrunkCommitFacts | None:
        """The commit that ended it, where only one can have."""
        if not self.fixed:
            return None
        candidates = line.between(self.last.position, self.fixed.position)
        revert = self.revert(line)
        return revert.by if revert else candidates[0] if len(candidates) == 1 else None

    def may_explain(self, later: "Breakage") -> bool:
        if self.first_end and self.first_end.position <= later.first.position > self.first.position:
            return False
        if later.good is None or later.good.position < self.first.position:
            return True
        # Both passed and then failed on one commit, so the environment changed under them.
        return later.first.position == self.first.position and bool(self.good and self.good.position >= self.first[0])


def merge_breakages(parts: Iterable[Breakage]) -> list[Breakage]:
    breakages: list[Breakage] = []
    for part in sorted(parts, key=lambda part: part.first[:3]):
        index = next((index for index, earlier in enumerate(breakages) if earlier.may_explain(part)), None)
        if index is None:
            breakages.append(part)
        else:
            breakages[index] = Breakage([*breakages[index].streaks, *part.streaks])
    return breakages
