"""Finds the verdicts of a mass failure that new evidence leaves as they are, without judging each of them again.

One test is judged for all that have its history and its stored verdicts.
"""

import json
from collections.abc import Collection, Iterator, Sequence

from django.db.models import TextField, Value
from django.db.models.functions import Cast, Coalesce, Concat

from hud.ci.models import Failure
from hud.core.queries.batching import batches
from hud.triage.analysis.facts import MAX_EVIDENCE_SPAN, FailureFacts, TimeSpan
from hud.triage.queries.duplicates import MIN_EQUAL_TESTS, EqualTests
from hud.triage.queries.job_facts import HISTORY_COLUMNS, JobFactsCache
from hud.triage.services.evidence import read_failure_facts
from hud.triage.services.failure_verdicts import failure_verdict_fields
from hud.triage.services.judging import group_by_failures, judge_on_histories, may_share_verdict, split_by_history

MIN_FAILURES = 500
"""With fewer, looking costs more than judging them again."""
SAMPLE_SIZE = 500
CHECKSUM = Coalesce(
    Cast("judgement__checksum", TextField()),
    Concat(*(part for column in HISTORY_COLUMNS for part in (column, Value(" "))), output_field=TextField()),
)
"""A failure's facts and stored verdict as one value; or only its facts, until it has a checksum."""


def find_unchanged_verdicts(jobs: JobFactsCache, failure_ids: Collection[int], period: TimeSpan) -> set[int]:
    """Return the ids of failures that would get their stored verdicts again, though perhaps not all.

    The failures must have happened within `period`.
    """
    span = TimeSpan(period.since - MAX_EVIDENCE_SPAN, period.until + MAX_EVIDENCE_SPAN)
    unchanged: set[int] = set()
    for groups in _mass_failures(jobs, failure_ids, span):
        groups = _large(split_by_history(jobs, groups, span))
        confirmed = _confirmed(jobs, groups, failure_ids)
        for group in groups:
            unchanged.update(*(ids for ids in zip(*group.ids.values(), strict=True) if ids[0] in confirmed))
    return unchanged


def _mass_failures(jobs: JobFactsCache, failure_ids: Collection[int], span: TimeSpan) -> Iterator[list[EqualTests]]:
    """Yield, some at a time, the large groups among the failures' tests that failed alike and have equal verdicts."""
    remaining = set(failure_ids)
    while len(remaining) >= MIN_FAILURES:
        sample = sorted(remaining)[-SAMPLE_SIZE:]
        tests = set(Failure.objects.filter(id__in=sample).order_by().values_list("test", flat=True))
        groups = group_by_failures(jobs, tests, span, [CHECKSUM])
        remaining.difference_update(sample, *(ids for group in groups for ids in group.ids.values()))
        yield _large(groups)


def _large(groups: Sequence[EqualTests]) -> list[EqualTests]:
    return [group for group in groups if len(group.ids) >= MIN_EQUAL_TESTS]


def _confirmed(jobs: JobFactsCache, groups: Sequence[EqualTests], wanted: Collection[int]) -> set[int]:
    """Return the ids of the first tests' wanted failures whose histories alone give their stored verdicts again.

    A waived or overruled verdict is never among them.
    """
    # Not read again, since another worker may have judged the first test since then, and not the others.
    stored = {
        key: checksum
        for group in groups
        for key, checksum in zip(group.ids[group.first], json.loads(group.columns[0]), strict=True)
        if key in wanted
    }
    failures: list[FailureFacts] = []
    for ids in batches(stored):
        failures += filter(may_share_verdict, read_failure_facts(jobs, Failure.objects.filter(id__in=ids)))
    failures.sort(key=lambda failure: failure.test or "")
    return {
        judged.sighting.id
        for judged in judge_on_histories(jobs, failures)
        if stored[judged.sighting.id] == str(failure_verdict_fields(judged, judged.judgement)["checksum"])
    }
