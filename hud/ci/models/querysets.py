"""The QuerySets of runs and jobs. `conditions` has the same filters for use across a relation."""

from typing import TYPE_CHECKING, Self

from django.db.models import Q, QuerySet

from hud.ci.models import conditions

if TYPE_CHECKING:
    from hud.ci.models.jobs import Job, Run  # noqa: F401


class RunQuerySet(QuerySet["Run"]):
    """Filters on workflow runs."""

    def finished(self) -> Self:
        """Keep the runs that have ended in any way."""
        return self.filter(conditions.finished())

    def unfinished(self) -> Self:
        """Keep the runs that are queued or running."""
        return self.exclude(conditions.finished())

    def without_result(self) -> Self:
        """Keep the runs that keep their commit pending: unfinished, cancelled, awaiting approval or stale."""
        return self.filter(~conditions.finished() | Q(conclusion__in=("cancelled", "action_required", "stale")))

    def on_trunk(self) -> Self:
        """Keep the runs of the commits of a trunk branch."""
        return self.filter(conditions.on_trunk())

    def on_any_branch(self) -> Self:
        """Keep the runs of trunk or any other branch, and so not of pull requests."""
        return self.filter(conditions.on_any_branch())

    def of_named_commit(self) -> Self:
        """Keep the runs that test the commit that they name."""
        return self.filter(conditions.of_named_commit())


class JobQuerySet(QuerySet["Job"]):
    """Filters on jobs."""

    def finished(self) -> Self:
        """Keep the jobs that have ended in any way."""
        return self.filter(conditions.finished())

    def unfinished(self) -> Self:
        """Keep the jobs that are queued or running."""
        return self.exclude(conditions.finished())

    def passed(self) -> Self:
        """Keep the jobs that succeeded."""
        return self.filter(conditions.passed())

    def passed_or_failed(self) -> Self:
        """Keep the jobs that have a result: not those that were cancelled or skipped, or are still running."""
        return self.filter(conditions.passed_or_failed())

    def not_skipped(self) -> Self:
        """Leave out the jobs that their workflow skipped."""
        return self.filter(conditions.not_skipped())

    def on_trunk(self) -> Self:
        """Keep the jobs of the commits of a trunk branch."""
        return self.filter(conditions.on_trunk())

    def on_any_branch(self) -> Self:
        """Keep the jobs of trunk or any other branch, and so not of pull requests."""
        return self.filter(conditions.on_any_branch())

    def of_named_commit(self) -> Self:
        """Keep the jobs that test the commit that they name."""
        return self.filter(conditions.of_named_commit())

    def not_deleted(self) -> Self:
        """Leave out the jobs of deleted runs, but for the failed ones: deleting a run excuses nothing."""
        return self.exclude(run__deleted=True, failed=False)

    def not_from_fork(self) -> Self:
        """Leave out the jobs that ran a fork's code."""
        return self.filter(conditions.not_from_fork())

    def verifications(self) -> Self:
        """Keep the jobs that only repeat disabled tests."""
        return self.filter(conditions.verifications())

    def not_verifications(self) -> Self:
        """Leave out the jobs that only repeat disabled tests."""
        return self.filter(conditions.not_verifications())

    def evidence(self) -> Self:
        """Keep the jobs that test the commit that they name, and not with disabled tests alone."""
        return self.filter(conditions.evidence())
