"""Makes the backtest's cases: each judge's verdict at the time, beside what happened later. It writes nothing."""

from collections.abc import Iterator, Sequence

from django.utils import timezone

from hud.ci.models import Failure, Job
from hud.core.analysis.grouping import group_by
from hud.core.analysis.verdicts import Verdict
from hud.core.models import Repository
from hud.core.queries.batching import batches
from hud.triage.analysis.facts import JobFacts
from hud.triage.analysis.outcomes import combined_outcome
from hud.triage.analysis.scores import BacktestCase, Judge
from hud.triage.analysis.similar_errors import file_of
from hud.triage.models import BacktestJob, DrCiVerdict
from hud.triage.services.backtest.later import REACH, LaterEvents
from hud.triage.services.backtest.past import ENDED_AT, FinishedJobs, PastFleet, judge_at_the_time, most_serious

JOBS_PER_BATCH = 100


def backtest_jobs(repository: Repository, job_ids: Sequence[int]) -> Iterator[BacktestJob]:
    """Yield an unsaved row for each of these failed jobs of pull requests. Jobs in time order share the most work."""
    jobs = FinishedJobs(repository)
    fleet = PastFleet(jobs)
    for batch in batches(job_ids, JOBS_PER_BATCH):
        failed = jobs.of(batch)
        if failed:
            later = LaterEvents(jobs, failed)
            for job in failed:
                yield _backtest_job(job, later, fleet)


def _backtest_job(job: JobFacts, later: LaterEvents, fleet: PastFleet) -> BacktestJob:
    """Return one job's cases. It is judged only if some of its failures have an outcome."""
    row = BacktestJob(job_id=job.id, made_at=timezone.now())
    groups = group_by(later.failures_of(job), lambda failure: file_of(failure.test or ""))
    outcomes = {subject: combined_outcome(map(later.outcome_of, failures)) for subject, failures in groups.items()}
    if not any(outcomes.values()):
        return row
    whole, verdicts = judge_at_the_time(later.jobs, fleet, job)
    on_trunk = _failed_in_previous_trunk_run(later.jobs, job)
    for subject, outcome in outcomes.items():
        if outcome:
            ours = most_serious([verdicts.get(failure.id, whole) for failure in groups[subject]])
            judges = {Judge.RULES: ours.verdict, Judge.BASELINE: _baseline_verdict(subject in on_trunk)}
            row.failures.append(vars(BacktestCase(job.id, job.pull or 0, subject, outcome, judges, ours.reason)))
    outcome = combined_outcome(outcomes.values())
    if outcome:
        judges = {Judge.RULES: whole.verdict, Judge.BASELINE: _baseline_verdict(on_trunk.issuperset(groups))}
        said = DrCiVerdict.objects.filter(repository=later.jobs.repository, job_id=job.id, pull=job.pull or 0)
        dr_ci = said.values_list("verdict", flat=True).first()
        if dr_ci:
            judges[Judge.DR_CI] = Verdict(dr_ci)
        row.whole = vars(BacktestCase(job.id, job.pull or 0, "", outcome, judges, whole.reason))
    return row


def _baseline_verdict(failed_on_trunk: bool) -> Verdict:
    return Verdict.BROKEN_TRUNK if failed_on_trunk else Verdict.NEW


def _failed_in_previous_trunk_run(jobs: FinishedJobs, job: JobFacts) -> set[str]:
    """Return the test files that failed in the last trunk run of the job's lane, and "" for any other failure."""
    at = jobs.ended[job.id]
    trunk = Job.objects.filter(
        lane_id=job.lane, gpu=job.gpu, branch=job.target, created_at__range=(job.at - REACH, at)
    ).on_trunk()
    known = trunk.passed_or_failed().alias(ended_at=ENDED_AT).filter(ended_at__lte=at)
    run = known.filter(shard=job.shard).order_by("-created_at", "-id").values_list("run_id", flat=True).first()
    failed = list(known.filter(run_id=run, failed=True).values_list("id", flat=True)) if run else []
    rows = list(Failure.objects.filter(job_id__in=failed, recovered=False).values_list("job_id", "test"))
    unexplained = set(failed) - {job_id for job_id, _ in rows}
    return {file_of(test or "") for _, test in rows} | ({""} if unexplained else set())
