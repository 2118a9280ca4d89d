"""Reads what happened after pull requests' jobs failed: overrules, re-runs, landings, reverts and later pushes."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from functools import cache

from django.db.models import Min, Q

from hud.ci.analysis.branch_history import BranchHistory, TrunkCommitFacts
from hud.ci.models import Failure, Job, PullRequest, conditions
from hud.core.analysis.grouping import group_by
from hud.core.analysis.verdicts import Verdict
from hud.core.queries.batching import batches
from hud.triage.analysis.facts import FailureFacts, JobFacts, TimeSpan
from hud.triage.analysis.outcomes import LaterOutcome, is_only_this_change, landing_outcome
from hud.triage.analysis.streaks import trunk_result
from hud.triage.analysis.thresholds import THRESHOLDS
from hud.triage.models import Overrule
from hud.triage.services.backtest.past import FinishedJobs, read_plain_failures
from hud.triage.services.branch_history import merge_positions, read_branch_history
from hud.triage.services.passing_runs import reported_passes

REACH = timedelta(days=14)
"""Runs this long before and after a job can explain it."""
ANOTHER_ERROR = "another"
OUTCOME_OF_OVERRULE: dict[str, LaterOutcome] = {
    Verdict.NEW: LaterOutcome.OVERRULED_AS_NEW,
    Verdict.BROKEN_TRUNK: LaterOutcome.OVERRULED_AS_UNRELATED,
    Verdict.FLAKY: LaterOutcome.OVERRULED_AS_UNRELATED,
    Verdict.INFRA: LaterOutcome.OVERRULED_AS_UNRELATED,
}


class LaterEvents:
    """The events around a batch of pull requests' failed jobs. `outcome_of` reads one failure's part of them."""

    def __init__(self, jobs: FinishedJobs, failed: Sequence[JobFacts]) -> None:
        self.jobs = jobs
        repository = jobs.repository
        ids = [job.id for job in failed]
        pulls = {job.pull or 0 for job in failed}
        span = TimeSpan(min(job.at for job in failed) - REACH, max(job.at for job in failed) + REACH)
        judged = read_plain_failures(jobs, Failure.objects.filter(job_id__in=ids, recovered=False))
        self._judged = group_by(sorted(judged, key=lambda failure: failure.id), lambda failure: failure.job.id)
        overrules = Overrule.objects.filter(job_id__in=ids)
        self._overrules = {(item.job_id, item.test or item.digest): item.verdict for item in overrules}

        # Every failure of these tests and errors, and the passes on trunk and on these pull requests.
        in_span = Failure.objects.filter(repository=repository, happened_at__range=span)
        tests = sorted({failure.test for failure in judged if failure.test})
        digests = {failure.digest for failure in judged if not failure.test}
        failures = read_plain_failures(jobs, in_span.filter(test=None, digest__in=digests))
        for batch in batches(tests):
            failures += read_plain_failures(jobs, in_span.filter(test__in=batch))
        self._failures = group_by(failures, lambda failure: failure.test or failure.digest)
        self._reported = reported_passes(jobs, span, failed, tests)
        in_lanes = Job.objects.filter(
            conditions.on_trunk() | Q(pull__in=pulls), lane__in={job.lane for job in failed}, created_at__range=span
        ).passed_or_failed()
        self._by_track = group_by(jobs.of(list(in_lanes.values_list("id", flat=True))), lambda job: job.track)
        self._unreported = set(in_lanes.passed().filter(report=None).values_list("id", flat=True))

        # Which pushes landed.
        self._landings = merge_positions(repository, pulls)
        stored = PullRequest.objects.filter(repository=repository, number__in=pulls)
        self._last_heads = dict(stored.values_list("number", "head_sha"))
        tested = Job.objects.filter(repository=repository, pull__in=pulls).values_list("pull", "sha")
        self._pushes = group_by(tested.annotate(at=Min("created_at")).order_by("at"), lambda push: push[0])
        shas = {job.sha for track in self._by_track.values() for job in track if job.on_trunk}
        shas |= {job.base for job in failed if job.base}
        self._histories = {
            branch: read_branch_history(repository, branch, shas, to_tip=True)
            for branch in {job.target for job in failed}
        }
        self._landing_of = cache(self._find_landing)

    def failures_of(self, job: JobFacts) -> list[FailureFacts]:
        """Return the failures that failed a job. If none is known, one without an id stands for the job."""
        return self._judged.get(job.id) or [FailureFacts(0, job, None, "unexplained", generic=True)]

    def outcome_of(self, failure: FailureFacts) -> LaterOutcome | None:
        """Return the event that shows whether the change caused a failure, or None if none does."""
        job = failure.job
        key = failure.test or failure.digest
        overrule = self._overrules.get((job.id, key)) or self._overrules.get((job.id, ""))
        if overrule in OUTCOME_OF_OVERRULE:
            return OUTCOME_OF_OVERRULE[overrule]
        near = [other for other in self._failures.get(key, ()) if abs(other.job.at - job.at) < REACH]
        same_error = [other for other in near if other.digest == failure.digest]
        results = self._results(failure, near)
        ended = self.jobs.ended
        later_passes = [other for other, error in results if not error and ended[other.id] > ended[job.id]]
        if any(other.repeats(job) for other in later_passes):
            return LaterOutcome.PASSED_ON_RERUN
        landed = self._landing_of(job)
        if landed:
            others_had_it = any(other.job.change != job.change and other.job.at < landed.at for other in same_error)
            return _outcome_on_trunk(self._histories[job.target], results, failure.digest, landed, others_had_it)
        fixed = any(other.change == job.change and other.at > job.at for other in later_passes)
        return LaterOutcome.FIXED_BY_PUSH if fixed and is_only_this_change(failure, same_error) else None

    def _results(self, failure: FailureFacts, near: Sequence[FailureFacts]) -> list[tuple[JobFacts, str]]:
        """Return the jobs of the failure's track that ran its test or step, each with its error or "" for a pass."""
        job = failure.job
        same_shard = [other for other in self._by_track.get(job.track, ()) if other.shard == job.shard]
        if failure.test:
            # Without a report, a passing job stands for the test, unless another shard ran it and failed.
            moved = {other.job.sha for other in near if other.job.track == job.track and other.job.shard != job.shard}
            errors = {other: "" for other in same_shard if other.id in self._unreported and other.sha not in moved}
            errors |= dict.fromkeys(self._reported.get(failure.test, ()), "")
        else:
            errors = {other: "" if other.passed else ANOTHER_ERROR for other in same_shard}
        for other in sorted(near, key=lambda other: other.digest == failure.digest):
            errors[other.job] = "" if other.recovered else other.digest
        return [
            (other, error)
            for other, error in errors.items()
            if other.track == job.track and other.is_evidence and abs(other.at - job.at) < REACH
        ]

    def _find_landing(self, job: JobFacts) -> TrunkCommitFacts | None:
        """Return the commit in which the very push that the job tested landed, if it did."""
        commits = self._histories[job.target].at_position
        positions = sorted(self._landings.get((job.pull or 0, job.target), ()))
        pushes: list[tuple[int | None, str, datetime]] = self._pushes.get(job.pull, [])
        for commit in (commits[position] for position in positions if position in commits):
            pushed_before = [sha for _, sha, at in pushes if at <= commit.at]
            # A reverted pull request can be pushed to, and land again.
            pushed_again = pushed_before and len(pushed_before) < len(pushes)
            if job.sha == (pushed_before[-1] if pushed_again else self._last_heads.get(job.pull or 0)):
                return commit
        return None


def _outcome_on_trunk(
    history: BranchHistory,
    results: Sequence[tuple[JobFacts, str]],
    digest: str,
    landed: TrunkCommitFacts,
    others_had_it: bool,
) -> LaterOutcome | None:
    """Return what trunk's results show about a change that landed, if trunk ran the test soon enough after that."""
    on_trunk = sorted(
        trunk_result(job, history, error) for job, error in results if job.on_trunk and job.sha in history.positions
    )
    first = next((result for result in on_trunk if result.position >= landed.position), None)
    if not first or first.at - landed.at > THRESHOLDS.nearby:
        return None
    revert = history.revert_of([landed], landed.position, on_trunk[-1].position)
    return landing_outcome(on_trunk, digest, landed.position, revert.by.position if revert else None, others_had_it)
