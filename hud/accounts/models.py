"""Tokens for the API and for uploads."""

from django.db import models

from hud.core.models.repositories import Repository

COMMAND_LINE = "hud token"
"""Stands for the maker of a token that no account made."""


class ApiToken(models.Model):
    """Lets a program do one thing with one repository. The token itself is not stored."""

    class Scope(models.TextChoices):
        UPLOAD = "upload", "Upload results"
        READ = "read", "Read the API"
        TRIAGE = "triage", "Read the API and triage"

    repository = models.ForeignKey(Repository, models.CASCADE)
    scope = models.TextField(choices=Scope)
    name = models.TextField()
    digest = models.CharField(max_length=32, unique=True)
    ending = models.CharField(max_length=4)
    """Its last characters, by which people recognize it."""
    created_by = models.TextField()
    """The username of the account that it ends with, or `hud token`, which is nobody's."""
    created_at = models.DateTimeField()
    used_at = models.DateTimeField(null=True)

    @property
    def description(self) -> str:
        """Its name, repository and scope, by which an administrator can tell what stops without it."""
        return f"“{self.name}” ({self.repository.full_name}, {self.scope})"

    @property
    def actor(self) -> str:
        """The name under which its changes are logged."""
        token = f"token “{self.name}”"
        return token if self.created_by == COMMAND_LINE else f"{self.created_by} ({token})"
