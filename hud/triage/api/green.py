"""The `green-commit` route."""

from datetime import datetime

from django.http import HttpRequest
from ninja import Field, Query, Router, Schema
from ninja.errors import HttpError

from hud.ci.queries.selections import Selection
from hud.triage.queries.open_regressions import open_regressions
from hud.triage.queries.trunk_health import trunk_health
from hud.ui.api.base import get_repository_or_404

router = Router(tags=["trunk"])


class GreenFilter(Schema):
    branch: str = ""
    gpu: str = ""
    lane: list[str] = []


class GreenCommit(Schema):
    sha: str | None
    committed_at: datetime | None
    lanes: list[str]
    open_regressions: list[int] = Field(description="The open incidents that it has or may have, in any lane.")


@router.get("/{owner}/{repo}/green-commit", response=GreenCommit, operation_id="hud_api_green_green_commit")
def green_commit(request: HttpRequest, owner: str, repo: str, query: Query[GreenFilter]) -> object:
    """The newest trunk commit on which the lanes, by default all, passed. `lane` is as `jobs` gives it."""
    repository = get_repository_or_404(request, owner, repo)
    health = trunk_health(Selection.latest(repository, branch=query.branch, gpu=query.gpu.lower()))
    lanes = {item.lane.name: item.lane.pk for item in health.lanes}
    unknown = [name for name in query.lane if name not in lanes]
    if unknown:
        raise HttpError(422, f"The lane {unknown[0]!r} has no result on this branch.")
    commit = health.newest_green([lanes[name] for name in query.lane])
    branch = query.branch or repository.default_branch
    regressions = open_regressions(repository, branch, [commit.sha])[commit.sha] if commit else []
    return {
        "open_regressions": [regression.incident.pk for regression in regressions],
        "sha": commit and commit.sha,
        "committed_at": commit and commit.committed_at,
        "lanes": query.lane or list(lanes),
    }
