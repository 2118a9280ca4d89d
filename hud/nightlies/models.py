"""The Docker images that jobs built."""

from django.db import models

from hud.ci.models.jobs import Job
from hud.core.models.repositories import Repository
from ingest.parsers.images import is_reference


class Image(models.Model):
    """A Docker image that a job built.

    A failed build has one too, if its log announced the tag.
    """

    repository = models.ForeignKey(Repository, models.CASCADE, db_index=False)
    job = models.ForeignKey(Job, models.CASCADE, related_name="images", db_index=False)
    created_at = models.DateTimeField()
    """When the job's run was created, so that a re-run of an old night is not the newest."""
    tag = models.TextField()
    name = models.TextField()
    """The registry and repository, or empty."""
    pushed = models.BooleanField()
    ingredients = models.JSONField()

    # Read from the tag.
    branch = models.TextField(null=True)
    commit = models.TextField(null=True)
    rocm = models.TextField(null=True)
    os = models.TextField(null=True)
    python = models.TextField(null=True)
    family = models.TextField(null=True)
    gpu = models.TextField(null=True)
    series = models.CharField(max_length=32)
    """Equal for the images of one branch and family or, where the tag names neither, of one lane."""

    class Meta:
        constraints = [models.UniqueConstraint(fields=["job", "tag"], name="one_image")]
        indexes = [models.Index(fields=["repository", "-created_at"])]

    @property
    def reference(self) -> str:
        """The image as `NAME:TAG`, or only its tag if the name is unknown."""
        return f"{self.name}:{self.tag}" if self.name else self.tag

    @property
    def pull_command(self) -> str | None:
        """The `docker pull` command. None unless the job passed, and the image went to a registry or names one."""
        published = self.pushed or ("/" in self.name and not self.name.startswith(("docker.io/library/", "localhost/")))
        can_pull = self.job.conclusion == "success" and published and is_reference(self.reference)
        return f"docker pull {self.reference}" if can_pull else None
