"""Tokens for the API and for uploads."""

from django.db import models

from hud.core.models.repositories import Repository


class ApiToken(models.Model):
    """Lets a program do one thing with one repository. The token itself is not stored."""

    class Scope(models.TextChoices):
        UPLOAD = "upload", "Upload results"
        READ = "read", "Read the API"

    repository = models.ForeignKey(Repository, models.CASCADE)
    scope = models.TextField(choices=Scope)
    name = models.TextField()
    digest = models.CharField(max_length=32, unique=True)
    ending = models.CharField(max_length=4)
    """Its last characters, by which people recognize it."""
    created_by = models.TextField()
    created_at = models.DateTimeField()
    used_at = models.DateTimeField(null=True)
