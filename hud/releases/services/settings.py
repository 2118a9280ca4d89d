"""Changes which branches count as trunk, what they are compared with, and which bots are trusted."""

from django.db import transaction

from hud.ci.models import Job, PullRequest, Run, TrunkCommit
from hud.core.models import Repository
from hud.core.queries.batching import batches
from hud.core.services import queue
from hud.releases.queries.branches import related_repositories
from hud.releases.services.comments import delete_untrusted_comments
from hud.releases.services.scheduling import (
    backports_changed,
    branch_commits_work,
    poll_releases,
    request_branch_comparison,
)
from hud.sync.services.pulls import update_target_branches
from hud.triage.services.changes import request_reanalysis
from ingest.records.ci import Origin

FIELDS = ["release_branches", "upstream", "bot_accounts", "tracker_url", "ticket_projects"]


@transaction.atomic
def save_release_settings(repository: Repository) -> None:
    """Save the repository's release settings, and update or queue everything that depends on them."""
    before = Repository.objects.get(pk=repository.pk)
    repository.save(update_fields=FIELDS)
    if before.release_branches != repository.release_branches:
        _reclassify(before, repository)
    delete_untrusted_comments(repository)
    if not repository.local:
        poll_releases(repository)
    backports_changed(repository)
    for relative in {*related_repositories(before), *related_repositories(repository)}:
        request_branch_comparison(relative)


def _reclassify(before: Repository, repository: Repository) -> None:
    """Update the runs, jobs, commits and pull requests of each branch that became trunk, or stopped being trunk."""
    runs = Run.objects.on_any_branch().filter(repository=repository)
    jobs = Job.objects.on_any_branch().filter(repository=repository)
    pulls = PullRequest.objects.filter(repository=repository)
    names = set(runs.values_list("branch", flat=True).distinct())
    names.update(pulls.values_list("base_branch", flat=True).distinct())
    for name in names:
        if before.is_trunk(name) == repository.is_trunk(name):
            continue
        origin = Origin.TRUNK if repository.is_trunk(name) else Origin.BRANCH
        runs.filter(branch=name).update(origin=origin)
        jobs.filter(branch=name).update(origin=origin)
        if origin == Origin.BRANCH:
            TrunkCommit.objects.filter(repository=repository, branch=name).delete()
        elif not repository.local:
            queue.requeue([branch_commits_work(repository, name)])
        for batch in batches(pulls.filter(base_branch=name).values_list("number", flat=True)):
            update_target_branches(repository, batch)
    request_reanalysis(repository)
