"""Finds the verdicts of a mass failure that new evidence leaves as they are, without judging each of them again.

One test is judged for all with its history, and the database compares the result with their stored verdicts.
"""

import heapq
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

from hud.ci.models import Failure
from hud.core.analysis.grouping import group_by
from hud.core.queries.batching import batches
from hud.triage.analysis.facts import MAX_EVIDENCE_SPAN, FailureFacts, TimeSpan
from hud.triage.analysis.similar_errors import file_of
from hud.triage.queries.duplicates import JsonList
from hud.triage.queries.job_facts import HISTORY_COLUMNS, JobFactsCache
from hud.triage.services.evidence import read_failure_facts
from hud.triage.services.failure_verdicts import failure_verdict_fields
from hud.triage.services.judging import judge_on_histories, may_share_verdict, number_histories

MIN_FAILURES = 500
MIN_EQUAL_TESTS = 10
"""With fewer failures or tests, looking costs more than judging them again."""
SAMPLE_SIZE = 500


def find_unchanged_verdicts(jobs: JobFactsCache, failure_ids: Collection[int], period: TimeSpan) -> set[int]:
    """Return the ids of failures that would get their stored verdicts again, though perhaps not all.

    Only those that happened within `period` are looked at.
    """
    unchanged: set[int] = set()
    if len(failure_ids) >= MIN_FAILURES:
        for ids_by_test in _mass_failures(jobs, failure_ids, period):
            unchanged |= _unchanged_among(jobs, ids_by_test, period)
    return unchanged


def _mass_failures(
    jobs: JobFactsCache, failure_ids: Collection[int], period: TimeSpan
) -> Iterator[dict[str, list[int]]]:
    """Yield the failures' ids by test, some tests at a time, where many tests of a file have equally many.

    Only samples are read from the table. The rest comes from the index of tests, which is much faster.
    """
    remaining = set(failure_ids)
    stored = Failure.objects.order_by()
    in_period = stored.filter(repository=jobs.repository, happened_at__range=period)
    while remaining:
        sample = heapq.nlargest(SAMPLE_SIZE, remaining)
        tests = set(stored.filter(id__in=sample).values_list("test", flat=True))
        rows = in_period.filter(test__in=tests).values_list("test").annotate(ids=JsonList("id"))
        wanted = ((test, remaining.intersection(ids)) for test, ids in rows)
        ids_by_test = {test: list(ids) for test, ids in wanted if test and ids}
        remaining.difference_update(sample, *ids_by_test.values())
        groups = group_by(sorted(ids_by_test.items()), lambda item: (file_of(item[0]), len(item[1]))).values()
        chosen = {test: ids for group in groups if len(group) >= MIN_EQUAL_TESTS for test, ids in group}
        if chosen:
            yield chosen


def _unchanged_among(jobs: JobFactsCache, ids_by_test: Mapping[str, Sequence[int]], period: TimeSpan) -> set[int]:
    """Return the ids of the failures whose stored verdicts are what the first test with their history gets now."""
    evidence_span = TimeSpan(period.since - MAX_EVIDENCE_SPAN, period.until + MAX_EVIDENCE_SPAN)
    histories = number_histories(jobs, list(ids_by_test), evidence_span)
    groups = [tests for tests in group_by(ids_by_test, histories.get).values() if len(tests) >= MIN_EQUAL_TESTS]
    failures: list[FailureFacts] = []
    for batch in batches(key for first, *_ in groups for key in sorted(ids_by_test[first])):
        failures += read_failure_facts(jobs, Failure.objects.filter(id__in=batch))
    failures.sort(key=lambda failure: failure.test or "")
    fields: defaultdict[str | None, dict[tuple[Any, ...], dict[str, Any]]] = defaultdict(dict)
    for judged in judge_on_histories(jobs, list(filter(may_share_verdict, failures))):
        failure = judged.sighting
        key = failure.job.id, failure.digest, failure.kind, failure.generic, failure.recovered
        fields[failure.test][key] = failure_verdict_fields(judged, judged.judgement)
    unchanged: set[int] = set()
    for tests in groups:
        if tests[0] in fields:
            ids = {key for test in tests for key in ids_by_test[test]}
            for job_ids in batches(_differing_jobs(jobs, tests, fields[tests[0]], period)):
                ids.difference_update(Failure.objects.filter(job__in=job_ids).order_by().values_list("id", flat=True))
            unchanged |= ids
    return unchanged


def _differing_jobs(
    jobs: JobFactsCache, tests: Sequence[str], fields: Mapping[tuple[Any, ...], Mapping[str, Any]], period: TimeSpan
) -> set[int]:
    """Return the ids of the jobs in which a failure of these tests has no `fields`, or a stored verdict that differs.

    `fields` are by a failure's `HISTORY_COLUMNS`. A waived or overruled verdict always differs.
    """
    names = list(next(iter(fields.values())))
    stored = Failure.objects.filter(repository=jobs.repository, test__in=tests, happened_at__range=period).order_by()
    variants = stored.values_list(*HISTORY_COLUMNS, *(f"judgement__{name}" for name in names)).distinct()
    size = len(HISTORY_COLUMNS)
    return {row[0] for row in variants if fields.get(row[:size]) != dict(zip(names, row[size:], strict=True))}
