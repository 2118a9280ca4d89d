"""Builds a job's one list of failures from its log, reports, annotations and step times.

A test that either its log or its report shows passing on a retry is flaky, unless the runner printed `FAILED
CONSISTENTLY` for it.
"""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from operator import attrgetter
from typing import Any

from django.db import transaction

from hud.ci.analysis.slow_steps import blame_slow_step, find_slow_step
from hud.ci.models import Failure, Job, JobLog, ReportedError
from hud.ci.models.jobs import steps_from_rows
from hud.ci.models.logs import signature_digest
from hud.ci.services.shared_texts import create_with_shared_texts
from hud.core import signals
from hud.core.models import Repository
from hud.sync.services.lane_moves import separate_schedule
from ingest.parsers.logs.evidence import merge_evidence
from ingest.parsers.logs.reproducing import safe_reproduce_command
from ingest.parsers.logs.rules import load_rules
from ingest.parsers.logs.successors import find_successors, with_corrected_id
from ingest.parsers.text import storable
from ingest.records import failures as records
from ingest.records.ci import Step
from ingest.records.results import Outcome, TestError

COMPARED_JOBS = 30
CONTENT_FIELDS = (
    "recovered",
    "kind",
    "test",
    "text",
    "error",
    "signature",
    "generic",
    "rule",
    "line",
    "excerpt_text",
    "reproduce",
)


def explanation_to_json(explanation: records.Explanation) -> dict[str, Any]:
    """Return what `JobLog.explanation` stores."""
    return {
        "failures": [_failure_to_json(failure) for failure in explanation.failures],
        "flaky": [_failure_to_json(failure) for failure in explanation.flaky],
        "stopped_early": explanation.stopped_early,
        "note": explanation.note,
        "hostname": explanation.environment.hostname,
    }


def explanation_from_json(stored: Mapping[str, Any]) -> records.Explanation:
    """Read `JobLog.explanation`, as this or an earlier version stored it."""
    return records.Explanation(
        failures=[_failure_from_json(item) for item in stored.get("failures", ())],
        flaky=[_failure_from_json(item) for item in stored.get("flaky", ())],
        environment=records.Environment(hostname=stored.get("hostname")),
        stopped_early=stored.get("stopped_early", False),
        note=stored.get("note", ""),
    )


@transaction.atomic(savepoint=False)
def rebuild_failures(repository: Repository, job_id: int) -> None:
    """Replace a job's `Failure` rows with what its log, reports and annotations now say together.

    The log and the reports arrive in any order; the lock makes the later one see both.
    """
    job = Job.objects.select_for_update().get(pk=job_id)
    log = JobLog.objects.filter(job=job).defer("chunks").first() or JobLog()
    errors = [
        TestError(error.test, Outcome(error.outcome), error.message, error.details, error.failed_tries)
        for error in ReportedError.objects.filter(report__job=job).order_by("test")
    ]
    annotations = log.annotations if job.failed else []
    rules = load_rules(repository.log_rules)
    merged = merge_evidence(explanation_from_json(log.explanation), errors, annotations, rules=rules)
    failures = merged.failures
    slow_step = find_slow_step(job.steps, _passing_steps(job)) if job.timed_out else None
    if slow_step:
        failures = blame_slow_step(failures, slow_step)
    _replace_rows(repository, job, failures, merged.flaky)
    if merged.stopped_early != job.stopped_early:
        Job.objects.filter(pk=job.pk).update(stopped_early=merged.stopped_early)
    separate_schedule(repository, job)
    signals.jobs_changed.send(repository=repository, job_ids=[job.id])


def _replace_rows(
    repository: Repository, job: Job, failures: Sequence[records.Failure], flaky: Sequence[records.Failure]
) -> None:
    """Store the job's failures unless they are unchanged, and announce which continue which."""
    entries = [*failures, *flaky]
    rows = [_row(job, position, entry, recovered=position >= len(failures)) for position, entry in enumerate(entries)]
    old_rows = list(job.failures.all())
    content = attrgetter(*CONTENT_FIELDS)
    if list(map(content, rows)) == list(map(content, old_rows)):
        return
    job.failures.all().delete()
    create_with_shared_texts(repository.pk, rows, "excerpt_text")
    if old_rows:
        successors = [
            (old_rows[old], [rows[index] for index in new]) for old, new in find_successors(old_rows, entries).items()
        ]
        signals.failures_replaced.send(repository=repository, job=job, successors=successors)


def _failure_to_json(failure: records.Failure) -> dict[str, Any]:
    return {name: storable(value) if isinstance(value, str) else value for name, value in asdict(failure).items()}


def _failure_from_json(stored: Mapping[str, Any]) -> records.Failure:
    excerpt = stored["excerpt"] and tuple(stored["excerpt"])
    failure = records.Failure(**{**stored, "kind": records.FailureKind(stored["kind"]), "excerpt": excerpt})
    return with_corrected_id(failure)


def _passing_steps(job: Job) -> list[Sequence[Step]]:
    """Return the steps of the lane's passing jobs that are nearest in time, on either side."""
    passing = Job.objects.passed().filter(lane_id=job.lane_id).values_list("step_rows", flat=True)
    before = passing.filter(created_at__lte=job.created_at).order_by("-created_at", "-id")[:COMPARED_JOBS]
    rows = list(before)
    rows += passing.filter(created_at__gt=job.created_at).order_by("created_at", "id")[: COMPARED_JOBS - len(rows)]
    return [steps_from_rows(steps) for steps in rows]


def _row(job: Job, position: int, failure: records.Failure, recovered: bool) -> Failure:
    first, last = failure.excerpt or (None, None)
    signature = storable(failure.signature)
    return Failure(
        repository_id=job.repository_id,
        job=job,
        position=position,
        recovered=recovered,
        happened_at=job.created_at,
        kind=failure.kind,
        test=failure.test and storable(failure.test),
        text=storable(failure.text),
        error=storable(failure.error),
        signature=signature,
        digest=signature_digest(signature),
        generic=failure.generic,
        rule=failure.rule,
        line=failure.line,
        excerpt_first=first,
        excerpt_last=last,
        excerpt_text=storable(failure.excerpt_text),
        reproduce=storable(safe_reproduce_command(failure.reproduce, failure.test, failure.excerpt_text)),
    )
