"""Judges failures, a few tests at a time, and stores what changed."""

from collections.abc import Collection, Mapping, Sequence
from datetime import datetime
from typing import Any

from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from hud.ci.models import Failure, Job
from hud.core.analysis.grouping import group_by
from hud.core.models import Repository
from hud.core.models.digests import digest_of
from hud.core.queries.batching import batches
from hud.core.services.bulk_save import save_changed
from hud.triage.analysis.facts import DAY, FailureFacts, sparse_evidence_span
from hud.triage.analysis.incidents import problem_key_of
from hud.triage.analysis.thresholds import RULES_VERSION
from hud.triage.analysis.verdict_types import ExplainedVerdict
from hud.triage.models import Change, Excuse, FailureVerdict, Overrule
from hud.triage.queries.job_facts import JobFactsCache
from hud.triage.queries.waivers import WaiverMatcher
from hud.triage.services.evidence import history_key, needs_passing_runs, read_failure_facts
from hud.triage.services.job_verdicts import overruled_fields, verdict_fields
from hud.triage.services.judging import OF_OTHER_TESTS, JudgedFailure, judge_failures
from ingest.records.results import split_test_id

HISTORIES_PER_BATCH = 200
FAILURES_PER_WRITE = 400
CHECKSUM_DIGITS = 15
"""Hex digits, which fit a signed 64-bit column."""
GROUPED_BY = ("problem", "problem_at", "cause", "good_job", "fixed_job", "like_job")


def update_failure_verdicts(
    jobs: JobFactsCache, failure_ids: Collection[int], changed: Collection[int]
) -> list[Change]:
    """Judge the failures and store their verdicts. `changed` are the ids of the jobs that the caller judges next.

    Return the `Change` rows that it stored for other jobs, whose verdicts must follow their failures'.
    """
    failures = []
    for ids in batches(failure_ids):
        failures += read_failure_facts(jobs, Failure.objects.filter(id__in=ids))
    by_history = group_by(failures, history_key)
    changes = []
    for keys in batches(sorted(by_history), HISTORIES_PER_BATCH):
        judged = list(judge_failures(jobs, [failure for key in keys for failure in by_history[key]]))
        changes += _save_all(jobs.repository, judged, changed)
    return changes


def _save_all(repository: Repository, judged: Sequence[JudgedFailure], changed: Collection[int]) -> list[Change]:
    """Store verdicts in batches, and return the `Change` rows stored for jobs that are not among `changed`."""
    if not judged:
        return []
    waivers = WaiverMatcher(repository, {item.sighting.test for item in judged if item.sighting.test})
    changes = []
    for batch in batches(judged, FAILURES_PER_WRITE):
        changes += _save(repository, batch, waivers, changed)
    return changes


@transaction.atomic
def _save(
    repository: Repository, judged: Sequence[JudgedFailure], waivers: WaiverMatcher, changed: Collection[int]
) -> list[Change]:
    """Apply waivers and overrules, store the verdicts, and mark the jobs and incidents that must follow them."""
    # Ingest takes the same lock before it replaces a job's failures.
    locked = Job.objects.select_for_update().filter(id__in={item.sighting.job.id for item in judged}).order_by("id")
    unstable = dict(locked.values_list("id", "unstable"))
    present = set(Failure.objects.filter(id__in=[item.sighting.id for item in judged]).values_list("id", flat=True))
    overrules = {
        (overrule.job_id, overrule.test or overrule.digest): overrule
        for overrule in Overrule.objects.filter(job_id__in=unstable).exclude(digest="")
    }
    verdicts = {}
    rows = {}
    for item in judged:
        failure = item.sighting
        if failure.id in present:
            job = failure.job
            verdicts[failure] = waivers.apply(item.judgement, failure, bool(unstable[job.id]), item.fixes)
            overrule = overrules.get((job.id, failure.test or failure.digest))
            rows[failure.id] = failure_verdict_fields(item, verdicts[failure], overrule)
    changed_rows = [
        FailureVerdict(failure_id=key, repository_id=repository.id, **rows[key]) for key in _differing(rows)
    ]
    written = save_changed(FailureVerdict, changed_rows, leave=["incident"])
    _record_excuses(repository, verdicts)

    job_ids = {failure.id: failure.job.id for failure in verdicts}
    regrouped = []
    for old, new in written:
        if old is None:
            regrouped.append(new)
        elif any(getattr(old, name) != getattr(new, name) for name in GROUPED_BY):
            regrouped += [old, new]
    other_jobs = {job_ids[new.pk] for _, new in written} - set(changed)
    changes = [Change(repository=repository, kind=Change.Kind.JOB_VERDICT, key=str(job_id)) for job_id in other_jobs]
    Change.objects.bulk_create([*changes, *_problem_changes(repository, regrouped)])
    return changes


def _differing(rows: Mapping[int, Mapping[str, Any]]) -> list[int]:
    """Return the ids of the failures whose stored verdicts differ from these fields, without building models."""
    names = list(next(iter(rows.values()), ()))
    stored = {key: values for key, *values in FailureVerdict.objects.filter(pk__in=rows).values_list("pk", *names)}
    return [key for key, fields in rows.items() if stored.get(key) != [fields[name] for name in names]]


def _problem_changes(repository: Repository, verdicts: Sequence[FailureVerdict]) -> list[Change]:
    """Return unsaved `Change` rows that mark each problem at the first and last time of these verdicts."""
    times: dict[str, list[datetime]] = {}
    for verdict in verdicts:
        if verdict.problem_at:
            times.setdefault(verdict.problem, []).append(verdict.problem_at)
    return [
        Change(repository=repository, kind=Change.Kind.PROBLEM, key=problem, at=at)
        for problem in times
        for at in {min(times[problem]), max(times[problem])}
    ]


def failure_verdict_fields(
    judged: JudgedFailure, explained: ExplainedVerdict, overrule: Overrule | None = None
) -> dict[str, Any]:
    """Return the fields of a failure's verdict, with its problem and the evidence that it read."""
    failure = judged.sighting
    problem, problem_at = problem_key_of(failure, explained) or ("", None)
    test_file, _ = split_test_id(failure.test or "")
    reads_results = failure.test and judged.span and needs_passing_runs(failure)
    fields = {
        "evidence": {},
        "overruled": False,
        **(overruled_fields(overrule) if overrule else verdict_fields(explained)),
        "rules_version": RULES_VERSION,
        "cause": explained.cause,
        "machine": explained.machine,
        "good_job": explained.good_job.id if explained.good_job else None,
        "fixed_job": explained.fixed_job.id if explained.fixed_job else None,
        "fixed_at": explained.fixed_job.at if explained.fixed_job else None,
        "like_job": explained.like_job.id if explained.like_job else None,
        "problem": str(problem),
        "problem_at": problem_at,
        "reads_from": judged.span.since if judged.span else None,
        "reads_until": judged.span.until if judged.span else None,
        "reads_lanes": _lane_entries(judged.lanes) or None,
        "reads_other_tests": not OF_OTHER_TESTS.isdisjoint(judged.read),
        "reads_sparse_trunk": judged.span == sparse_evidence_span(failure.job.at),
    }
    # Without the file's name, so that equal tests of different files have one checksum.
    facts = failure.job.id, failure.digest, failure.kind, failure.generic, failure.recovered
    checksum = int(digest_of(*facts, *fields.values(), bool(reads_results))[:CHECKSUM_DIGITS], 16)
    return {**fields, "reads_file": test_file if reads_results else None, "checksum": checksum}


def _lane_entries(lanes: Mapping[int, Collection[int | None]]) -> list[int | list[int]]:
    """Return lanes and their shards in the form of `FailureVerdict.reads_lanes`."""
    return [[lane, *sorted(filter(None, shards))] if all(shards) else lane for lane, shards in sorted(lanes.items())]


def _record_excuses(repository: Repository, verdicts: Mapping[FailureFacts, ExplainedVerdict]) -> None:
    """Store the first excuse of each pull request failure, and delete a backfilled one that no longer holds."""
    on_pulls = [failure for failure in verdicts if failure.job.pull and failure.job.failed and not failure.recovered]
    of_tests = Q(test=None) | Q(test__in={failure.test for failure in on_pulls})
    stored = Excuse.objects.filter(of_tests, job_id__in={failure.job.id for failure in on_pulls})
    rows = stored.values_list("id", "live", "job_id", "test", "digest", named=True)
    known = {(row.job_id, row.test, row.digest): row for row in rows}
    now = timezone.now()
    added = []
    dropped = []
    for failure in on_pulls:
        explained = verdicts[failure]
        earlier = known.get((failure.job.id, failure.test, failure.digest))
        if earlier and explained.verdict.blocks and not earlier.live:
            dropped.append(earlier.id)
        elif not earlier and not explained.verdict.blocks:
            added.append(
                Excuse(
                    repository=repository,
                    job_id=failure.job.id,
                    pull=failure.job.pull or 0,
                    test=failure.test,
                    digest=failure.digest,
                    verdict=explained.verdict,
                    reason=explained.reason,
                    given_at=now,
                    live=now - failure.job.began <= DAY,
                )
            )
    Excuse.objects.filter(id__in=dropped).delete()
    Excuse.objects.bulk_create(added)
