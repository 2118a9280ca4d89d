"""Commits and pull requests."""

from django.db import models

from hud.core.links import page_url
from hud.core.models.repositories import Repository


class Commit(models.Model):
    """A commit, with what its message says that it landed or reverted."""

    repository = models.ForeignKey(Repository, models.CASCADE, db_index=False)
    sha = models.CharField(max_length=64)
    parent = models.CharField(max_length=64, null=True)
    """The first parent, where known."""
    message = models.TextField()
    author = models.TextField()
    committed_at = models.DateTimeField()
    pull = models.IntegerField(null=True)
    """The pull request that its message says it landed."""
    reverts_sha = models.CharField(max_length=7, null=True)
    """The first digits of the commit that it reverts."""
    reverts_pull = models.IntegerField(null=True)
    """The pull request that it reverts, where it names no commit."""
    files = models.JSONField(null=True)
    """Null until something needs them."""

    class Meta:
        constraints = [models.UniqueConstraint(fields=["repository", "sha"], name="one_commit")]
        indexes = [
            models.Index(fields=["repository", "pull"]),
            models.Index(fields=["repository", "committed_at"], name="commit_times"),
            models.Index(
                fields=["repository"],
                condition=models.Q(reverts_sha__isnull=False) | models.Q(reverts_pull__isnull=False),
                name="reverts",
            ),
        ]

    def get_absolute_url(self) -> str:
        """Return the path of the commit's page."""
        return page_url(self.repository, "commit", self.sha)

    @property
    def title(self) -> str:
        """The first line of its message."""
        return self.message.partition("\n")[0]


class TrunkCommit(models.Model):
    """A commit in the first-parent history of a trunk branch. A later commit has a greater position."""

    repository = models.ForeignKey(Repository, models.CASCADE, db_index=False)
    branch = models.TextField()
    position = models.IntegerField()
    commit = models.ForeignKey(Commit, models.CASCADE)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["repository", "branch", "position"], name="one_position")]


class PullRequest(models.Model):
    """A pull request, as GitHub last described it."""

    repository = models.ForeignKey(Repository, models.CASCADE, db_index=False)
    number = models.IntegerField()
    title = models.TextField()
    body = models.TextField()
    author = models.TextField()
    state = models.TextField()
    labels = models.JSONField(default=list)
    base_branch = models.TextField()
    base_sha = models.CharField(max_length=64)
    head_repository = models.TextField()
    head_branch = models.TextField()
    head_sha = models.CharField(max_length=64)
    merge_commit_sha = models.CharField(max_length=64, null=True)
    created_at = models.DateTimeField()
    updated_at = models.DateTimeField()
    closed_at = models.DateTimeField(null=True)
    merged_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["repository", "number"], name="one_pull")]
        indexes = [models.Index(fields=["repository", "head_sha"]), models.Index(fields=["repository", "head_branch"])]

    def get_absolute_url(self) -> str:
        """Return the path of the pull request's page."""
        return page_url(self.repository, "pull", self.number)


class PullHead(models.Model):
    """One push to a pull request, and where it left the trunk branch that it is judged against."""

    pull = models.ForeignKey(PullRequest, models.CASCADE, related_name="heads", db_index=False)
    sha = models.CharField(max_length=64)
    target_branch = models.TextField()
    merge_base_sha = models.CharField(max_length=64, null=True)
    """Null when GitHub finds no common history."""
    files = models.JSONField(default=list)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["pull", "sha"], name="one_head")]
