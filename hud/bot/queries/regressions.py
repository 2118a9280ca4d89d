"""The regressions that a rebase would take in, or that a revert would answer."""

from django.db.models import QuerySet

from hud.ci.models import TrunkCommit
from hud.core.models import Repository
from hud.triage.models import Incident


def open_regressions(repository: Repository) -> QuerySet[Incident]:
    """Return the open regressions, oldest first."""
    regressions = Incident.objects.filter(repository=repository, kind="regression", withdrawn=False, merged_into=None)
    return regressions.filter(resolved_at=None).order_by("first_seen", "id")


def regressions_after(repository: Repository, branch: str, sha: str) -> list[Incident]:
    """Return a branch's open regressions that began after this commit. One that is not stored is older than all."""
    commits = TrunkCommit.objects.filter(repository=repository, branch=branch)
    position = commits.filter(commit__sha=sha).values_list("position", flat=True).first()
    later = commits if position is None else commits.filter(position__gt=position)
    return list(open_regressions(repository).filter(branch=branch, first_bad_sha__in=later.values("commit__sha")))


def regressions_suspecting(repository: Repository, sha: str) -> list[Incident]:
    """Return the open regressions that have this commit among their suspects."""
    return [incident for incident in open_regressions(repository) if sha in incident.suspect_commits]
