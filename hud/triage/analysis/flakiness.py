"""Whether a failure comes and goes without the change that is being judged."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby

from hud.core.analysis.formatting import count_text, on_gpu_text
from hud.core.analysis.grouping import group_by
from hud.core.analysis.verdicts import Verdict
from hud.triage.analysis.cases import TriageCase
from hud.triage.analysis.facts import FailureFacts, JobFacts
from hud.triage.analysis.infrastructure import DETERMINISTIC_KINDS
from hud.triage.analysis.similar_errors import MOVING_KINDS, can_move
from hud.triage.analysis.stats import clean_runs_needed, wilson_interval
from hud.triage.analysis.thresholds import THRESHOLDS
from hud.triage.analysis.verdict_types import Cause, ExplainedVerdict, nearest_first
from ingest.records.ci import Origin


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
            parts.append(f"in {count_text(self.pulls, 'other PR')}")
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
    return case.unrelated(_known_flakes(case))


def _known_flakes(case: TriageCase) -> list[JobFacts]:
    """Return the jobs whose failure passed on the same code or once that landed, or came and went on trunk.

    A pull request is judged before trunk's next run, so for it a test's flake counts before trunk has passed again.
    """
    history = case.history
    digest = case.sighting.digest
    jobs = [other.job for other in history.proven_flakes(digest)]
    jobs += [other.job for other in history.failures_with(digest) if pass_after_landing(case, other)]
    can_flake = case.sighting.kind not in DETERMINISTIC_KINDS
    counts_open_flakes = not case.job.on_trunk and case.sighting.kind in MOVING_KINDS
    for branch in history.branches:
        for breakage, cause in history.breakages(branch, digest):
            proven = breakage.fixed and breakage.fixed.position == breakage.first.position
            is_settled = breakage.ended or (cause == Cause.FLAKE and counts_open_flakes)
            came_and_went = can_flake and is_settled and (breakage.good or cause == Cause.FLAKE)
            if cause != Cause.REGRESSION and (proven or came_and_went):
                jobs += [result.job for streak in breakage.streaks for result in streak.failing]
    return jobs


def pass_after_landing(case: TriageCase, failure: FailureFacts) -> JobFacts | None:
    """Return trunk's next run if it passed after a pull request landed with a failure that it did not inherit."""
    job = failure.job
    if failure.merged_at is None or failure.edited or failure.kind in DETERMINISTIC_KINDS:
        return None
    results = case.history.tracks(job.target).get(job.track, ())
    after = next((result for result in results if result.position >= failure.merged_at), None)
    if not after or after.digest or _may_be_regression(case, job, case.error):
        return None
    branch_history = case.history.line(job.target)
    landed = branch_history.between(failure.merged_at - 1, failure.merged_at)
    return None if branch_history.revert_of(landed, failure.merged_at, after.position) else after.job


def flake_history(case: TriageCase, flakes: Sequence[JobFacts]) -> FlakeHistory | None:
    """Return the record of `flakes`, or None if they do not show that the failure is flaky on this GPU family.

    Flakes on the job's family are used if there are enough. Other families count unless the job's has a long clean
    record.
    """
    if _count_sources(flakes) < THRESHOLDS.flakes:
        return None
    gpu = case.job.gpu
    trunk = case.history.trunk_runs
    if case.proposal.landings:
        trunk = [job for job in trunk if not case.may_contain_change(job)]
    family_flakes = [job for job in flakes if job.gpu == gpu]
    family_runs = [job for job in trunk if job.gpu == gpu]
    if _count_sources(family_flakes) >= THRESHOLDS.flakes:
        return FlakeHistory(family_flakes, family_runs, gpu)
    families = {job.gpu for job in flakes}
    only_family = flakes[0].gpu if len(families) == 1 else None
    record = FlakeHistory(flakes, [job for job in trunk if job.gpu in families], only_family)
    family_is_clean = not family_flakes and len(family_runs) >= clean_runs_needed(
        max(1, record.on_trunk), len(record.trunk_runs)
    )
    return None if family_is_clean else record


def failures_elsewhere(case: TriageCase) -> list[JobFacts]:
    """Return the jobs that had this failure without this change and without a regression, nearest first.

    They are its known flakes, and the jobs of other authors' pull requests that did not inherit it from trunk.
    """
    jobs = _known_flakes(case)
    if case.sighting.kind not in DETERMINISTIC_KINDS:
        on_pulls = (
            other.job for other in case.history.failures_with(case.error) if other.job.author and not other.edited
        )
        jobs += [job for job in on_pulls if not _may_be_regression(case, job, case.error)]
    return case.unrelated(jobs)


def _may_be_regression(case: TriageCase, job: JobFacts, digest: str) -> bool:
    """Return whether another job's commit, or its merge base, may lie in a regression with the error `digest`."""
    branch = job.branch if job.on_trunk else job.target
    branch_history = case.history.line(branch)
    position = branch_history.positions.get(job.sha if job.on_trunk else job.base or "")
    return any(
        cause == Cause.REGRESSION and (position is None or breakage.may_include(position, branch_history))
        for breakage, cause in case.history.breakages(branch, digest)
    )


def failures_in_class(case: TriageCase) -> dict[JobFacts, frozenset[str | None]]:
    """Return the unrelated jobs in which this error hit the test's class, with the tests that it hit."""
    failure = case.sighting
    if not can_move(failure):
        return {}
    tests = case.class_failures.tests_by_job(failure.digest)
    jobs = (job for job in tests if job.gpu == case.job.gpu and case.history.span.contains(job.at))
    # A regression on another branch fails the same tests, and is no sign of a flake.
    jobs = (job for job in jobs if job.origin == Origin.PULL or (job.on_trunk and job.branch == case.branch))
    if _had_regression_elsewhere(case):
        jobs = (job for job in jobs if failure.test not in tests[job])
    return {job: tests[job] for job in case.unrelated(jobs)}


def other_errors(case: TriageCase) -> list[FailureFacts]:
    """Return the test's failures in unrelated jobs that have another error than this one."""
    others = [other for other in case.history.typical_failures if other.digest != case.sighting.digest]
    jobs = set(case.unrelated(other.job for other in others))
    return [other for other in others if other.job in jobs]


def flaky_verdict(case: TriageCase) -> ExplainedVerdict | None:
    """Judge a pull request's failure by how often it happens without the change. Return None if it is too rare.

    The verdict is `flaky`, unless something sets this failure apart from the others.
    """
    subject = "This test also flakes with no error message" if case.sighting.generic else "Known flake, seen"
    record = _record_of_error(case)
    if not record and not case.sighting.generic:
        subject = "This error is not new, and this test or its class flakes"
        record = _record_of_test(case)
    if not record or record.stopped_before(case.job, case):
        return None
    reason = f"{subject} {record.text}."
    return _set_apart(case, record) or ExplainedVerdict(Verdict.FLAKY, reason, Cause.FLAKE, record.flakes)


def _record_of_error(case: TriageCase) -> FlakeHistory | None:
    """Return the record of this error in this test, if it shows a flake.

    A failure that is known to have come and gone says more than another pull request's, which may be its own fault.
    One with no message, such as a crash, may have many causes, and so needs the most authors.
    """
    failure = case.sighting
    jobs = failures_elsewhere(case)
    if failure.generic and (not failure.test or _count_sources(jobs) < THRESHOLDS.changing_messages):
        return None
    if flakes_elsewhere(case):
        return flake_history(case, jobs)
    return _record_of_unproven(case, _failed_once(jobs))


def _record_of_test(case: TriageCase) -> FlakeHistory | None:
    """Return the record of an unsteady test or class, if this error has occurred in it without the change.

    That adds to the error's own record its hits in the other tests of the class, and the test's other flakes.
    """
    same_error = {*_failed_once(failures_elsewhere(case)), *_flakes_in_class(case)}
    if not same_error:
        return None
    other_flakes = (other.job for other in other_errors(case) if not _may_be_regression(case, other.job, other.digest))
    return _record_of_unproven(case, same_error, other_flakes)


def _record_of_unproven(
    case: TriageCase, same_error: Collection[JobFacts], other_flakes: Iterable[JobFacts] = ()
) -> FlakeHistory | None:
    """Return the record of failures that are not known to have come and gone, if enough authors had them.

    Those who fail a test with an error that trunk never has, in many runs, have broken it.
    """
    trunk_runs = sum(run.gpu == case.job.gpu for run in case.history.trunk_runs)
    if trunk_runs >= THRESHOLDS.clean_trunk_runs and not any(job.on_trunk for job in same_error):
        return None
    jobs = nearest_first({*same_error, *other_flakes}, case.job)
    return flake_history(case, jobs) if _count_sources(jobs) >= THRESHOLDS.other_authors else None


def _count_sources(jobs: Iterable[JobFacts]) -> int:
    """Return the number of authors and trunk commits that the jobs are of."""
    return len({job.source for job in jobs})


def _failed_once(jobs: Sequence[JobFacts]) -> list[JobFacts]:
    """Leave out the jobs of a change that is among them twice. Those who keep failing a test have broken it."""
    failures = Counter(job.change for job in jobs)
    return [job for job in jobs if failures[job.change] == 1]


def _flakes_in_class(case: TriageCase) -> list[JobFacts]:
    """Return the unrelated jobs in which this error hit other tests of the class, if it comes and goes there."""
    failure = case.sighting
    hits = failures_in_class(case)
    hit_here = case.class_failures.tests_by_job(failure.digest).get(case.job, ())
    if not hits or len(hit_here) > THRESHOLDS.class_excess * max(map(len, hits.values())):
        return []
    # A regression fails the same tests in one run after another.
    trunk_runs = [run for run in case.history.trunk_runs if run.gpu == case.job.gpu]
    for runs in group_by(sorted(trunk_runs, key=lambda run: (run.at, run.id)), lambda run: run.track).values():
        for tests, streak in groupby(runs, hits.get):
            if tests and len(list(streak)) >= THRESHOLDS.broken_commits:
                return []
    return [job for job, tests in hits.items() if tests != {failure.test}]


def _had_regression_elsewhere(case: TriageCase) -> bool:
    """Return whether trunk had this failure as a regression, on commits that the merge base is not among."""
    base = case.position
    return any(
        cause == Cause.REGRESSION and (base is None or not breakage.may_include(base, case.line))
        for breakage, cause in case.history.breakages(case.branch, case.error)
    )


def _set_apart(case: TriageCase, record: FlakeHistory) -> ExplainedVerdict | None:
    """Return `new` or `unknown` if this failure differs from the flake: by its repeats, its retries or an edit."""
    retried = {other.job for other in case.history.failures_with(case.error) if other.recovered}
    repeats = case.repeats
    rate = record.highest_rate(retried)
    if len(repeats) > 1 and rate ** len(repeats) < THRESHOLDS.repeat_chance:
        reason = (
            f"Failed {len(repeats)} jobs in a row on this PR, "
            f"too often for a flake that fails at most {rate:.0%} of jobs."
        )
        return ExplainedVerdict(Verdict.NEW, reason, Cause.CHANGE, nearest_first(repeats, case.job))
    always_saved = len(record.flakes) >= THRESHOLDS.clean_runs and retried.issuperset(record.flakes)
    if case.edited_file or always_saved:
        difference = (
            f"this change edits {case.edited_file}" if case.edited_file else "every retry failed only on this PR"
        )
        reason = f"Also fails without this change ({record.text}), but {difference}."
        return ExplainedVerdict(Verdict.UNKNOWN, reason, jobs=record.flakes)
    return None


def out_of_reach_verdict(case: TriageCase) -> ExplainedVerdict | None:
    """Judge a test's failure on a pull request that edits only documentation. One failure elsewhere excuses it."""
    if not case.is_out_of_reach:
        return None
    others = {
        other.job for other in case.history.sightings if not (other.generic or case.may_contain_change(other.job))
    }
    if case.sighting.generic or not others:
        return ExplainedVerdict(Verdict.UNKNOWN, "This change edits only documentation, but no other cause was found.")
    reason = (
        f"This change edits only documentation, and the test also failed in {count_text(len(others), 'other job')}."
    )
    return ExplainedVerdict(Verdict.FLAKY, reason, jobs=nearest_first(others, case.job))


def roaming_verdict(case: TriageCase) -> ExplainedVerdict | None:
    """Return `unknown` for an error that hits a different trunk test each time.

    That is too little to excuse it, since a real hang looks the same.
    """
    if case.sighting.generic or not case.roaming:
        return None
    jobs = case.roaming
    reason = f"The same error hit other tests in {len(jobs)} trunk jobs{on_gpu_text(case.job.gpu)}, each about once."
    return ExplainedVerdict(Verdict.UNKNOWN, reason, Cause.ROAMING, jobs)
