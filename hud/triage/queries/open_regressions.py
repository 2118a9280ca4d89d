"""The open regressions that a trunk commit has in it, whichever lanes it passed."""

from collections.abc import Collection
from typing import NamedTuple

from hud.ci.models import TrunkCommit
from hud.core.models import Repository
from hud.triage.models import Incident


class CommitRegression(NamedTuple):
    """An open regression that began at or before a commit."""

    incident: Incident
    is_certain: bool
    """False if the commit lies between the last pass and the first failure, so the culprit may be a later one."""


def open_regressions(repository: Repository, branch: str, shas: Collection[str]) -> dict[str, list[CommitRegression]]:
    """Return, by SHA, the branch's open regressions that each commit has or may have, the certain ones first."""
    unresolved = Incident.objects.filter(repository=repository, resolved_at=None, withdrawn=False)
    incidents = list(unresolved.filter(kind="regression", branch=branch).order_by("first_seen", "id")) if shas else []
    bounds = {sha for item in incidents for sha in (item.last_good_sha, item.first_bad_sha, item.fix_sha)}
    # Commits are indexed by repository and SHA.
    commits = TrunkCommit.objects.filter(commit__repository=repository, branch=branch, commit__sha__in={*shas, *bounds})
    positions = dict(commits.values_list("commit__sha", "position")) if incidents else {}

    def in_commit(position: int) -> list[CommitRegression]:
        regressions = []
        for incident in incidents:
            first_bad = positions.get(incident.first_bad_sha, 0)
            is_certain = first_bad <= position
            is_fixed = positions.get(incident.fix_sha, position + 1) <= position
            if not is_fixed and positions.get(incident.last_good_sha, -1) < position:
                regressions.append(CommitRegression(incident, is_certain))
        return sorted(regressions, key=lambda regression: not regression.is_certain)

    return {sha: in_commit(positions[sha]) if sha in positions else [] for sha in shas}
