"""The order of commits in a repository without GitHub, from the ancestry that uploads send."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from hud.ci.analysis.commit_order import CommitLink, order_commits
from hud.ci.models import Commit, Run, TrunkCommit
from hud.core import signals
from hud.core.models import Repository
from hud.sync.services.commits import store_commits
from ingest.records.ci import CommitRecord, Origin


def store_ancestry(repository: Repository, run: Run, ancestry: Sequence[CommitRecord]) -> None:
    """Store the parents of a run's commit and of its ancestors. A parent that is stored already is never replaced."""
    stored = Commit.objects.filter(repository=repository, sha__in=[record.sha for record in ancestry])
    known = {sha: (parent, message) for sha, parent, message in stored.values_list("sha", "parent", "message")}
    learned = []
    for record in ancestry:
        parent, message = known.get(record.sha, (None, ""))
        if record.sha not in known or (record.parent and not parent) or (record.message and not message):
            learned.append(replace(record, parent=parent or record.parent))
    store_commits(repository, learned)
    parents = {record.sha: record.parent for record in learned if record.parent}
    orphans = [
        Commit(id=key, parent=parents.get(sha)) for key, sha in stored.filter(parent=None).values_list("id", "sha")
    ]
    Commit.objects.bulk_update(orphans, ["parent"])
    if learned and run.origin == Origin.TRUNK:
        order_trunk(repository, run.branch)


def order_trunk(repository: Repository, branch: str, added: Iterable[str] = ()) -> None:
    """Put the branch's commits, with those `added`, in order: by their parents where known, and else by time."""
    history = TrunkCommit.objects.filter(repository=repository, branch=branch)
    before = list(history.order_by("position").values_list("commit__sha", flat=True))
    ids = {}
    links = {}
    commits = Commit.objects.filter(repository=repository)
    for key, sha, at, parent in commits.values_list("id", "sha", "committed_at", "parent"):
        ids[sha] = key
        links[sha] = CommitLink(at, parent)
    after = order_commits([*before, *(sha for sha in added if sha in links)], links)
    kept = next((index for index, (old, new) in enumerate(zip(before, after, strict=False)) if old != new), len(before))
    history.filter(position__gt=kept).delete()
    TrunkCommit.objects.bulk_create(
        TrunkCommit(repository=repository, branch=branch, position=position, commit_id=ids[sha])
        for position, sha in enumerate(after[kept:], kept + 1)
    )
    signals.trunk_changed.send(repository=repository, branch=branch)
