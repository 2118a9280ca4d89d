"""Changes which branches count as trunk, what they are compared with, and which bots are trusted."""

from django.db import transaction

from hud.core.models import Repository
from hud.releases.queries.branches import related_repositories
from hud.releases.services.comments import delete_untrusted_comments
from hud.releases.services.scheduling import (
    backports_changed,
    poll_releases,
    request_branch_comparison,
)
from hud.sync.services.repositories import save_trunk_branches

FIELDS = ["release_branches", "upstream", "bot_accounts", "tracker_url", "ticket_projects"]


@transaction.atomic
def save_release_settings(repository: Repository) -> None:
    """Save the repository's release settings, and update or queue everything that depends on them."""
    before = Repository.objects.get(pk=repository.pk)
    save_trunk_branches(repository, repository.release_branches)
    repository.save(update_fields=FIELDS)
    delete_untrusted_comments(repository)
    if not repository.local:
        poll_releases(repository)
    backports_changed(repository)
    for relative in {*related_repositories(before), *related_repositories(repository)}:
        request_branch_comparison(relative)
