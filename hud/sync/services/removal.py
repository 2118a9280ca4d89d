"""Deletes a repository, with all that is stored of it."""

from django.core.files.storage import default_storage

from hud.ci.models import JobLog, Run, TestFile
from hud.core.models import Repository, Work
from hud.github.models import CachedReply

RUNS_AT_ONCE = 20


def remove_repository(repository: Repository) -> None:
    """In small steps, so that other repositories go on syncing. If it is stopped, calling it again finishes it."""
    Work.objects.filter(repository=repository).delete()
    while runs := list(Run.objects.filter(repository=repository).values_list("id", flat=True)[:RUNS_AT_ONCE]):
        for name in JobLog.objects.filter(job__run__in=runs).exclude(stored_as="").values_list("stored_as", flat=True):
            default_storage.delete(name)
        Run.objects.filter(id__in=runs).delete()
    for file in TestFile.objects.filter(repository=repository):
        file.delete()
    repository.delete()
    # Kept by address alone, and only to save requests.
    CachedReply.objects.all().delete()
