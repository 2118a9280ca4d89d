"""Finds a repository by its name."""

from django.db.models import Q


def named(name: str) -> Q:
    return Q(slug=name.lower()) | Q(full_name__iexact=name)
