"""Stores commits, and the first-parent history of each trunk branch."""

from collections.abc import Iterable, Sequence
from datetime import timedelta

from django.db import transaction

from hud.ci.analysis.branch_history import parse_revert_message
from hud.ci.models import Commit, TrunkCommit
from hud.core import signals
from hud.core.models import Repository, Work
from hud.github.services.client import github_for
from ingest.parsers.refs import landed_pull
from ingest.records.ci import CommitRecord
from ingest.sources.errors import SourceError

MARGIN = timedelta(days=2)
"""Runs test commits that are older than they are."""
DESCRIBED_FIELDS = ["parent", "message", "author", "committed_at", "pull", "reverts_sha", "reverts_pull"]


def store_commits(repository: Repository, records: Iterable[CommitRecord], *, complete: bool = False) -> None:
    """Store the commits, and fill in those that were known only by their SHA.

    A run describes its commit only in part, so only `complete` records replace a stored description.
    """
    by_sha = {record.sha: record for record in records}
    commits = {sha: _new_commit(repository, by_sha[sha]) for sha in sorted(by_sha)}
    if not complete:
        # Another CI may have named it by its SHA alone.
        described = [sha for sha, commit in commits.items() if commit.message]
        undescribed = Commit.objects.filter(repository=repository, sha__in=described, message="")
        to_fill_in = set(undescribed.values_list("sha", flat=True))
        others = [commit for sha, commit in commits.items() if sha not in to_fill_in]
        Commit.objects.bulk_create(others, ignore_conflicts=True)
        commits = {sha: commit for sha, commit in commits.items() if sha in to_fill_in}
    fields = [name for name in DESCRIBED_FIELDS if complete or name != "parent"]
    Commit.objects.bulk_create(
        commits.values(), update_conflicts=True, unique_fields=["repository", "sha"], update_fields=fields
    )


def _new_commit(repository: Repository, record: CommitRecord) -> Commit:
    """Build an unsaved commit, with the pull request and the revert that its message names."""
    reverts_sha, reverts_pull = parse_revert_message(record.message)
    return Commit(
        repository=repository,
        sha=record.sha,
        parent=record.parent,
        message=record.message,
        author=record.author,
        committed_at=record.committed_at,
        pull=landed_pull(record.message, (repository.slug, repository.full_name.lower())),
        reverts_sha=reverts_sha,
        reverts_pull=reverts_pull,
    )


def list_commits(work: Work) -> None:
    """Update the stored history of the branch `work.key` from GitHub.

    Follows first parents from the tip down to a commit that is already stored, or to the start of the synced period.
    """
    repository = work.repository
    branch = work.key
    history = TrunkCommit.objects.filter(repository=repository, branch=branch)
    cutoff = repository.since - MARGIN
    oldest = history.select_related("commit").order_by("position").first()
    deep_enough = oldest is not None and (oldest.commit.parent is None or oldest.commit.committed_at < cutoff)
    fetched: dict[str, CommitRecord] = {}
    walked: list[CommitRecord] = []
    for page in github_for(repository).commits(branch, conditional=True):
        fetched |= {record.sha: record for record in page}
        positions: dict[str, int] = {}
        if deep_enough:
            positions = dict(history.filter(commit__sha__in=fetched).values_list("commit__sha", "position"))
        sha = walked[-1].parent if walked else next(iter(fetched), None)
        while sha in fetched and sha not in positions:
            walked.append(fetched[sha])
            sha = walked[-1].parent
        if sha in positions:
            _replace_top(repository, branch, positions[sha], walked)
            return
        if sha is None or walked[-1].committed_at < cutoff:
            break
    if walked:
        _replace_top(repository, branch, 0, walked)


@transaction.atomic
def _replace_top(repository: Repository, branch: str, kept_position: int, newest_first: Sequence[CommitRecord]) -> None:
    """Replace the branch's commits above `kept_position`, since a forced push may have dropped them."""
    dropped, _ = TrunkCommit.objects.filter(repository=repository, branch=branch, position__gt=kept_position).delete()
    store_commits(repository, newest_first, complete=True)
    stored = Commit.objects.filter(repository=repository, sha__in=[record.sha for record in newest_first])
    ids = dict(stored.values_list("sha", "id"))
    TrunkCommit.objects.bulk_create(
        TrunkCommit(repository=repository, branch=branch, position=position, commit_id=ids[record.sha])
        for position, record in enumerate(reversed(newest_first), kept_position + 1)
    )
    if dropped or newest_first:
        signals.trunk_changed.send(repository=repository, branch=branch)
        signals.commits_added.send(repository=repository, branch=branch, commits=newest_first)


def read_commit_files(work: Work) -> None:
    """Fetch and store the files changed by the commit whose SHA is `work.key`."""
    repository = work.repository
    try:
        files = github_for(repository).commit_files(work.key)
    except SourceError as error:
        if error.status not in (404, 422):
            raise
        files = []
    with transaction.atomic():
        Commit.objects.filter(repository=repository, sha=work.key).update(files=files)
        trunk_commits = TrunkCommit.objects.filter(repository=repository, commit__sha=work.key)
        for branch in trunk_commits.values_list("branch", flat=True):
            signals.trunk_changed.send(repository=repository, branch=branch)
