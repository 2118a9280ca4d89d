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
        return sum(job.on_trunk for job in self.flakes)

    @property
    def pulls(self) -> int:
        return len({job.change for job in self.flakes if not job.on_trunk})

    def highest_rate(self, retried: Collection[JobFacts]) -> float:
        """Of failing a job, which the flakes that a retry saved did not."""
        if not self.trunk_runs:
            return THRESHOLDS.assumed_flake_rate
        failed = [job for job in self.flakes if job not in retried]
        hits = sum(job.on_trunk for job in failed) or len({job.change for job in failed})
        return wilson_interval(hits, max(hits, len(self.trunk_runs)))[1]

    @property
    def text(self) -> str:
        runs = max(self.on_trunk, len(self.trunk_runs))
        parts = [f"in {self.on_trunk} of {count_text(runs, 'trunk run')}"] if self.on_trunk else []
        parts += [f"in {count_text(self.pulls, 'other pull request')}"] if self.pulls else []
        return " and ".join(parts) + on_gpu_text(self.gpu)

    def stopped_before(self, job: JobFacts, case: TriageCase) -> bool:
        """Only runs up to the merge base count: a branch from before the fix still has the flake."""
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
    """The jobs, other than the change's own, in which this failure is known to have come and gone."""
    history = case.history
    digest = case.sighting.digest
    jobs = [item.job for item in history.proven_flakes(digest)]
    for branch in sorted({item.job.branch for item in history.sightings if item.job.on_trunk}):
        for breakage, cause in history.breakages(branch, digest):
            proven = breakage.fixed and breakage.fixed.position == breakage.first.position
            passes_around = breakage.good and breakage.ended and case.sighting.kind not in DETERMINISTIC_KINDS
            if cause != Cause.REGRESSION and (proven or passes_around):
                jobs += [point.job for streak in breakage.streaks for point in streak.failing]
    distinct = {job.id: job for job in jobs if not case.may_contain_change(job)}
    return nearest_first(distinct.values(), case.job)


def flake_history(case: TriageCase, flakes: Sequence[JobFacts]) -> FlakeHistory | None:
    """From the job's own GPU family first. Other families count unless its own has a long clean record."""
    if len({job.change for job in flakes}) < THRESHOLDS.flakes:
        return None
    gpu = case.job.gpu
    trunk = case.history.trunk_runs
    if case.proposal.landings:
        trunk = [job for job in trunk if not case.may_contain_change(job)]
    own = [job for job in flakes if job.gpu == gpu]
    own_runs = [job for job in trunk if job.gpu == gpu]
    if len({job.change for job in own}) >= THRESHOLDS.flakes:
        return FlakeHistory(own, own_runs, gpu)
    families = {job.gpu for job in flakes}
    record = FlakeHistory(
        flakes, [job for job in trunk if job.gpu in families], flakes[0].gpu if len(families) == 1 else None
    )
    spared = not own and len(own_runs) >= clean_runs_needed(max(1, record.on_trunk), len(record.trunk_runs))
    return None if spared else record


def flaky_verdict(case: TriageCase) -> ExplainedVerdict | None:
    """For a pull request. `new` when it fails too often here for the flake to explain."""
    job = case.job
    record = flake_history(case, flakes_elsewhere(case)) or _flake_history_from_pulls(case)
    if not record or record.stopped_before(job, case):
        return None
    retried = {item.job for item in case.history.sightings if item.recovered and item.digest == case.sighting.digest}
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
    """Too little to excuse, since a real hang looks the same."""
    if case.sighting.generic or not (jobs := case.roaming):
        return None
    reason = f"The same error struck other tests in {len(jobs)} trunk jobs{on_gpu_text(case.job.gpu)}, each about once."
    return ExplainedVerdict(Verdict.UNKNOWN, reason, Cause.ROAMING, jobs)


def _flake_history_from_pulls(case: TriageCase) -> FlakeHistory | None:
    """Failures on other authors' pull requests, unless they inherited them or keep failing."""
    history = case.history
    sighting = case.sighting
    if sighting.kind in DETERMINISTIC_KINDS or len(case.other_pulls) < THRESHOLDS.other_authors:
        return None
    branches = {case.branch, *(job.target for job in case.other_pulls)}
    if any(cause == Cause.REGRESSION for name in branches for _, cause in history.breakages(name, sighting.digest)):
        return None
    failing = [item.job.change for item in history.sightings if item.digest == sighting.digest and not item.recovered]
    once = [job for job in case.other_pulls if failing.count(job.change) == 1]
    if len(once) < THRESHOLDS.other_authors or all(job.from_fork for job in once):
        return None
    return flake_history(case, nearest_first(once, case.job))
