"""The owners of test files."""

from django.db import models

from hud.core.models.repositories import Repository


class OwnerSource(models.Model):
    """A repository's CODEOWNERS, and when its files were last read."""

    repository = models.OneToOneField(Repository, models.CASCADE, primary_key=True, related_name="+")
    codeowners = models.TextField(default="")
    codeowners_blob = models.CharField(max_length=64, default="")
    listed_at = models.DateTimeField(null=True)
    next_read_at = models.DateTimeField(null=True)


class OwnedFile(models.Model):
    """A test file, and its owners on the default branch."""

    repository = models.ForeignKey(Repository, models.CASCADE, db_index=False)
    file = models.TextField()
    """As a test id spells it."""
    has_failed = models.BooleanField(default=False)
    path = models.TextField(null=True)
    """Its path in the repository. Null until it is looked up, and empty if it was not found."""
    blob = models.CharField(max_length=64, default="")
    """The SHA of its content."""
    code_owners = models.JSONField(default=list)
    labels = models.JSONField(null=True)
    """From its `# Owner(s):` line. Null if it has none, or has not been read."""
    read_blob = models.CharField(max_length=64, default="")
    read_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["repository", "file"], name="one_owned_file")]
