"""What every worker must know before it asks GitHub."""

from django.db import models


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
