"""Reads what is needed to judge some failures: the histories of their own tests and signatures, and nothing else."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import datetime

from django.db.models import QuerySet

from hud.ci.analysis.branch_history import BranchHistory
from hud.ci.models import Commit, Failure, Job, PullHead, PullRequest
from hud.core.analysis.grouping import group_by
from hud.core.models import Repository
from hud.core.queries.batching import batches
from hud.triage.analysis.cases import TriageCase
from hud.triage.analysis.facts import (
    FailureFacts,
    JobFacts,
    PullRequestFacts,
    TimeSpan,
    evidence_span,
    sparse_evidence_span,
    start_of_day,
)
from hud.triage.analysis.history import FailureHistory
from hud.triage.analysis.independence import mark_edited
from hud.triage.analysis.infrastructure import ROAMING_KINDS, has_known_cause
from hud.triage.analysis.presumed_passes import presumed_passes_by_lane
from hud.triage.analysis.similar_errors import MOVING_KINDS, ClassFailures, can_move, class_of
from hud.triage.analysis.thresholds import THRESHOLDS
from hud.triage.analysis.waivers import issues_fixed_by
from hud.triage.queries.bursts import read_bursts
from hud.triage.queries.job_facts import JobFactsCache, failure_fact_rows
from hud.triage.services.branch_history import merge_positions, read_branch_histories
from hud.triage.services.fleet import read_machine_faults
from hud.triage.services.job_verdicts import passing_reruns
from hud.triage.services.passing_runs import presumed_passes, reported_passes

MAX_TESTS_PER_JOB = 3
"""Of the tests that one error hit in a job, so many are evidence for other tests. A burst is one event."""
HistoryKey = tuple[str, str]
"""`(test, "")`; or, for a failure outside any test, `("", digest)`."""


def history_key(sighting: FailureFacts) -> HistoryKey:
    """Return the key that the failures of one history share."""
    return (sighting.test, "") if sighting.test else ("", sighting.digest)


def read_failure_facts(jobs: JobFactsCache, failures: QuerySet[Failure]) -> list[FailureFacts]:
    """Return the failures' facts, each with its job and the machine fault, if any, that it is blamed on."""
    rows = failure_fact_rows(failures)
    jobs.load(job_id for _, job_id, *_ in rows)
    facts = [FailureFacts(failure_id, jobs[job_id], *rest) for failure_id, job_id, *rest in rows if job_id in jobs]
    if facts:
        times = [failure.job.at for failure in facts]
        faults = read_machine_faults(jobs.repository, TimeSpan(min(times), max(times)))
        for failure in facts:
            failure.fault = faults.get((failure.job.id, failure.test, failure.digest))
    mark_edited(facts)
    return facts


class Evidence:
    """The evidence for a batch of failures, read in a few queries. `case_of` returns one failure's part of it.

    The backtest hides what came later, so jobs must come from `jobs`, and whatever else changes with time from a method
    that its `PastEvidence` overrides.
    """

    def __init__(self, jobs: JobFactsCache, judged: Sequence[FailureFacts], *, histories_only: bool = False) -> None:
        """With `histories_only`, the cases of tests lack their tracebacks and all that concerns other tests."""
        self.jobs = jobs
        self.repository = jobs.repository
        judged_jobs = {failure.job for failure in judged}
        self.proposals = self._read_pull_requests([job for job in judged_jobs if job.target])
        self.reruns = passing_reruns(jobs, [job for job in judged_jobs if job.failed])
        self._sparse_days = _sparse_days(self.repository, {start_of_day(job.at) for job in judged_jobs if job.on_trunk})
        spans = [self.span_of(failure) for failure in judged]
        self.span = TimeSpan(min(span.since for span in spans), max(span.until for span in spans))

        # The other failures of the same tests, and of the same errors in any test or none.
        in_span = Failure.objects.filter(repository=self.repository, happened_at__range=self.span)
        tests = {failure.test for failure in judged if failure.test}
        same_test = self._read_failures(in_span.filter(test__in=tests))
        in_full = () if histories_only else judged
        digests = {failure.digest for failure in in_full if not failure.test or failure.kind in ROAMING_KINDS}
        outside_tests = self._read_failures(in_span.filter(test=None, digest__in=digests))
        self.sightings = group_by([*same_test, *outside_tests], history_key)
        roaming, self._same_in_job = self._read_roaming(in_span.filter(kind__in=ROAMING_KINDS, digest__in=digests))
        self.roaming = group_by(roaming, lambda failure: failure.digest)
        self._roaming_by_span: dict[tuple[str, TimeSpan], list[FailureFacts]] = {}
        same_error = [*outside_tests, *roaming]
        self._bursts = read_bursts(in_span, in_full)

        # What only a pull request's verdict needs.
        on_pulls = [failure for failure in in_full if failure.job.pull and needs_passing_runs(failure)]
        same_class = self._read_same_class(in_span, [failure for failure in on_pulls if can_move(failure)])
        by_class = group_by(same_class, lambda failure: class_of(failure.test or ""))
        self._class_failures = {name: ClassFailures(failures) for name, failures in by_class.items()}
        self._tracebacks = _read_tracebacks([failure for failure in on_pulls if failure.test])
        self._add_landings([*same_test, *same_error, *same_class])

        # The passes on trunk, and on the changes that had those failures.
        keys = {history_key(failure) for failure in judged if needs_passing_runs(failure)}
        failed_jobs = {failure.job for key in keys for failure in self.sightings.get(key, ())}
        off_trunk = [job for job in failed_jobs if not job.on_trunk]
        self.reported = reported_passes(jobs, self.span, off_trunk, [test for test, _ in keys if test])
        lanes = {job.lane for job in failed_jobs}
        error_lanes = {failure.job.lane for failure in outside_tests}
        unreported, unharmed = presumed_passes(jobs, self.span, off_trunk, lanes, error_lanes)
        self.unreported = presumed_passes_by_lane(unreported)
        self.unharmed = presumed_passes_by_lane(unharmed)

        other_jobs = (failure.job for failure in (*same_test, *same_error, *same_class))
        all_jobs = judged_jobs.union(other_jobs, *self.reported.values(), unreported, unharmed)
        self.lines = self._read_branch_histories(all_jobs)
        self._histories: dict[HistoryKey, dict[tuple[TimeSpan, bool], FailureHistory]] = {}

    def span_of(self, sighting: FailureFacts) -> TimeSpan:
        """Return the period whose runs are evidence for a failure."""
        job = sighting.job
        if job.on_trunk and start_of_day(job.at) in self._sparse_days:
            return sparse_evidence_span(job.at)
        return evidence_span(job.at, self.proposals.get(job.id, PullRequestFacts()).base_at)

    def case_of(self, sighting: FailureFacts) -> TriageCase:
        """Return a failure with its evidence, cut to its own period so that the rest of the batch does not matter."""
        job = sighting.job
        span = self.span_of(sighting)
        history = self._history_of(sighting, span)
        # A history's failures are within the period already.
        same_signature = [
            other for other in history.all_sightings if other.digest == sighting.digest and other.job is not job
        ]
        if sighting.kind in ROAMING_KINDS:
            in_any_test = self._roaming_within(sighting.digest, span)
            same_signature += [other for other in in_any_test if other.test != sighting.test and other.job is not job]
        return TriageCase(
            sighting,
            history,
            same_signature,
            self.proposals.get(job.id, PullRequestFacts()),
            self.reruns.get(job.id),
            self._class_failures.get(class_of(sighting.test or "")) or ClassFailures(),
            self._tracebacks.get(sighting.id, ""),
            self._same_in_job.get((job.id, sighting.digest), 0),
            self._bursts.get((job.id, sighting.digest), {}),
            self.repository.default_branch,
        )

    def _roaming_within(self, digest: str, span: TimeSpan) -> list[FailureFacts]:
        """Return an error's failures in any test within a period, which all of a day's failures share."""
        if (digest, span) not in self._roaming_by_span:
            failures = self.roaming.get(digest, ())
            self._roaming_by_span[digest, span] = [failure for failure in failures if span.contains(failure.job.at)]
        return self._roaming_by_span[digest, span]

    def _read_failures(self, failures: QuerySet[Failure]) -> list[FailureFacts]:
        return read_failure_facts(self.jobs, failures)

    def _read_branch_histories(self, jobs: Collection[JobFacts]) -> dict[str, BranchHistory]:
        return read_branch_histories(self.repository, jobs)

    def _read_merge_positions(self, pulls: Collection[int]) -> dict[tuple[int, str], list[int]]:
        return merge_positions(self.repository, pulls)

    def _read_last_heads(self, pulls: Collection[int]) -> dict[int, str]:
        """Return the SHA of each pull request's last push."""
        rows = PullRequest.objects.filter(repository=self.repository, number__in=pulls)
        return dict(rows.values_list("number", "head_sha"))

    def _read_roaming(self, failures: QuerySet[Failure]) -> tuple[list[FailureFacts], dict[tuple[int, str], int]]:
        """Return the first few of each job's failures with one error, and how many it has, by job id and digest."""
        bursts: defaultdict[tuple[int, str], list[tuple[str, int]]] = defaultdict(list)
        for failure_id, job_id, digest, test in failures.order_by().values_list("id", "job_id", "digest", "test"):
            bursts[job_id, digest].append((test or "", failure_id))
        first_ids = (key for burst in bursts.values() for _, key in sorted(burst)[:MAX_TESTS_PER_JOB])
        selections = (Failure.objects.filter(id__any=ids) for ids in batches(first_ids))
        first = [failure for selection in selections for failure in self._read_failures(selection)]
        first.sort(key=lambda failure: (failure.test or "", failure.job.id))
        return first, {key: len(burst) for key, burst in bursts.items()}

    def _read_same_class(self, in_span: QuerySet[Failure], failures: Sequence[FailureFacts]) -> list[FailureFacts]:
        """Return the failures that have the error of one of `failures`, in a test of the same class."""
        wanted = {(class_of(failure.test or ""), failure.digest) for failure in failures}
        same_class = []
        for digests in batches({digest for _, digest in wanted}):
            rows = in_span.filter(digest__in=digests, kind__in=MOVING_KINDS).values_list("id", "test", "digest")
            for ids in batches(key for key, test, digest in rows if test and (class_of(test), digest) in wanted):
                same_class += self._read_failures(Failure.objects.filter(id__in=ids))
        return same_class

    def _add_landings(self, failures: Sequence[FailureFacts]) -> None:
        """Record on each pull request's failure where that landed, if it did so with the commit that failed."""
        by_pull = group_by((failure for failure in failures if failure.job.target), lambda item: item.job.pull or 0)
        for numbers in batches(by_pull):
            last_heads = self._read_last_heads(numbers)
            landed = self._read_merge_positions(numbers)
            for number in numbers:
                for failure in by_pull[number]:
                    if failure.job.sha == last_heads[number]:
                        failure.merged_at = max(landed.get((number, failure.job.target), ()), default=None)

    def _history_of(self, failure: FailureFacts, span: TimeSpan) -> FailureHistory:
        """Return a failure's history. Only one test's histories are cached, since its failures are judged together."""
        key = history_key(failure)
        if key not in self._histories:
            self._histories = {key: {}}
        cached = self._histories[key]
        with_passes = needs_passing_runs(failure)
        if (span, with_passes) not in cached:
            since, until = span
            failures = [other for other in self.sightings.get(key, ()) if since <= other.job.at < until]
            passes = []
            presumed = None
            if with_passes:
                passes = [job for job in self.reported.get(failure.test or "", ()) if since <= job.at < until]
                presumed = self.unreported if failure.test else self.unharmed
            cached[span, with_passes] = FailureHistory(failures, passes, self.lines, presumed, span)
        return cached[span, with_passes]

    def _read_pull_requests(self, jobs: Sequence[JobFacts]) -> dict[int, PullRequestFacts]:
        """Return the facts of each job's pull request, by job id."""
        by_job = {}
        for batch in batches(jobs, 1000):
            numbers = {job.pull for job in batch if job.pull}
            heads = PullHead.objects.filter(
                pull__repository=self.repository, pull__number__in=numbers, sha__in={job.sha for job in batch}
            )
            rows = heads.values_list("pull__number", "sha", "files", "pull__title", "pull__body")
            by_head = {(number, sha): (files, issues_fixed_by("\n".join(texts))) for number, sha, files, *texts in rows}
            bases = Commit.objects.filter(repository=self.repository, sha__in={job.base for job in batch})
            times = dict(bases.values_list("sha", "committed_at"))
            landed = self._read_merge_positions(numbers)
            for job in batch:
                files, fixes = by_head[job.pull or 0, job.sha]
                positions = landed.get((job.pull or 0, job.target), ())
                by_job[job.id] = PullRequestFacts(files, positions, fixes, times.get(job.base or ""))
        return by_job


def _sparse_days(repository: Repository, days: Collection[datetime]) -> set[datetime]:
    """Return those of the days around which trunk tested few commits."""
    trunk = Job.objects.filter(repository=repository).on_trunk().finished().order_by()
    sparse = set()
    for day in days:
        since, until = evidence_span(day)
        commits = trunk.filter(created_at__gte=since, created_at__lt=until).values("sha").distinct()
        if commits[: THRESHOLDS.sparse_commits].count() < THRESHOLDS.sparse_commits:
            sparse.add(day)
    return sparse


def _read_tracebacks(failures: Sequence[FailureFacts]) -> dict[int, str]:
    """Return the failures' excerpts, by id."""
    tracebacks: dict[int, str] = {}
    for ids in batches(failure.id for failure in failures):
        tracebacks.update(Failure.objects.filter(id__in=ids).values_list("id", "excerpt_text"))
    return tracebacks


def needs_passing_runs(sighting: FailureFacts) -> bool:
    """Return whether a failure's verdict depends on other jobs' passes."""
    return not sighting.recovered and not has_known_cause(sighting)
