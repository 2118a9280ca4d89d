"""The stored history as it was known at a past time, and the verdicts that the rules give on it."""

from collections.abc import Collection, Iterable, Sequence
from datetime import datetime, timedelta

from django.db.models import Min, QuerySet
from django.db.models.functions import Coalesce

from hud.ci.analysis.branch_history import BranchHistory
from hud.ci.models import Failure, Job, JobLog, PullRequest, TrunkCommit
from hud.core.analysis.weeks import WEEK
from hud.core.models import Repository
from hud.core.queries.batching import batches
from hud.triage.analysis.facts import FailureFacts, JobFacts, MachineFault, TimeSpan, start_of_day
from hud.triage.analysis.hosts import review_fleet
from hud.triage.analysis.independence import mark_edited
from hud.triage.analysis.verdict_types import ExplainedVerdict
from hud.triage.analysis.verdicts import apply_waiver, deciding_failure, judge_failure, unexplained_job_verdict
from hud.triage.queries.job_facts import JobFactsCache, failure_fact_rows
from hud.triage.queries.waivers import WaiverMatcher
from hud.triage.services.evidence import Evidence
from hud.triage.services.fleet import start_of_week
from hud.triage.services.job_verdicts import FROM_A_REPORT, WITHOUT_LOG, passing_reruns

ENDED_AT = Coalesce("completed_at", "started_at", "created_at")
Faults = dict[tuple[int, str | None, str], MachineFault]
"""By job id, test and digest."""


class FinishedJobs(JobFactsCache):
    """The facts of finished jobs, with the time at which each ended. Every past time shares one."""

    def __init__(self, repository: Repository) -> None:
        super().__init__(repository)
        self.ended: dict[int, datetime] = {}

    def load(self, ids: Iterable[int]) -> None:
        """Read those of the finished jobs that are not cached yet."""
        for batch in batches(set(ids) - self.keys()):
            ended = dict(Job.objects.filter(id__in=batch).finished().values_list("id", ENDED_AT))
            self.ended |= ended
            super().load(ended)


class PastJobs(JobFactsCache):
    """The facts of the jobs that had ended `at` a past time. No other job seems to exist."""

    def __init__(self, finished: FinishedJobs, at: datetime) -> None:
        super().__init__(finished.repository)
        self.finished = finished
        self.at = at

    def load(self, ids: Iterable[int]) -> None:
        """Take those of the jobs that had ended."""
        ended = self.finished.ended
        self.update((job.id, job) for job in self.finished.of(set(ids) - self.keys()) if ended[job.id] <= self.at)


def read_plain_failures(jobs: JobFactsCache, failures: QuerySet[Failure]) -> list[FailureFacts]:
    """Return the facts of the failures of known jobs, without anything that triage concluded."""
    rows = failure_fact_rows(failures)
    jobs.load(job_id for _, job_id, *_ in rows)
    facts = [FailureFacts(failure_id, jobs[job_id], *rest) for failure_id, job_id, *rest in rows if job_id in jobs]
    mark_edited(facts)
    return facts


class PastFleet:
    """Reviews hosts and pools on the jobs that had ended by some time, since the stored reviews have hindsight."""

    def __init__(self, jobs: FinishedJobs) -> None:
        self.jobs = jobs
        self._weeks: dict[datetime, tuple[list[JobFacts], list[FailureFacts]]] = {}
        self._reviews: dict[tuple[datetime, int], Faults] = {}

    def faults(self, week: datetime, at: datetime) -> Faults:
        """Return the failures of a week that were blamed on a machine, by that week and those beside it."""
        weeks = [self._read(start) for start in (week - WEEK, week, week + WEEK) if start <= at]
        ended = self.jobs.ended
        jobs = [job for week_jobs, _ in weeks for job in week_jobs if ended[job.id] <= at]
        key = week, len(jobs)
        if key not in self._reviews:
            failures = [failure for _, all_failures in weeks for failure in all_failures if ended[failure.job.id] <= at]
            self._reviews[key] = {
                (failure.job.id, failure.test, failure.digest): MachineFault(item.name, item.is_pool, item.reason)
                for item in review_fleet(jobs, failures)
                for failure in item.blamed
                if start_of_week(failure.job.at) == week
            }
        return self._reviews[key]

    def _read(self, week: datetime) -> tuple[list[JobFacts], list[FailureFacts]]:
        """Return a week's passed and failed jobs, and the failures that count for their machines."""
        if week not in self._weeks:
            repository = self.jobs.repository
            jobs = Job.objects.filter(repository=repository, created_at__gte=week, created_at__lt=week + WEEK)
            failures = Failure.objects.filter(repository=repository, happened_at__gte=week, happened_at__lt=week + WEEK)
            self._weeks[week] = (
                self.jobs.of(list(jobs.passed_or_failed().order_by("created_at", "id").values_list("id", flat=True))),
                [item for item in read_plain_failures(self.jobs, failures) if not item.test or item.job.is_evidence],
            )
        return self._weeks[week]


class PastEvidence(Evidence):
    """The evidence for one job's failures, as it was known when that job ended."""

    def __init__(self, jobs: PastJobs, fleet: PastFleet, job: JobFacts) -> None:
        self.jobs = jobs
        self.at = jobs.at
        self._fleet = fleet
        self._week = start_of_week(job.at)
        self._faults: dict[datetime, Faults] = {}
        self._next_positions: dict[str, float] = {}
        self.failures = self._read_failures(Failure.objects.filter(job_id=job.id, recovered=False))
        if self.failures:
            super().__init__(jobs, self.failures)

    def span_of(self, sighting: FailureFacts) -> TimeSpan:
        """Return the period whose runs are evidence for a failure, up to the past time."""
        since, until = super().span_of(sighting)
        return TimeSpan(since, min(until, self.at + timedelta(microseconds=1)))

    def _read_failures(self, failures: QuerySet[Failure]) -> list[FailureFacts]:
        facts = super()._read_failures(failures)
        for failure in facts:
            week = start_of_week(failure.job.at)
            if week not in self._faults:
                # Earlier weeks are reviewed as of midnight, so that a day's jobs share those reviews.
                self._faults[week] = self._fleet.faults(week, self.at if week >= self._week else start_of_day(self.at))
            failure.fault = self._faults[week].get((failure.job.id, failure.test, failure.digest))
        return facts

    def _read_branch_histories(self, jobs: Collection[JobFacts]) -> dict[str, BranchHistory]:
        return {
            branch: BranchHistory(
                branch, (item for item in history.at_position.values() if item.position < self._next_position(branch))
            )
            for branch, history in super()._read_branch_histories(jobs).items()
        }

    def _read_merge_positions(self, pulls: Collection[int]) -> dict[tuple[int, str], list[int]]:
        merged_later = PullRequest.objects.filter(repository=self.jobs.repository, number__in=pulls)
        later = set(merged_later.filter(merged_at__gt=self.at).values_list("number", flat=True))
        return {
            (pull, branch): [position for position in positions if position < self._next_position(branch)]
            for (pull, branch), positions in super()._read_merge_positions(pulls).items()
            if pull not in later
        }

    def _next_position(self, branch: str) -> float:
        """Return the position of the branch's first commit from after the past time, or infinity."""
        if branch not in self._next_positions:
            later = TrunkCommit.objects.filter(
                repository=self.jobs.repository, branch=branch, commit__committed_at__gt=self.at
            )
            first = later.aggregate(first=Min("position"))["first"]
            self._next_positions[branch] = float("inf") if first is None else first
        return self._next_positions[branch]

    def _read_last_heads(self, pulls: Collection[int]) -> dict[int, str]:
        heads = super()._read_last_heads(pulls)
        tested = Job.objects.filter(repository=self.jobs.repository, pull__in=pulls).values_list("pull", "sha")
        pushes = list(tested.annotate(at=Min("created_at")).order_by("at", "sha"))
        last_known = {pull: sha for pull, sha, at in pushes if at <= self.at}
        pushed_later = {pull for pull, _, at in pushes if at > self.at}
        return {pull: last_known.get(pull, "") if pull in pushed_later else sha for pull, sha in heads.items()}


def judge_at_the_time(
    finished: FinishedJobs, fleet: PastFleet, job: JobFacts
) -> tuple[ExplainedVerdict, dict[int, ExplainedVerdict]]:
    """Return the verdict on a job when it ended, and those on its failures by id. Nobody had overruled them yet."""
    jobs = PastJobs(finished, finished.ended[job.id])
    jobs.load([job.id])
    evidence = PastEvidence(jobs, fleet, job)
    tests = {failure.test for failure in evidence.failures if failure.test}
    waivers = WaiverMatcher(jobs.repository, tests, as_of=jobs.at)
    unstable = Job.objects.filter(id=job.id, unstable=True).exists()
    verdicts = {}
    for failure in sorted(evidence.failures, key=lambda failure: failure.id):
        case = evidence.case_of(failure)
        verdicts[failure.id] = waivers.apply(judge_failure(case), failure, unstable, case.proposal.fixes)
    if not verdicts:
        explained = unexplained_job_verdict(passing_reruns(jobs, [job]).get(job.id))
        return apply_waiver(explained, waivers.of(job), unstable), verdicts
    whole = most_serious(list(verdicts.values()))
    has_log = JobLog.objects.filter(job_id=job.id, found=True).exists()
    if whole.verdict in FROM_A_REPORT and not has_log and job.id not in evidence.reruns:
        whole = apply_waiver(WITHOUT_LOG, waivers.of(job), unstable)
    return whole, verdicts


def most_serious(verdicts: Sequence[ExplainedVerdict]) -> ExplainedVerdict:
    """Return the verdict that a group of failures takes."""
    return verdicts[deciding_failure([explained.verdict for explained in verdicts])]
