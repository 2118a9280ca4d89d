"""Finds the runs of trunk failures with one error, and joins those that one commit could have caused."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from hud.ci.analysis.branch_history import BranchHistory, Revert, TrunkCommitFacts
from hud.triage.analysis.facts import JobFacts


class TrunkResult(NamedTuple):
    """One trunk job's result. Results sort in commit order, whenever they finished."""

    position: int
    at: datetime
    job_id: int
    digest: str
    """Empty for a pass."""
    job: JobFacts

    @property
    def sort_key(self) -> tuple[int, datetime, int]:
        """The commit's position, then the job's time and id."""
        return self.position, self.at, self.job_id


def trunk_result(job: JobFacts, line: BranchHistory, digest: str = "") -> TrunkResult:
    """Return a job's result at its commit's position: a failure with the error `digest`, or a pass without one."""
    return TrunkResult(line.positions[job.sha], job.at, job.id, digest, job)


def passing_trunk_results(jobs: Iterable[JobFacts], line: BranchHistory) -> list[TrunkResult]:
    """Return a pass for each trunk job whose commit is on the branch.

    This makes thousands for each history, so it skips the named tuple's slower constructor.
    """
    positions = line.positions
    new = tuple.__new__
    return [
        new(TrunkResult, (positions[job.sha], job.at, job.id, "", job))
        for job in jobs
        if job.on_trunk and job.sha in positions
    ]


@dataclass
class Streak:
    """Failures of one track with no pass between them, the pass before them (`good`) and after (`fixed`)."""

    good: TrunkResult | None
    failing: list[TrunkResult] = field(default_factory=list)
    fixed: TrunkResult | None = None
    interruptions: int = 0
    """The number of commits, between its first failure and its last, that failed only with other errors."""
    tests: int = 1
    """The number of tests that it stands for."""

    @property
    def commits(self) -> int:
        """The number of commits that failed."""
        return len({result.position for result in self.failing})


def find_streaks(points: Iterable[TrunkResult], digest: str) -> list[Streak]:
    """Return the streaks of the error `digest` in one track's sorted results.

    Another error may hide this one, so it neither ends a streak nor bounds it.
    """
    streaks: list[Streak] = []
    good: TrunkResult | None = None
    current: Streak | None = None
    other_errors = set[int]()
    for result in points:
        if not result.digest:
            if current:
                current.fixed = result
                current = None
            good = result
        elif result.digest == digest:
            if not current:
                current = Streak(good)
                streaks.append(current)
            else:
                current.interruptions += len(other_errors - {current.failing[-1].position, result.position})
            other_errors.clear()
            current.failing.append(result)
        else:
            other_errors.add(result.position)
    return streaks


class Breakage:
    """Streaks whose ranges of suspects overlap. The culprit is after `good`, and no later than `first`."""

    def __init__(self, streaks: Sequence[Streak]) -> None:
        self.streaks: list[Streak] = []
        self.good: TrunkResult | None = None
        self.first = self.last = streaks[0].failing[0]
        self.ended = True
        self.first_end: TrunkResult | None = None
        self.fixed: TrunkResult | None = None
        """The first pass after the last failure. Other lanes may not have run since."""
        self.bounds: set[tuple[object, ...]] = set()
        """For each streak, its track and its end, once with its first failure and once with its last pass."""
        self._ends: set[TrunkResult] = set()
        self.extend(streaks)

    def extend(self, streaks: Iterable[Streak]) -> None:
        """Add streaks, in time that does not grow with those that it has: one commit can break thousands of tests."""
        for streak in streaks:
            self.streaks.append(streak)
            first = streak.failing[0]
            self.first = min(self.first, first)
            self.last = max(self.last, streak.failing[-1])
            end = streak.fixed and streak.fixed.position
            self.bounds.add((first.job.track, end, "at", first.position))
            if streak.good:
                self.good = max(self.good or streak.good, streak.good)
                self.bounds.add((first.job.track, end, "after", streak.good.position))
            if streak.fixed:
                self._ends.add(streak.fixed)
            else:
                self.ended = False
        self.first_end = min(self._ends, default=None)
        self.fixed = min((end for end in self._ends if end.position >= self.last.position), default=None)

    @property
    def size(self) -> int:
        """The number of independent failures: one for each track and commit."""
        return sum(streak.commits for streak in self.streaks)

    def suspects(self, line: BranchHistory) -> list[TrunkCommitFacts]:
        """Return the commits after the last pass, up to the first failure. Without such a pass, there are none."""
        return line.between(self.good.position, self.first.position) if self.good else []

    def has_gap(self, line: BranchHistory) -> bool:
        """Return whether the culprit may be a commit that is not stored, and so is not among the suspects."""
        return any(commit.follows_gap for commit in self.suspects(line))

    def revert(self, line: BranchHistory, up_to: int = 0) -> Revert | None:
        """Return a suspect's revert between the last failure and the next pass or, without one, position `up_to`."""
        return line.revert_of(self.suspects(line), self.last.position, self.fixed.position if self.fixed else up_to)

    def fix(self, line: BranchHistory) -> TrunkCommitFacts | None:
        """Return the commit that ended the breakage: a suspect's revert, or the only commit that can have."""
        if not self.fixed:
            return None
        candidates = line.between(self.last.position, self.fixed.position)
        revert = self.revert(line)
        if revert:
            return revert.by
        return candidates[0] if len(candidates) == 1 and not candidates[0].follows_gap else None

    def may_include(self, position: int, line: BranchHistory) -> bool:
        """Return whether the commit at a position may have had this failure."""
        start = self.good.position + 1 if self.good else self.first.position
        revert = self.revert(line)
        if revert:
            return revert.culprit.position <= position < revert.by.position
        return start <= position and (not self.fixed or position < self.fixed.position)

    def may_explain(self, later: "Breakage") -> bool:
        """Return whether this breakage's culprit could also have caused one that began no earlier."""
        began_later = later.first.position > self.first.position
        if began_later and self.first_end and self.first_end.position <= later.first.position:
            return False
        if later.good is None or later.good.position < self.first.position:
            return True
        # Both passed and then failed on one commit, so the environment changed under them.
        return later.first.position == self.first.position and bool(
            self.good and self.good.position >= self.first.position
        )


def merge_breakages(
    parts: Iterable[Breakage], related: Callable[[Breakage, Breakage], bool] = Breakage.may_explain
) -> list[Breakage]:
    """Merge each breakage into the earliest one that it is `related` to."""
    breakages: list[Breakage] = []
    for part in sorted(parts, key=lambda part: part.first.sort_key):
        earlier = next((earlier for earlier in breakages if related(earlier, part)), None)
        if earlier:
            earlier.extend(part.streaks)
        else:
            breakages.append(Breakage(part.streaks))
    return breakages
