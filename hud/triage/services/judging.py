"""Judges a batch of failures. Where many tests fail together, those with one history share a verdict."""

from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from django.utils.functional import SimpleLazyObject

from hud.ci.models import Failure, conditions
from hud.core.analysis.grouping import group_by
from hud.triage.analysis.cases import TriageCase
from hud.triage.analysis.edits import edited_test_file
from hud.triage.analysis.facts import MAX_EVIDENCE_SPAN, FailureFacts, TimeSpan
from hud.triage.analysis.history import FailureHistory
from hud.triage.analysis.infrastructure import ROAMING_KINDS
from hud.triage.analysis.similar_errors import file_of
from hud.triage.analysis.verdict_types import ExplainedVerdict
from hud.triage.analysis.verdicts import judge_failure
from hud.triage.queries.duplicates import EqualTests, group_equal_tests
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

    `span` and `lanes` are the period and each lane's shards that the verdict read. `fixes` are the issues that its pull
    request claims to fix. `read` has those of `BEYOND_HISTORY` that the rules looked at.
    """

    sighting: FailureFacts
    judgement: ExplainedVerdict
    span: TimeSpan | None = None
    lanes: Mapping[int, Collection[int | None]] = field(default_factory=dict)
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
    lanes = case.history.unreported_shards if needs_passing_runs(failure) else {}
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
    equal = split_by_history(jobs, group_by_failures(jobs, {failure.test for failure in failures}, span), span)
    histories = {test: number for number, group in enumerate(equal) for test in group.ids}
    groups: defaultdict[Hashable, list[FailureFacts]] = defaultdict(list)
    for failure in failures:
        # A test has no history if ingest has just deleted its failure.
        history = histories.get(failure.test or "", failure.test)
        groups[history, failure.job, failure.digest, failure.kind, failure.generic].append(failure)
    by_first = {group[0]: group for group in groups.values()}
    return {
        failure: replace(judged, sighting=failure)
        for judged in judge_on_histories(jobs, list(by_first))
        for failure in by_first[judged.sighting]
    }


def group_by_failures(
    jobs: JobFactsCache, tests: Collection[str | None], span: TimeSpan, columns: Sequence[Any] = HISTORY_COLUMNS
) -> list[EqualTests]:
    """Group the tests that failed alike in the same jobs, as far as `columns` tell."""
    stored = Failure.objects.filter(repository=jobs.repository, test__in=tests, happened_at__range=span)
    groups, _ = group_equal_tests(stored, "test", columns)
    return groups


def split_by_history(jobs: JobFactsCache, groups: Sequence[EqualTests], span: TimeSpan) -> list[EqualTests]:
    """Split groups of tests that failed alike by the rest of their histories: passes, machine faults and edits."""
    alone = [group for group in groups if len(group.ids) == 1]
    groups = [group for group in groups if len(group.ids) > 1]
    if not groups:
        return alone
    stored = Failure.objects.filter(repository=jobs.repository, happened_at__range=span).order_by()
    of_firsts = stored.filter(test__in=[group.first for group in groups]).exclude(conditions.on_trunk("job__"))
    off_trunk = jobs.of(set(of_firsts.values_list("job_id", flat=True)))
    tests = [test for group in groups for test in group.ids]
    passed = reported_passes(jobs, span, off_trunk, tests)
    faults: defaultdict[str | None, set[Hashable]] = defaultdict(set)
    for (job_id, test, digest), fault in read_machine_faults(jobs.repository, span).items():
        faults[test].add((job_id, digest, fault))
    files = {path for job in off_trunk for path in job.files}
    edited = {file for file, (test, *_) in group_by(tests, file_of).items() if edited_test_file(test, files)}

    def history(test: str) -> Hashable:
        return frozenset(passed.get(test, ())), frozenset(faults[test]), file_of(test) in edited and file_of(test)

    return alone + [
        EqualTests({test: ids[test] for test in equal}, columns)
        for ids, columns in groups
        for equal in group_by(ids, history).values()
    ]
