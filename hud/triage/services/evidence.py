"""Reads what is needed to judge some failures: the histories of their own tests and signatures, and nothing else."""

from collections.abc import Collection, Sequence

from django.db.models import Q, QuerySet

from hud.ci.models import Commit, Failure, Job, PullHead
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
from ingest.records.ci import Origin
from ingest.records.results import Outcome

HistoryKey = tuple[str, str]
"""A test; or, for a failure outside any, its digest."""


def history_key(sighting: FailureFacts) -> HistoryKey:
    return (sighting.test, "") if sighting.test else ("", sighting.digest)


def read_failure_facts(jobs: JobFactsCache, failures: QuerySet[Failure]) -> list[FailureFacts]:
    rows = failure_fact_rows(failures)
    jobs.load(row[1] for row in rows)
    sightings = [FailureFacts(key, jobs[job], *rest) for key, job, *rest in rows if job in jobs]
    if sightings:
        times = [item.job.at for item in sightings]
        faults = read_machine_faults(jobs.repository, TimeSpan(min(times), max(times)))
        for item in sightings:
            item.fault = faults.get((item.job.id, item.test, item.digest))
    return sightings


class Evidence:
    def __init__(self, jobs: JobFactsCache, judged: Sequence[FailureFacts]) -> None:
        self.jobs = jobs
        self.repository = jobs.repository
        own_jobs = {item.job for item in judged}
        self.proposals = self._read_proposals([job for job in own_jobs if job.target])
        self.reruns = passing_reruns(jobs, [job for job in own_jobs if job.failed])
        spans = [self.span_of(item) for item in judged]
        self.span = TimeSpan(min(span.since for span in spans), max(span.until for span in spans))
        in_span = Failure.objects.filter(repository=self.repository, happened_at__range=self.span)
        of_tests = read_failure_facts(jobs, in_span.filter(test__in={item.test for item in judged if item.test}))
        digests = {item.digest for item in judged if not item.test or item.kind in ROAMING_KINDS}
        across = read_failure_facts(jobs, in_span.filter(Q(test=None) | Q(kind__in=ROAMING_KINDS), digest__in=digests))
        self.sightings = group_by([*of_tests, *(item for item in across if not item.test)], history_key)
        self.roaming = group_by((item for item in across if item.kind in ROAMING_KINDS), lambda item: item.digest)
        subjects = {history_key(item) for item in judged if needs_passing_runs(item)}
        sighted = {item.job for subject in subjects for item in self.sightings.get(subject, ())}
        changes = [job for job in sighted if not job.on_trunk]
        self.reported = self._reported(changes, [test for test, _ in subjects if test])
        unreported, unharmed = self._presumed(changes, {job.lane for job in sighted})
        self.unreported = presumed_passes_by_lane(unreported)
        self.unharmed = presumed_passes_by_lane(unharmed)
        seen = own_jobs.union(
            (item.job for item in (*of_tests, *across)), *self.reported.values(), unreported, unharmed
        )
        self.lines = read_branch_histories(self.repository, seen)
        self._histories: dict[tuple[HistoryKey, TimeSpan, bool], FailureHistory] = {}

    def span_of(self, sighting: FailureFacts) -> TimeSpan:
        return evidence_span(sighting.job.at, self.proposals.get(sighting.job.id, PullRequestFacts()).base_at)

    def case_of(self, sighting: FailureFacts) -> TriageCase:
        """Cut to the failure's own span, so that it does not matter which others were read with it."""
        subject = history_key(sighting)
        span = self.span_of(sighting)
        job = sighting.job
        key = subject, span, needs_passing_runs(sighting)
        if key not in self._histories:
            self._histories = {known: history for known, history in self._histories.items() if known[0] == subject}
            since, until = span
            passes = [job for job in self.reported.get(subject[0], ()) if since <= job.at < until] if key[2] else []
            presumed = (self.unreported if sighting.test else self.unharmed) if key[2] else {}
            sightings = [item for item in self.sightings.get(subject, ()) if since <= item.job.at < until]
            self._histories[key] = FailureHistory(sightings, passes, self.lines, presumed, span)
        history = self._histories[key]
        others = self.roaming.get(sighting.digest, ()) if sighting.kind in ROAMING_KINDS else history.all_sightings
        alike = [o for o in others if o.digest == sighting.digest and o.job is not job and span.contains(o.job.at)]
        return TriageCase(
            sighting, history, alike, self.proposals.get(job.id, PullRequestFacts()), self.reruns.get(job.id)
        )

    def _read_proposals(self, jobs: Sequence[JobFacts]) -> dict[int, PullRequestFacts]:
        found = {}
        for batch in batches(jobs, 1000):
            numbers = {job.pull for job in batch if job.pull}
            heads = PullHead.objects.filter(
                pull__repository=self.repository, pull__number__in=numbers, sha__in={job.sha for job in batch}
            )
            rows = heads.values_list("pull__number", "sha", "files", "pull__title", "pull__body")
            said = {(number, sha): (files, issues_fixed_by("\n".join(texts))) for number, sha, files, *texts in rows}
            bases = Commit.objects.filter(repository=self.repository, sha__in={job.base for job in batch})
            times = dict(bases.values_list("sha", "committed_at"))
            landed = merge_positions(self.repository, numbers)
            for job in batch:
                files, fixes = said[job.pull or 0, job.sha]
                positions = landed.get((job.pull or 0, job.target), ())
                found[job.id] = PullRequestFacts(files, positions, fixes, times.get(job.base or ""))
        return found

    def _reported(self, changes: Sequence[JobFacts], tests: Sequence[str]) -> dict[str, list[JobFacts]]:
        """By test, the jobs whose reports have it pass."""
        stored = stored_tests(self.repository, tests)
        passed = dict[str, list[int]]()
        if stored:
            reader = ResultReader(self.repository, *self.span, _relevant(changes, "report__job__"))
            for test, result in reader.results(stored):
                if result.outcome == Outcome.PASSED:
                    passed.setdefault(test, []).append(result.job_id)
        self.jobs.load(job for jobs in passed.values() for job in jobs)
        return {test: self.jobs.of(ids) for test, ids in passed.items()}

    def _presumed(self, changes: Sequence[JobFacts], lanes: Collection[int]) -> tuple[list[JobFacts], list[JobFacts]]:
        """Jobs that passed without a report; and those that passed, or in which only tests failed."""
        in_lanes = Job.objects.filter(_relevant(changes, ""), lane__in=lanes, created_at__range=self.span)
        unreported = list(in_lanes.filter(conclusion="success", report=None).values_list("id", flat=True))
        lanes = {item.job.lane for (test, _), items in self.sightings.items() if not test for item in items} & set(
            lanes
        )
        in_lanes = in_lanes.filter(lane__in=lanes)
        unharmed = set(in_lanes.filter(conclusion="success").values_list("id", flat=True))
        failures = Failure.objects.filter(job__in=in_lanes.filter(failed=True, stopped_early=False), recovered=False)
        tests = group_by(failures.order_by().values_list("job_id", "test"), lambda row: row[0])
        unharmed.update(key for key, rows in tests.items() if all(test for _, test in rows))
        return self.jobs.of(unreported), self.jobs.of(unharmed)


def needs_passing_runs(sighting: FailureFacts) -> bool:
    return not sighting.recovered and not has_known_cause(sighting)


def _relevant(changes: Sequence[JobFacts], prefix: str) -> Q:
    """Jobs of trunk, and of these jobs' changes."""
    pulls = {job.pull for job in changes if job.pull}
    commits = {job.sha for job in changes}
    conditions = (("origin", Origin.TRUNK), ("pull__in", pulls), ("sha__in", commits))
    return Q(*((prefix + name, value) for name, value in conditions), _connector=Q.OR)
