"""What logs say about a job."""

from django.db import models

from hud.ci.models.compressed_json import CompressedJSONField
from hud.ci.models.jobs import Job, Lane
from hud.ci.models.shared_texts import PartlySharedTextField, SharedText
from hud.core.models.digests import digest_of
from hud.core.models.repositories import Repository


def signature_digest(signature: str) -> str:
    """Return the short hash by which a signature is indexed and linked to."""
    return digest_of(signature)[:16]


class JobLog(models.Model):
    """A job's log, once it has been read or is known not to exist. Only a failed job's text is stored."""

    job = models.OneToOneField(Job, models.CASCADE, primary_key=True, related_name="log")
    found = models.BooleanField()
    stored_as = models.TextField(default="")
    size = models.BigIntegerField(default=0)
    lines = models.IntegerField(default=0)
    chunks = models.JSONField(default=list)
    """For each compressed chunk, its offset in the file and the number of line ends before it."""
    annotations = models.JSONField(default=list)
    explanation = CompressedJSONField(default=dict)
    """From the log alone, so that a report that arrives later can be merged with it."""
    rules_version = models.TextField(default="")
    guessed = models.BooleanField(default=False)
    """No rule fitted, so the explanation depends on the lane's baseline."""
    baseline_size = models.IntegerField(default=0)


class LaneBaseline(models.Model):
    """Fingerprints of the alarming lines that a lane also prints when it passes."""

    lane = models.OneToOneField(Lane, models.CASCADE, primary_key=True)
    packed_fingerprints = models.BinaryField()


class Failure(models.Model):
    """One thing that went wrong in a job, merged from its log, reports and annotations."""

    repository = models.ForeignKey(Repository, models.CASCADE, db_index=False)
    job = models.ForeignKey(Job, models.CASCADE, related_name="failures")
    position = models.IntegerField()
    recovered = models.BooleanField()
    """The test passed on a retry in the same job, so this did not fail the job."""
    happened_at = models.DateTimeField()
    """When the job was created."""
    kind = models.TextField()
    test = models.TextField(null=True)
    text = models.TextField()
    error = models.TextField()
    signature = models.TextField()
    digest = models.CharField(max_length=16)
    """A hash of the signature."""
    generic = models.BooleanField()
    rule = models.TextField()
    line = models.IntegerField(null=True)
    excerpt_first = models.IntegerField(null=True)
    excerpt_last = models.IntegerField(null=True)
    excerpt_text = PartlySharedTextField()
    shared_text = models.ForeignKey(SharedText, models.DO_NOTHING, null=True, related_name="+")
    reproduce = models.TextField()

    class Meta:
        ordering = ["position"]
        indexes = [
            models.Index(fields=["repository", "digest", "-happened_at"]),
            models.Index(fields=["repository", "test", "-happened_at"]),
            models.Index(fields=["repository", "-happened_at"]),
        ]


class UsageLog(models.Model):
    """A job's CPU, memory and GPU samples."""

    job = models.OneToOneField(Job, models.CASCADE, primary_key=True, related_name="usage")
    summary = models.JSONField()
    packed_usage = models.BinaryField()
    """The `Usage` record as compressed JSON."""
