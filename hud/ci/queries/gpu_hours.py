"""The one definition of how many GPUs a job held, and so of its GPU-hours.

The expressions take the path from the queried model to its job, as those of `conditions` do.
"""

from django.db.models import BigIntegerField, Case, Expression, ExpressionWrapper, IntegerField, Q, QuerySet, When
from django.db.models.functions import Cast, Coalesce, NullIf

from hud.ci.models import Job


def gpus_held(path: str = "") -> Expression:
    """Return a job's number of GPUs: its label's, or else its usage log's, or else one if it ran on a GPU family.

    It is null for a job without GPUs.
    """
    at_least_one = Case(When(Q(**{f"{path}gpu__isnull": False}), then=1))
    return Coalesce(NullIf(f"{path}gpu_count", 0), f"{path}monitored_gpus", at_least_one, output_field=IntegerField())


def gpu_seconds(path: str = "") -> Expression:
    """Return a job's duration times its GPUs. It is null if it has no GPU or no duration."""
    return ExpressionWrapper(Cast(f"{path}duration_seconds", BigIntegerField()) * gpus_held(path), BigIntegerField())


def gpu_hours_by_job(jobs: QuerySet[Job]) -> dict[int, float]:
    """Return each job's GPU-hours by id, with 0 for one that has none."""
    return {job_id: (seconds or 0) / 3600 for job_id, seconds in jobs.values_list("id", gpu_seconds())}
