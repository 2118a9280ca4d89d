"""Scores the verdicts given at the time by what happened later."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum

from hud.core.analysis.formatting import count_text
from hud.core.analysis.verdicts import Verdict
from hud.triage.analysis.outcomes import LaterOutcome

MIN_CASES = 30
MIN_PULLS = 10
"""One pull request's cases tend to go the same way, so a percentage also needs this many pull requests."""
MIN_BREAKS = 10


class Judge(StrEnum):
    """Who gave a verdict."""

    RULES = "gpu_hud"
    BASELINE = "baseline"
    DR_CI = "dr_ci"

    @property
    def label(self) -> str:
        """Its name on a page."""
        return {"gpu_hud": "GPU HUD", "baseline": "Naive baseline", "dr_ci": "Dr. CI"}[self]


class Grade(StrEnum):
    """How a verdict compares with what happened later."""

    RIGHT = "right"
    UNKNOWN = "unknown"
    BREAK_EXCUSED = "break_excused"
    INNOCENT_BLAMED = "innocent_blamed"


@dataclass(frozen=True)
class BacktestCase:
    """A failed job of a pull request, or its failures in one test file or class, with each judge's verdict."""

    job: int
    pull: int
    subject: str
    """The test file or class; empty for the failures outside any test, and for a whole job."""
    outcome: LaterOutcome
    verdicts: dict[Judge, Verdict]
    reason: str
    """For the verdict of the rules."""

    @property
    def verdict(self) -> Verdict:
        """The verdict of the rules."""
        return self.verdicts[Judge.RULES]

    def grade(self, judge: Judge = Judge.RULES) -> Grade:
        """Return how a judge did. `unknown` is never right."""
        verdict = self.verdicts[judge]
        if verdict == Verdict.UNKNOWN:
            return Grade.UNKNOWN
        if verdict.blocks == self.outcome.is_break:
            return Grade.RIGHT
        return Grade.INNOCENT_BLAMED if verdict.blocks else Grade.BREAK_EXCUSED


@dataclass(frozen=True)
class Score:
    """One judge's counts over some cases."""

    judge: Judge
    cases: int
    pulls: int
    right: int
    unknown: int
    breaks: int
    breaks_excused: int
    innocent: int
    innocent_blamed: int

    @property
    def right_percent(self) -> int | None:
        """The percentage that is right, rounded down, or None with too few cases."""
        return 100 * self.right // self.cases if self.cases >= MIN_CASES and self.pulls >= MIN_PULLS else None


def score_cases(cases: Sequence[BacktestCase], judge: Judge) -> Score:
    """Count a judge's grades."""
    grades = Counter(case.grade(judge) for case in cases)
    breaks = sum(case.outcome.is_break for case in cases)
    return Score(
        judge=judge,
        cases=len(cases),
        pulls=len({case.pull for case in cases}),
        right=grades[Grade.RIGHT],
        unknown=grades[Grade.UNKNOWN],
        breaks=breaks,
        breaks_excused=grades[Grade.BREAK_EXCUSED],
        innocent=len(cases) - breaks,
        innocent_blamed=grades[Grade.INNOCENT_BLAMED],
    )


@dataclass(frozen=True)
class Comparison:
    """The scores of several judges on the same cases."""

    name: str
    title: str
    cases: Sequence[BacktestCase]
    scores: Sequence[Score]


@dataclass(frozen=True)
class Backtest:
    """The cases among some failed jobs of pull requests. A job that nothing later explains has none."""

    failed_jobs: int = 0
    failures: Sequence[BacktestCase] = field(default_factory=list)
    jobs: Sequence[BacktestCase] = field(default_factory=list)

    @property
    def explained_jobs(self) -> int:
        """The number of jobs with at least one case."""
        return len({case.job for case in self.failures})

    def graded(self, grade: Grade) -> list[BacktestCase]:
        """Return the failures on which the rules got a grade."""
        return [case for case in self.failures if case.grade() == grade]

    @property
    def comparisons(self) -> list[Comparison]:
        """The scores by test file and by job, and on the jobs that Dr. CI classified, if there are any."""
        both = (Judge.RULES, Judge.BASELINE)
        classified = [case for case in self.jobs if Judge.DR_CI in case.verdicts]
        groups = [("failures", "By test file or class", self.failures, both), ("jobs", "By whole job", self.jobs, both)]
        extra = [("dr_ci_jobs", "By job that Dr. CI classified", classified, tuple(Judge))] if classified else []
        return [
            Comparison(name, title, cases, [score_cases(cases, judge) for judge in judges])
            for name, title, cases, judges in (*groups, *extra)
        ]

    @property
    def outcomes(self) -> list[tuple[LaterOutcome, Score]]:
        """The score of the rules on the failures with each outcome."""
        groups = {outcome: [case for case in self.failures if case.outcome == outcome] for outcome in LaterOutcome}
        return [(outcome, score_cases(cases, Judge.RULES)) for outcome, cases in groups.items() if cases]

    @property
    def headline(self) -> str:
        """The result in a few sentences, without a percentage if the cases are too few."""
        ours = score_cases(self.failures, Judge.RULES)
        if not ours.cases:
            return "Too few cases to say: no re-run, landing, revert or overrule explains a pull request's failure."
        if ours.right_percent is None:
            first = (
                f"Too few cases to say: {ours.cases:,} in {count_text(ours.pulls, 'pull request')} "
                f"(a score needs {MIN_CASES} cases in {MIN_PULLS} pull requests)."
            )
        else:
            baseline = score_cases(self.failures, Judge.BASELINE).right_percent
            jobs = score_cases(self.jobs, Judge.RULES)
            first = (
                f"With no hindsight, the verdicts were right in {ours.right_percent}% of {ours.cases:,} cases "
                f"(naive baseline: {baseline}%), and on {jobs.right:,} of {count_text(jobs.cases, 'whole job')}."
            )
        return (
            f"{first} The rules missed {ours.breaks_excused:,} of {count_text(ours.breaks, 'real break')}, "
            f"and blamed the change for {ours.innocent_blamed:,} of {count_text(ours.innocent, 'innocent failure')}."
        )

    @property
    def caution(self) -> str:
        """A warning if the cases show too little about real breaks, or an empty string."""
        broken = {case.pull for case in self.failures if case.outcome.is_break}
        if not self.failures or len(broken) >= MIN_BREAKS:
            return ""
        return (
            f"Real breaks were found in {count_text(len(broken), 'pull request')}, "
            "which is too few to show how reliably the gate stops them."
        )
