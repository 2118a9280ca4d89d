"""Judges a batch of failures. Where many tests fail together, those with one history share a verdict."""

from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from django.db.models import Count
from django.utils.functional import SimpleLazyObject

from hud.ci.models import Failure
from hud.triage.analysis.cases import TriageCase
from hud.triage.analysis.facts import MAX_EVIDENCE_SPAN, FailureFacts, TimeSpan
from hud.triage.analysis.history import FailureHistory
from hud.triage.analysis.infrastructure import ROAMING_KINDS
from hud.triage.analysis.similar_errors import file_of
from hud.triage.analysis.verdict_types import ExplainedVerdict
from hud.triage.analysis.verdicts import judge_failure
from hud.triage.queries.job_facts import HISTORY_COLUMNS, JobFactsCache
from hud.triage.services.evidence import Evidence, needs_passing_runs
from hud.triage.services.fleet import read_machine_faults
from hud.triage.services.passing_runs import reported_passes
from ingest.records.failures import FailureKind

MIN_TESTS_TOGETHER = 10
"""With fewer failures in a job, looking for tests with one history costs more than it saves."""
OF_OTHER_TESTS = frozenset({"alike", "class_failures"})
BEYOND_HISTORY = (*OF_OTHER_TESTS, "traceback", "tests_per_job")
"""The fields of a `TriageCase` that can differ between two tests with one history."""


@dataclass(frozen=True)
class JudgedFailure:
    """A failure (`sighting`) and its verdict before waivers (`judgement`).

    `span` and `lanes` are the period and the lanes that the verdict read. `fixes` are the issues that its pull request
    claims to fix. `read` has those of `BEYOND_HISTORY` that the rules looked at.
    """

    sighting: FailureFacts
    judgement: ExplainedVerdict
    span: TimeSpan | None = None
    lanes: Collection[int] = ()
    fixes: Collection[int] = ()
    read: Collection[str] = ()


def judge_failures(jobs: JobFactsCache, failures: Sequence[FailureFacts]) -> Iterator[JudgedFailure]:
    """Yield each failure with its verdict, reading only the evidence that it needs. Give them test by test."""
    need_evidence = []
    for failure in failures:
        # A pass on a retry speaks for itself, and most failures are of that kind.
        if failure.recovered and not failure.fault and failure.kind not in ROAMING_KINDS:
            yield JudgedFailure(failure, judge_failure(TriageCase(failure, FailureHistory((), (), {}))))
        else:
            need_evidence.append(failure)
    shared = _shared_verdicts(jobs, _mass_failures(need_evidence))
    yield from shared.values()
    rest = [failure for failure in need_evidence if failure not in shared]
    if rest:
        yield from map(partial(_judge, Evidence(jobs, rest)), rest)


def _judge(evidence: Evidence, failure: FailureFacts) -> JudgedFailure:
    """Judge one failure, and record which evidence beyond its test's history the rules look at."""
    case = evidence.case_of(failure)
    read: set[str] = set()

    def look_at(name: str, value: Any) -> Any:
        read.add(name)
        return value

    for name in BEYOND_HISTORY:
        setattr(case, name, SimpleLazyObject(partial(look_at, name, getattr(case, name))))
    explained = judge_failure(case)
    lanes = case.history.unreported_lanes if needs_passing_runs(failure) else ()
    return JudgedFailure(failure, explained, evidence.span_of(failure), lanes, case.proposal.fixes, read)


def may_share_verdict(failure: FailureFacts) -> bool:
    """Return whether a failure can have the verdict of another test's. A full disk is judged by their number."""
    return bool(failure.test) and not failure.recovered and failure.kind != FailureKind.DISK


def judge_on_histories(jobs: JobFactsCache, failures: Sequence[FailureFacts]) -> list[JudgedFailure]:
    """Judge failures on their tests' histories alone. Give them test by test.

    Those whose rules ask for more are left out. A regression's never do, once it has lasted two commits.
    """
    if not failures:
        return []
    evidence = Evidence(jobs, failures, histories_only=True)
    return [judged for judged in map(partial(_judge, evidence), failures) if not judged.read]


def _mass_failures(failures: Sequence[FailureFacts]) -> list[FailureFacts]:
    """Return the failures of the tests that failed with many others."""
    of_tests = list(filter(may_share_verdict, failures))
    sizes = Counter(failure.job for failure in of_tests)
    tests = {failure.test for failure in of_tests if sizes[failure.job] >= MIN_TESTS_TOGETHER}
    return [failure for failure in of_tests if failure.test in tests]


def _shared_verdicts(jobs: JobFactsCache, failures: Sequence[FailureFacts]) -> dict[FailureFacts, JudgedFailure]:
    """Judge one failure for each history and job, on that history alone, and give its verdict to the others."""
    if not failures:
        return {}
    times = [failure.job.at for failure in failures]
    span = TimeSpan(min(times) - MAX_EVIDENCE_SPAN, max(times) + MAX_EVIDENCE_SPAN)
    histories = number_histories(jobs, sorted({failure.test or "" for failure in failures}), span)
    groups: defaultdict[Hashable, list[FailureFacts]] = defaultdict(list)
    for failure in failures:
        groups[histories[failure.test], failure.job, failure.digest, failure.kind, failure.generic].append(failure)
    by_first = {group[0]: group for group in groups.values()}
    return {
        failure: replace(judged, sighting=failure)
        for judged in judge_on_histories(jobs, list(by_first))
        for failure in by_first[judged.sighting]
    }


def number_histories(jobs: JobFactsCache, tests: Sequence[str], span: TimeSpan) -> dict[str | None, int]:
    """Give each test a number, which those of one file share if they failed and passed alike in the same jobs."""
    stored = Failure.objects.filter(repository=jobs.repository, test__in=tests, happened_at__range=span).order_by()
    counts = list(stored.values_list(*HISTORY_COLUMNS).annotate(Count("test", distinct=True)))
    # A failure that all of the tests had tells none apart, and in a long regression nearly every one is such.
    mixed_jobs = {job_id for job_id, *_, count in counts if count < len(tests)}
    failed: defaultdict[str | None, set[Hashable]] = defaultdict(set)
    for row in stored.filter(job_id__in=mixed_jobs).values_list("test", *HISTORY_COLUMNS):
        failed[row[0]].add(row[1:])
    for (job_id, test, digest), fault in read_machine_faults(jobs.repository, span).items():
        failed[test].add((job_id, digest, fault))
    failed_jobs = jobs.of({job_id for job_id, *_ in counts})
    passed = reported_passes(jobs, span, [job for job in failed_jobs if not job.on_trunk], tests)
    numbers: dict[Hashable, int] = {}
    return {
        test: numbers.setdefault(
            (file_of(test), frozenset(failed[test]), frozenset(passed.get(test, ()))), len(numbers)
        )
        for test in tests
    }
