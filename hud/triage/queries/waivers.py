"""Waivers, as pages list them and as the rules take them."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import datetime

from django.db.models import Q, QuerySet
from django.db.models.functions import Coalesce
from django.utils import timezone

from hud.ci.models import Lane
from hud.core.models import Repository
from hud.core.queries.batching import batches
from hud.core.services.conventions import conventions
from hud.triage.analysis.facts import FailureFacts, JobFacts
from hud.triage.analysis.verdict_types import ExplainedVerdict
from hud.triage.analysis.verdicts import apply_waiver
from hud.triage.analysis.waiver_endings import MAX_WARNING_TIME, warning_time
from hud.triage.analysis.waivers import LaneName, WaiverFacts, find_covering_waiver
from hud.triage.models import Waiver

FIELDS = ("id", "opened_at", "closed_at", "job_name", "test", "platforms", "issue", "owner", "signatures")


def open_waivers(repository: Repository | int) -> QuerySet[Waiver]:
    """Return the waivers in force, newest first.

    Those with `disables=True` and a `test` are disabled tests; `matches_test` matches them to test ids.
    """
    waivers = Waiver.objects.filter(repository=repository, closed_at=None)
    return waivers.exclude(expires_at__lte=timezone.now()).order_by("-opened_at", "id")


def ended_waivers(repository: Repository) -> QuerySet[Waiver]:
    """Return the waivers that have ended or expired, the latest to end first."""
    waivers = Waiver.objects.filter(repository=repository).annotate(end=Coalesce("closed_at", "expires_at"))
    return waivers.filter(Q(closed_at__isnull=False) | Q(expires_at__lte=timezone.now())).order_by("-end", "id")


def expiring_waivers(waivers: QuerySet[Waiver]) -> list[Waiver]:
    """Return those of the waivers that are open, and so near their expiry that their owners are warned."""
    now = timezone.now()
    near = waivers.filter(closed_at=None, expires_at__gt=now, expires_at__lte=now + MAX_WARNING_TIME)
    return [waiver for waiver in near if waiver.expires_at and warning_time(waiver.opened_at, waiver.expires_at) <= now]


def unwaived_tests(repository: Repository, tests: Sequence[str]) -> list[str]:
    """Return those of the tests that have no open local waiver."""
    waived = set(open_waivers(repository).filter(issue=None).values_list("test", flat=True))
    return [test for test in tests if test not in waived]


def lane_names(repository: Repository) -> dict[int, LaneName]:
    """Return the name of each of the repository's lanes, by id."""
    rows = Lane.objects.filter(repository=repository).values_list("id", "workflow", "prefix", "config", "mode")
    known_modes = conventions().jobs.modes
    return {
        lane_id: LaneName(workflow, prefix, config, mode, known_modes)
        for lane_id, workflow, prefix, config, mode in rows
    }


class WaiverMatcher:
    """Finds the waiver that covers a job, or one of the given tests in it: now, or `as_of` a past time."""

    def __init__(self, repository: Repository, tests: Collection[str] = (), as_of: datetime | None = None) -> None:
        stored = Waiver.objects.filter(repository=repository)
        if as_of:
            stored = stored.filter(opened_at__lte=as_of)
        waivers = stored.values_list(*FIELDS)
        self._of_jobs = [WaiverFacts(*row) for row in waivers.filter(test="")]
        self._of_tests: dict[str, list[WaiverFacts]] = {}
        for names in batches({name for test in tests for name in waiver_names_for_test(test)}):
            for row in waivers.filter(test__in=names):
                waiver = WaiverFacts(*row)
                self._of_tests.setdefault(waiver.test, []).append(waiver)
        self._lanes = lane_names(repository) if self._of_jobs or self._of_tests else {}

    def of(self, job: JobFacts, test: str | None = None, signature: str | None = None) -> WaiverFacts | None:
        """Return the waiver that covers the job, or `test` in it with this error, if any."""
        of_test = (waiver for name in waiver_names_for_test(test or "") for waiver in self._of_tests.get(name, ()))
        lane = self._lanes.get(job.lane)
        return find_covering_waiver([*self._of_jobs, *of_test], job, lane, test, signature) if lane else None

    def apply(
        self, explained: ExplainedVerdict, failure: FailureFacts, unstable: bool, fixes: Collection[int]
    ) -> ExplainedVerdict:
        """Apply the waivers to a failure's verdict. If it still blocks and its test has a waiver, say why."""
        explained = apply_waiver(explained, self.of(failure.job, failure.test, failure.signature), unstable, fixes)
        of_other_errors = self.of(failure.job, failure.test) if explained.verdict.blocks else None
        if of_other_errors and of_other_errors.signatures:
            reason = f"{explained.reason} The test's waiver covers other errors."
            return replace(explained, reason=reason, waiver=of_other_errors.id)
        return explained


def waiver_names_for_test(test: str) -> set[str]:
    """Return the names by which a waiver may name a test: its id, and each tail of its `::` parts."""
    parts = test.split("::")
    return {"::".join(parts[start:]) for start in range(len(parts))} - {""}
