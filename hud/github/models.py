"""GitHub's budgets and cached replies; the App, its installations, and what GitHub lets each signed-in user do."""

from enum import IntEnum

from django.conf import settings
from django.db import models

from hud.core.models.repositories import Repository


class Budget(models.Model):
    """The requests left to one token."""

    token_digest = models.CharField(max_length=32, primary_key=True)
    installation = models.BigIntegerField(null=True)
    """Of the GitHub App, whose tokens all draw on one budget."""
    limit = models.IntegerField(null=True)
    remaining = models.IntegerField(null=True)
    reset_at = models.DateTimeField(null=True)
    paused_until = models.DateTimeField(null=True)
    problem = models.TextField(default="")
    """Why GitHub cannot be used at all, until a request works again."""
    used_at = models.DateTimeField(null=True)


class CachedReply(models.Model):
    """A reply that is polled, kept for its ETag."""

    url_digest = models.CharField(max_length=32, primary_key=True)
    etag = models.TextField()
    next_url = models.TextField()
    packed_body = models.BinaryField()
    stored_at = models.DateTimeField(db_index=True)


class GitHubApp(models.Model):
    """At most one. A sealed field is encrypted with the secret key."""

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
        return f"{self.slug}[bot]"


class InstallationToken(models.Model):
    """Shared by all workers, since ETags hold only for the token that they were given to."""

    installation = models.BigIntegerField(primary_key=True)
    sealed_token = models.TextField()
    expires_at = models.DateTimeField()


class Right(IntEnum):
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
