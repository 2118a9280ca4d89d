"""Conditions on jobs that many queries share, as `Q` objects.

Each takes the path from the queried model to its job: `Failure.objects.filter(conditions.evidence("job__"))`. A query
of jobs themselves uses the `JobQuerySet` method of the same name.
"""

from django.db.models import F, Q

from hud.core.services.conventions import conventions
from ingest.records.ci import COMPLETED, Origin

BRANCH_ORIGINS = (Origin.TRUNK, Origin.BRANCH)


def finished(path: str = "") -> Q:
    """Match jobs, or runs, that have ended in any way."""
    return _condition(path, status=COMPLETED)


def passed(path: str = "") -> Q:
    """Match jobs that succeeded."""
    return _condition(path, conclusion="success")


def passed_or_failed(path: str = "") -> Q:
    """Match jobs that have a result: not those that were cancelled or skipped, or are still running."""
    return _condition(path, failed=True) | passed(path)


def not_skipped(path: str = "") -> Q:
    """Match every job but those that their workflow skipped."""
    return ~_condition(path, conclusion="skipped")


def ends_before_start(path: str = "") -> Q:
    """Match jobs whose times cannot be right. They are counted apart, and are in no other figure."""
    has_times = _condition(path, started_at__isnull=False, completed_at__isnull=False)
    return has_times & _condition(path, completed_at__lt=F(f"{path}started_at"))


def on_trunk(path: str = "") -> Q:
    """Match jobs, or runs, of the commits of a trunk branch."""
    return _condition(path, origin=Origin.TRUNK)


def on_any_branch(path: str = "") -> Q:
    """Match jobs, or runs, of trunk or any other branch, and so not of pull requests."""
    return _condition(path, origin__in=BRANCH_ORIGINS)


def of_named_commit(path: str = "") -> Q:
    """Match jobs, or runs, that test the commit that they name, unlike those that a comment or another run started."""
    return ~_condition(path, origin=Origin.OTHER)


def not_from_fork(path: str = "") -> Q:
    """Match jobs whose code is the repository's. A fork's job can print or report whatever it likes."""
    return _condition(path, run__from_fork=False)


def verifications(path: str = "") -> Q:
    """Match jobs that only repeat disabled tests, by the conventions' `verification_modes`."""
    return _condition(path, lane__mode__in=conventions().jobs.verification_modes)


def not_verifications(path: str = "") -> Q:
    """Match every job but those that only repeat disabled tests."""
    return ~verifications(path)


def evidence(path: str = "") -> Q:
    """Match jobs whose results say something about their commit: they test it, and not with disabled tests alone."""
    return of_named_commit(path) & not_verifications(path)


def _condition(path: str, **lookups: object) -> Q:
    return Q(**{path + lookup: value for lookup, value in lookups.items()})
