"""Finds the skips that wait for something that has happened: a ROCm version that runs, or an issue that has closed."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import timedelta
from urllib.parse import urlsplit

from django.db.models import Max

from hud.ci.models import Job
from hud.core.models import Repository
from hud.core.services.conventions import conventions
from hud.parity.analysis.stale import is_guard_met, linked_issues, version_key
from hud.parity.analysis.tally import Gap, commonest_reasons
from hud.parity.models import LinkedIssue
from hud.parity.queries.lane_runs import on_default_branch

RECENT = timedelta(days=3)


@dataclass(frozen=True)
class StaleSkip:
    """A skip reason that no longer holds, the number of tests that give it, and what has changed."""

    reason: str
    count: int
    cause: str


def github_host(repository: Repository) -> str:
    """Return the host of the repository's pages on GitHub, or nothing for a local one."""
    return urlsplit(repository.html_url).netloc.lower()


def newest_rocm(repository: Repository, gpu: str) -> str:
    """Return the highest ROCm version in the family's last three days on the default branch, or nothing."""
    jobs = Job.objects.filter(repository=repository, gpu=gpu)
    newest = jobs.aggregate(at=Max("created_at"))["at"]
    if not newest:
        return ""
    recent = jobs.filter(on_default_branch(repository), created_at__gte=newest - RECENT, rocm__gt="")
    return max(filter(None, recent.values_list("rocm", flat=True).distinct()), key=version_key, default="")


def stale_skips(repository: Repository, gpu: str, gaps: Iterable[Gap]) -> list[StaleSkip]:
    """Return the stale reasons among a family's gaps, the commonest first."""
    rocm = newest_rocm(repository, gpu)
    host = github_host(repository)
    issues = LinkedIssue.objects.filter(repository=repository, closed_at__isnull=False)
    closed = set(issues.values_list("name", "number"))
    stale = []
    for reason, count in commonest_reasons(gaps):
        linked = list(dict.fromkeys(linked_issues(reason, host)))
        if rocm and is_guard_met(reason, rocm, conventions().parity):
            stale.append(StaleSkip(reason, count, f"{gpu.upper()} runs ROCm {rocm}"))
        elif linked and closed.issuperset(linked):
            names = ", ".join(f"{name}#{number}" for name, number in linked)
            stale.append(StaleSkip(reason, count, f"Closed: {names}"))
    return stale
