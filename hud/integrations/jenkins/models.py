"""A repository's Jenkins server, and the builds listed on it."""

from django.db import models

from hud.core.models.repositories import Repository


class JenkinsServer(models.Model):
    """Where a repository's Jenkins builds are read from."""

    repository = models.OneToOneField(Repository, models.CASCADE, primary_key=True, related_name="jenkins")
    url = models.TextField()
    user = models.TextField(default="")
    sealed_token = models.TextField(default="")
    jobs = models.JSONField(default=list)
    """Full names of jobs and folders."""
    listed_since = models.DateTimeField(null=True)
    """Every build from then on has been listed."""
    read_at = models.DateTimeField(null=True)
    problem = models.TextField(default="")
    down = models.BooleanField(default=False)
    """No build is asked for until a listing has worked again."""


class JenkinsBuild(models.Model):
    """A build that a listing showed."""

    server = models.ForeignKey(JenkinsServer, models.CASCADE, related_name="builds", db_index=False)
    job = models.TextField()
    number = models.IntegerField()
    of_branch = models.BooleanField()
    """Its job is one branch or pull request of a multibranch project."""
    started_at = models.DateTimeField()
    done = models.BooleanField(default=False)
    failed_tries = models.IntegerField(default=0)
    """How often in a row a gateway error or a broken connection has cut its reading short."""

    class Meta:
        constraints = [models.UniqueConstraint(fields=["server", "job", "number"], name="one_jenkins_build")]
        indexes = [models.Index(fields=["server"], condition=models.Q(done=False), name="unread_jenkins_builds")]
