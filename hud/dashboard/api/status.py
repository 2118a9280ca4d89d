"""The route that starts a sync."""

from django.http import HttpRequest
from ninja import Router, Status
from ninja.errors import HttpError

from hud.accounts.queries import may_administer
from hud.accounts.services.tokens import token_has_right
from hud.github.services.budget import clear_pauses
from hud.sync.services.repositories import request_sync
from hud.ui.api.changes import TRIAGE, requested_change, token_of

router = Router(tags=["status"])


@router.post("/{owner}/{repo}/sync", response={202: None}, auth=TRIAGE)
def start_sync(request: HttpRequest, owner: str, repo: str) -> object:
    """Queue a sync, ending any pause and retrying the work that had failed. The token's maker must administer."""
    if not token_has_right(token_of(request), may_administer):
        raise HttpError(403, "Only an administrator's token may start a sync.")
    with requested_change(request) as (repository, _):
        clear_pauses()
        request_sync(repository, repository.polled_at or repository.since)
    return Status(202, None)
