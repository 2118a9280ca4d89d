"""GitHub's budgets and cached responses; the App, its installations, and what GitHub lets each signed-in user do."""

from enum import IntEnum

from django.conf import settings
from django.db import models

from hud.core.models.repositories import Repository


class Budget(models.Model):
    """The requests left to one token, and the pace of its writes."""

    token_digest = models.CharField(max_length=32, primary_key=True)
    installation = models.BigIntegerField(null=True)
    """The id of the GitHub App's installation, whose tokens all draw on one budget."""
    limit = models.IntegerField(null=True)
    remaining = models.IntegerField(null=True)
    reset_at = models.DateTimeField(null=True)
    paused_until = models.DateTimeField(null=True)
    problem = models.TextField(default="")
    """Why GitHub cannot be used at all, until a request works again."""
    used_at = models.DateTimeField(null=True)
    write_locked_until = models.DateTimeField(null=True)
    """Set while a worker has the turn to write."""
    written_at = models.DateTimeField(null=True)
    writes_paused_until = models.DateTimeField(null=True)
    creation_times = models.JSONField(default=list)
    """The Unix times of the last hour's writes that created something, oldest first."""


class CachedReply(models.Model):
    """A response that is polled, cached for its ETag."""

    url_digest = models.CharField(max_length=32, primary_key=True)
    etag = models.TextField()
    next_url = models.TextField()
    packed_body = models.BinaryField()
    stored_at = models.DateTimeField(db_index=True)


class GitHubApp(models.Model):
    """The site's GitHub App, of which there is at most one. The `sealed_` fields are encrypted."""

    id = models.BigIntegerField(primary_key=True)
    slug = models.TextField()
    name = models.TextField()
    owner = models.TextField()
    html_url = models.TextField()
    client_id = models.TextField()
    sealed_client_secret = models.TextField()
    sealed_private_key = models.TextField()
    sealed_webhook_secret = models.TextField()

    @property
    def login(self) -> str:
        """The name under which the App's comments appear."""
        return f"{self.slug}[bot]"


class InstallationToken(models.Model):
    """An installation's encrypted token. All workers share it, since ETags hold only for one token."""

    installation = models.BigIntegerField(primary_key=True)
    sealed_token = models.TextField()
    expires_at = models.DateTimeField()


class Right(IntEnum):
    """What a user may do with a repository on GitHub. Each includes those before it."""

    NONE = 0
    READ = 1
    WRITE = 2
    ADMIN = 3


class Access(models.Model):
    """A user's right to a repository, as GitHub last gave it."""

    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, db_index=False, related_name="+")
    repository = models.ForeignKey(Repository, models.CASCADE, related_name="+")
    right = models.SmallIntegerField()
    expires_at = models.DateTimeField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["user", "repository"], name="one_access")]
