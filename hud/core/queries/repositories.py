"""Finds a repository by its name."""

from django.db.models import Q


def named(name: str) -> Q:
    """Return the condition that matches a repository by its present name, or the one that it was added under."""
    return Q(slug=name.lower()) | Q(full_name__iexact=name)
