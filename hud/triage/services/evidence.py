"""Reads what is needed to judge some failures: the histories of their own tests and signatures, and nothing else."""

from collections.abc import Collection, Sequence

from django.db.models import Q, QuerySet

from hud.ci.models import Commit, Failure, Job, PullHead, conditions
from hud.core.analysis.grouping import group_by
from hud.core.queries.batching import batches
from hud.triage.analysis.cases import TriageCase
from hud.triage.analysis.facts import FailureFacts, JobFacts, PullRequestFacts, TimeSpan, evidence_span
from hud.triage.analysis.history import FailureHistory
from hud.triage.analysis.infrastructure import ROAMING_KINDS, has_known_cause
from hud.triage.analysis.presumed_passes import presumed_passes_by_lane
from hud.triage.analysis.waivers import issues_fixed_by
from hud.triage.queries.job_facts import JobFactsCache, failure_fact_rows
from hud.triage.queries.rollups import stored_tests
from hud.triage.queries.test_runs import ResultReader
from hud.triage.services.branch_history import merge_positions, read_branch_histories
from hud.triage.services.fleet import read_machine_faults
from hud.triage.services.job_verdicts import passing_reruns
from ingest.records.results import Outcome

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
    return facts


class Evidence:
    """The evidence for a batch of failures, read in a few queries. `case_of` returns one failure's part of it."""

    def __init__(self, jobs: JobFactsCache, judged: Sequence[FailureFacts]) -> None:
        self.jobs = jobs
        self.repository = jobs.repository
        judged_jobs = {failure.job for failure in judged}
        self.proposals = self._read_pull_requests([job for job in judged_jobs if job.target])
        self.reruns = passing_reruns(jobs, [job for job in judged_jobs if job.failed])
        spans = [self.span_of(failure) for failure in judged]
        self.span = TimeSpan(min(span.since for span in spans), max(span.until for span in spans))

        # The other failures of the same tests, and of the same errors in any test or none.
        in_span = Failure.objects.filter(repository=self.repository, happened_at__range=self.span)
        tests = {failure.test for failure in judged if failure.test}
        same_test = read_failure_facts(jobs, in_span.filter(test__in=tests))
        digests = {failure.digest for failure in judged if not failure.test or failure.kind in ROAMING_KINDS}
        not_tied_to_a_test = Q(test=None) | Q(kind__in=ROAMING_KINDS)
        same_error = read_failure_facts(jobs, in_span.filter(not_tied_to_a_test, digest__in=digests))
        outside_tests = [failure for failure in same_error if not failure.test]
        roaming = [failure for failure in same_error if failure.kind in ROAMING_KINDS]
        self.sightings = group_by([*same_test, *outside_tests], history_key)
        self.roaming = group_by(roaming, lambda failure: failure.digest)

        # The passes on trunk, and on the changes that had those failures.
        keys = {history_key(failure) for failure in judged if needs_passing_runs(failure)}
        failed_jobs = {failure.job for key in keys for failure in self.sightings.get(key, ())}
        off_trunk = [job for job in failed_jobs if not job.on_trunk]
        self.reported = self._reported(off_trunk, [test for test, _ in keys if test])
        unreported, unharmed = self._presumed(off_trunk, {job.lane for job in failed_jobs})
        self.unreported = presumed_passes_by_lane(unreported)
        self.unharmed = presumed_passes_by_lane(unharmed)

        other_jobs = (failure.job for failure in (*same_test, *same_error))
        all_jobs = judged_jobs.union(other_jobs, *self.reported.values(), unreported, unharmed)
        self.lines = read_branch_histories(self.repository, all_jobs)
        self._histories: dict[HistoryKey, dict[tuple[TimeSpan, bool], FailureHistory]] = {}

    def span_of(self, sighting: FailureFacts) -> TimeSpan:
        """Return the period whose runs are evidence for a failure."""
        return evidence_span(sighting.job.at, self.proposals.get(sighting.job.id, PullRequestFacts()).base_at)

    def case_of(self, sighting: FailureFacts) -> TriageCase:
        """Return a failure with its evidence, cut to its own period so that the rest of the batch does not matter."""
        job = sighting.job
        span = self.span_of(sighting)
        history = self._history_of(sighting, span)
        others = self.roaming.get(sighting.digest, ()) if sighting.kind in ROAMING_KINDS else history.all_sightings
        same_signature = [
            other
            for other in others
            if other.digest == sighting.digest and other.job is not job and span.contains(other.job.at)
        ]
        pull = self.proposals.get(job.id, PullRequestFacts())
        return TriageCase(sighting, history, same_signature, pull, self.reruns.get(job.id))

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
            landed = merge_positions(self.repository, numbers)
            for job in batch:
                files, fixes = by_head[job.pull or 0, job.sha]
                positions = landed.get((job.pull or 0, job.target), ())
                by_job[job.id] = PullRequestFacts(files, positions, fixes, times.get(job.base or ""))
        return by_job

    def _reported(self, off_trunk: Sequence[JobFacts], tests: Sequence[str]) -> dict[str, list[JobFacts]]:
        """Return, by test, the jobs whose reports show it passing: trunk's, and those of the given jobs' changes."""
        stored = stored_tests(self.repository, tests)
        passed = dict[str, list[int]]()
        if stored:
            reader = ResultReader(self.repository, *self.span, _relevant(off_trunk, "report__job__"))
            for test, result in reader.results(stored):
                if result.outcome == Outcome.PASSED:
                    passed.setdefault(test, []).append(result.job_id)
        self.jobs.load(job for jobs in passed.values() for job in jobs)
        return {test: self.jobs.of(ids) for test, ids in passed.items()}

    def _presumed(self, off_trunk: Sequence[JobFacts], lanes: Collection[int]) -> tuple[list[JobFacts], list[JobFacts]]:
        """Return the jobs that stand for a pass of a test, and those that do for an error outside any test.

        The first passed without a report. The second passed, or ran to their end with only tests failing.
        """
        in_lanes = Job.objects.filter(_relevant(off_trunk, ""), lane__in=lanes, created_at__range=self.span)
        unreported = list(in_lanes.passed().filter(report=None).values_list("id", flat=True))
        outside_tests = (failure for (test, _), group in self.sightings.items() if not test for failure in group)
        in_lanes = in_lanes.filter(lane__in={failure.job.lane for failure in outside_tests} & set(lanes))
        unharmed = set(in_lanes.passed().values_list("id", flat=True))
        failures = Failure.objects.filter(job__in=in_lanes.filter(failed=True, stopped_early=False), recovered=False)
        rows = list(failures.order_by().values_list("job_id", "test"))
        unharmed |= {job_id for job_id, _ in rows} - {job_id for job_id, test in rows if not test}
        return self.jobs.of(unreported), self.jobs.of(unharmed)


def needs_passing_runs(sighting: FailureFacts) -> bool:
    """Return whether a failure's verdict depends on other jobs' passes."""
    return not sighting.recovered and not has_known_cause(sighting)


def _relevant(off_trunk: Sequence[JobFacts], prefix: str) -> Q:
    """Match the jobs of trunk, and of these jobs' pull requests and commits. `prefix` is the path to the job."""
    same_pull = Q(**{f"{prefix}pull__in": {job.pull for job in off_trunk if job.pull}})
    same_commit = Q(**{f"{prefix}sha__in": {job.sha for job in off_trunk}})
    return conditions.on_trunk(prefix) | same_pull | same_commit
