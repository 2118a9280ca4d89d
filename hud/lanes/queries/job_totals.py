"""Counts a selection's jobs by lane, GPU family and day."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import date
from typing import NamedTuple

from django.db.models import Count, DateField, Q, Sum
from django.db.models.functions import Cast

from hud.ci.models import Lane, conditions
from hud.ci.queries.selections import Selection
from hud.lanes.queries.job_metrics import ENDS_BEFORE_START, GPU_SECONDS
from hud.triage.queries.cached_figures import CachedFigure, all_and_trunk


class JobTotals(NamedTuple):
    """The jobs of one lane and GPU family that were created on one UTC day."""

    lane: int
    config: str | None
    gpu: str | None
    day: date
    passed: int
    failed: int
    skipped: int
    """They end before they start, and are in no other count."""
    gpu_seconds: int | None
    branch: str = ""
    """The branch that was selected, if any."""


def job_totals(selection: Selection) -> list[JobTotals]:
    """Count the selected jobs that have ended, other than those that their workflow skipped.

    Rollups of runs cannot give these, since a re-run or a late job is created after its run.
    """
    # The totals are by lane and GPU family, so those of all jobs serve these filters too.
    cached = JOB_TOTALS.cached(replace(selection, gpu="", config="", workflows=(), lanes=()))
    return _count_jobs(selection) if cached is None else list(filter(selection.group_filter(), cached))


def _count_jobs(selection: Selection) -> list[JobTotals]:
    jobs = selection.jobs().finished().not_skipped()
    # On SQLite, `TruncDate` would call Python for each job.
    rows = jobs.values_list("lane_id", "gpu", Cast("created_at", DateField())).annotate(
        passed_jobs=Count("id", filter=conditions.passed() & Q(failed=False) & ~ENDS_BEFORE_START),
        failed_jobs=Count("id", filter=Q(failed=True) & ~ENDS_BEFORE_START),
        skipped=Count("id", filter=ENDS_BEFORE_START),
        seconds=Sum(GPU_SECONDS),
    )
    configs = dict(Lane.objects.filter(repository=selection.repository).values_list("id", "config"))
    return [JobTotals._make((lane, configs.get(lane), *rest, selection.branch)) for lane, *rest in rows]


JOB_TOTALS = CachedFigure("job totals", _count_jobs, all_and_trunk)


def add_up(totals: Iterable[JobTotals]) -> dict[str, float | None]:
    """Return the fields of `LaneTotals` that count jobs."""
    groups = list(totals)
    passed = sum(group.passed for group in groups)
    failed = sum(group.failed for group in groups)
    seconds = [group.gpu_seconds for group in groups if group.gpu_seconds is not None]
    return {
        "passed_jobs": passed,
        "failed_jobs": failed,
        "skipped_jobs": sum(group.skipped for group in groups),
        "pass_rate": passed / (passed + failed) if passed + failed else None,
        "gpu_hours": sum(seconds) / 3600 if seconds else None,
    }
