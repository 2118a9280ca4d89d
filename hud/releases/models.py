"""Bots' comments, backports, and the status of tests on each branch."""

from django.db import models

from hud.core.analysis.headlines import FAILED, PASSED, WARNING
from hud.core.models.repositories import Repository

OWN_BOT = "(gpu hud)"
"""The author under which our own bot's cherry-picks are stored. No GitHub login can equal it."""


class BotComment(models.Model):
    """A trusted account's comment on a pull request, stored only if it reports a build or a cherry-pick."""

    repository = models.ForeignKey(Repository, models.CASCADE, db_index=False)
    comment_id = models.BigIntegerField()
    pull = models.IntegerField()
    author = models.TextField()
    """In lower case."""
    body = models.TextField()
    created_at = models.DateTimeField()
    updated_at = models.DateTimeField()
    tells_of_picks = models.BooleanField()
    run_ids = models.JSONField(default=list)
    """The runs of the builds that it has reported."""

    class Meta:
        constraints = [models.UniqueConstraint(fields=["repository", "comment_id"], name="one_bot_comment")]
        indexes = [models.Index(fields=["repository", "pull"])]


class UntrustedComment(models.Model):
    """A comment with a bot's wording from an account that is not trusted, which may be the bot under a new name."""

    repository = models.ForeignKey(Repository, models.CASCADE, db_index=False)
    comment_id = models.BigIntegerField()
    pull = models.IntegerField()
    author = models.TextField()
    """In lower case."""
    ignored = models.BooleanField(default=False)
    """It was deleted, or an administrator has chosen not to trust its author."""

    class Meta:
        constraints = [models.UniqueConstraint(fields=["repository", "comment_id"], name="one_untrusted_comment")]


class Backport(models.Model):
    """One change on its way to one branch, derived from comments, pull requests and commits."""

    repository = models.ForeignKey(Repository, models.CASCADE, db_index=False)
    source = models.TextField()
    """The same for every backport of one change."""
    source_repository = models.TextField()
    """In lower case. Empty for this one."""
    source_pull = models.IntegerField(null=True)
    source_sha = models.CharField(max_length=64)
    title = models.TextField()
    branch = models.TextField()
    state = models.TextField()
    pull = models.IntegerField(null=True)
    sha = models.CharField(max_length=64)
    """The commit that brought it to the branch, if one has."""
    reverted_by = models.CharField(max_length=64)
    at = models.DateTimeField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["repository", "source", "branch"], name="one_backport")]
        indexes = [models.Index(fields=["source_pull"]), models.Index(fields=["repository", "pull"])]


class BranchSummary(models.Model):
    """A trunk branch's lane counts, as of its newest jobs. There are none for a lone default branch."""

    repository = models.ForeignKey(Repository, models.CASCADE, db_index=False)
    branch = models.TextField()
    lanes = models.IntegerField()
    red_lanes = models.IntegerField()
    excused_lanes = models.IntegerField(default=0)
    """Those whose newest result is a flake, the machine's fault, or waived."""
    tested_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["repository", "branch"], name="one_branch_summary")]

    @property
    def marks(self) -> list[str]:
        """The marks of its lanes."""
        counts = {FAILED: self.red_lanes, WARNING: self.excused_lanes, PASSED: self.lanes}
        return [mark for mark, count in counts.items() if count]


class BranchTest(models.Model):
    """The newest result on one branch and GPU family of a test that fails here, upstream or in a fork."""

    summary = models.ForeignKey(BranchSummary, models.CASCADE, related_name="tests")
    test = models.TextField()
    gpu = models.TextField()
    """Empty for none."""
    standing = models.TextField()
    """The test's status, a `Standing`."""
    job_id = models.BigIntegerField()
    signature = models.TextField()
    """The signature of its failure, or of the last one before it was fixed."""
    # On a default branch, where it no longer fails.
    last_failed_job_id = models.BigIntegerField(null=True)
    candidates = models.JSONField(default=list)
    """The commits that may have fixed it, likeliest first, each as `[sha, why]`."""
    candidate_count = models.IntegerField(default=0)
