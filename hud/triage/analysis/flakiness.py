"""Whether a failure comes and goes without the change that is being judged."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from hud.core.analysis.formatting import count_text, on_gpu_text
from hud.core.analysis.verdicts import Verdict
from hud.triage.analysis.cases import TriageCase
from hud.triage.analysis.facts import JobFacts
from hud.triage.analysis.stats import clean_runs_needed, wilson_interval
from hud.triage.analysis.thresholds import THRESHOLDS
from hud.triage.analysis.verdict_types import Cause, ExplainedVerdict, nearest_first
from ingest.records.failures import FailureKind

DETERMINISTIC_KINDS = (FailureKind.BUILD, FailureKind.LINT, FailureKind.IMPORT)
"""Two people can make the same such mistake, so only a pass on the same code shows that one is a flake."""


@dataclass(frozen=True)
class FlakeHistory:
    """How often the failure came and went elsewhere."""

    flakes: Sequence[JobFacts]
    trunk_runs: Sequence[JobFacts]
    gpu: str | None
    """The family that it is limited to."""

    @property
    def on_trunk(self) -> int:
        """The number of flakes in trunk jobs."""
        return sum(job.on_trunk for job in self.flakes)

    @property
    def pulls(self) -> int:
        """The number of pull requests that had the flake."""
        return len({job.change for job in self.flakes if not job.on_trunk})

    def highest_rate(self, retried: Collection[JobFacts]) -> float:
        """Return an upper bound on how often the flake fails a job. Jobs that a retry saved do not count."""
        if not self.trunk_runs:
            return THRESHOLDS.assumed_flake_rate
        failed = [job for job in self.flakes if job not in retried]
        hits = sum(job.on_trunk for job in failed) or len({job.change for job in failed})
        _, highest = wilson_interval(hits, max(hits, len(self.trunk_runs)))
        return highest

    @property
    def text(self) -> str:
        """The counts as a phrase, such as "in 3 of 40 trunk runs on MI300"."""
        runs = max(self.on_trunk, len(self.trunk_runs))
        parts = []
        if self.on_trunk:
            parts.append(f"in {self.on_trunk} of {count_text(runs, 'trunk run')}")
        if self.pulls:
            parts.append(f"in {count_text(self.pulls, 'other pull request')}")
        return " and ".join(parts) + on_gpu_text(self.gpu)

    def stopped_before(self, job: JobFacts, case: TriageCase) -> bool:
        """Return whether trunk had enough clean runs after the last flake to show that it stopped before `job`.

        Only runs up to the merge base count: a branch from before the fix still has the flake.
        """
        last = max(flake.at for flake in self.flakes)
        if not self.on_trunk or last > job.at or case.position is None:
            return False
        earlier = sum(run.at <= last for run in self.trunk_runs)
        positions = case.line.positions
        clean = sum(
            run.at > last and positions.get(run.sha, case.position + 1) <= case.position for run in self.trunk_runs
        )
        return clean >= clean_runs_needed(self.on_trunk, earlier)


def flakes_elsewhere(case: TriageCase) -> list[JobFacts]:
    """Return the jobs of other changes in which this failure is known to have come and gone, nearest first."""
    history = case.history
    digest = case.sighting.digest
    jobs = [other.job for other in history.proven_flakes(digest)]
    for branch in sorted({other.job.branch for other in history.sightings if other.job.on_trunk}):
        for breakage, cause in history.breakages(branch, digest):
            proven = breakage.fixed and breakage.fixed.position == breakage.first.position
            passes_around = breakage.good and breakage.ended and case.sighting.kind not in DETERMINISTIC_KINDS
            if cause != Cause.REGRESSION and (proven or passes_around):
                jobs += [result.job for streak in breakage.streaks for result in streak.failing]
    distinct = {job.id: job for job in jobs if not case.may_contain_change(job)}
    return nearest_first(distinct.values(), case.job)


def flake_history(case: TriageCase, flakes: Sequence[JobFacts]) -> FlakeHistory | None:
    """Return the record of `flakes`, or None if they do not show that the failure is flaky on this GPU family.

    Flakes on the job's family are used if there are enough. Other families count unless the job's has a long clean
    record.
    """
    if len({job.change for job in flakes}) < THRESHOLDS.flakes:
        return None
    gpu = case.job.gpu
    trunk = case.history.trunk_runs
    if case.proposal.landings:
        trunk = [job for job in trunk if not case.may_contain_change(job)]
    family_flakes = [job for job in flakes if job.gpu == gpu]
    family_runs = [job for job in trunk if job.gpu == gpu]
    if len({job.change for job in family_flakes}) >= THRESHOLDS.flakes:
        return FlakeHistory(family_flakes, family_runs, gpu)
    families = {job.gpu for job in flakes}
    only_family = flakes[0].gpu if len(families) == 1 else None
    record = FlakeHistory(flakes, [job for job in trunk if job.gpu in families], only_family)
    family_is_clean = not family_flakes and len(family_runs) >= clean_runs_needed(
        max(1, record.on_trunk), len(record.trunk_runs)
    )
    return None if family_is_clean else record


def flaky_verdict(case: TriageCase) -> ExplainedVerdict | None:
    """Return `flaky` for a pull request's known flake, or `new` if it fails too often here for a flake."""
    job = case.job
    record = flake_history(case, flakes_elsewhere(case)) or _flake_history_from_pulls(case)
    if not record or record.stopped_before(job, case):
        return None
    retried = {
        other.job for other in case.history.sightings if other.recovered and other.digest == case.sighting.digest
    }
    repeats = case.repeats
    rate = record.highest_rate(retried)
    if len(repeats) > 1 and rate ** len(repeats) < THRESHOLDS.repeat_chance:
        reason = (
            f"It failed this way in {len(repeats)} jobs of this pull request in a row, "
            f"too often for a flake that fails at most {rate:.0%} of jobs."
        )
        return ExplainedVerdict(Verdict.NEW, reason, Cause.CHANGE, nearest_first(repeats, job))
    if len(record.flakes) >= THRESHOLDS.clean_runs and retried.issuperset(record.flakes):
        reason = f"It is flaky, but a retry saved all {len(record.flakes)} other jobs, and here every try failed."
        return ExplainedVerdict(Verdict.UNKNOWN, reason, jobs=record.flakes)
    reason = f"It fails this way on and off without this change: {record.text}."
    return ExplainedVerdict(Verdict.FLAKY, reason, Cause.FLAKE, record.flakes)


def roaming_verdict(case: TriageCase) -> ExplainedVerdict | None:
    """Return `unknown` for an error that hits a different trunk test each time.

    That is too little to excuse it, since a real hang looks the same.
    """
    if case.sighting.generic or not case.roaming:
        return None
    jobs = case.roaming
    reason = f"The same error struck other tests in {len(jobs)} trunk jobs{on_gpu_text(case.job.gpu)}, each about once."
    return ExplainedVerdict(Verdict.UNKNOWN, reason, Cause.ROAMING, jobs)


def _flake_history_from_pulls(case: TriageCase) -> FlakeHistory | None:
    """Build a flake record from other authors' pull requests, unless they inherited the failure or keep failing."""
    history = case.history
    failure = case.sighting
    if failure.kind in DETERMINISTIC_KINDS or len(case.other_pulls) < THRESHOLDS.other_authors:
        return None
    branches = {case.branch, *(job.target for job in case.other_pulls)}
    if any(cause == Cause.REGRESSION for name in branches for _, cause in history.breakages(name, failure.digest)):
        return None
    failing = [
        other.job.change for other in history.sightings if other.digest == failure.digest and not other.recovered
    ]
    once = [job for job in case.other_pulls if failing.count(job.change) == 1]
    if len(once) < THRESHOLDS.other_authors or all(job.from_fork for job in once):
        return None
    return flake_history(case, nearest_first(once, case.job))
