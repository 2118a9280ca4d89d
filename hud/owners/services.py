"""Reads the owners of test files from the default branch, with few requests.

One request a day lists every file with the SHA of its content, so a file is read again only when it has changed.
"""

from collections.abc import Collection, Sequence
from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import F, Q, QuerySet
from django.utils import timezone

from hud.ci.models import Failure, TestFile
from hud.core.models import Repository, Work
from hud.core.models.work import BACKFILL_PENALTY, Priority, WorkKind
from hud.core.queries.batching import batches
from hud.core.services import queue
from hud.core.services.notices import record_notices
from hud.github.services.client import github_for
from hud.owners.analysis import CODEOWNERS_PATHS, code_owners, locate_files, owner_labels, parse_codeowners
from hud.owners.models import OwnedFile, OwnerSource
from ingest.records.results import split_test_id
from ingest.sources.errors import MissingError
from ingest.sources.github import GitHub
from ingest.sources.github_trees import fetch_blob_text, fetch_tree

LIST_INTERVAL = timedelta(days=1)
REREAD_INTERVAL = timedelta(days=7)
"""Test files change far more often than their owners."""
READ_INTERVAL = timedelta(hours=1)
MAX_READS = 100
"""In each `READ_INTERVAL`."""
SAMPLE_SIZE = 20
"""If this many files have no `# Owner(s):` line, the repository is taken not to use them."""


def note_failed_files(repository: Repository, job_ids: Collection[int]) -> None:
    """Record the files of the tests that failed in these jobs, whose owners are read first.

    A test that only a log names has no `TestFile`.
    """
    files = set()
    for batch in batches(job_ids):
        tests = Failure.objects.filter(job__in=batch).exclude(test=None).order_by().values_list("test", flat=True)
        files |= {split_test_id(str(test))[0] for test in tests.distinct()}
    rows = [OwnedFile(repository=repository, file=file, has_failed=True) for file in sorted(files) if "." in file]
    unique = ["repository", "file"]
    OwnedFile.objects.bulk_create(rows, update_conflicts=True, unique_fields=unique, update_fields=["has_failed"])


def request_reading(repository: Repository) -> None:
    """Queue reading the owners, if there are new test files or it is time to look for changes."""
    files = OwnedFile.objects.filter(repository=repository)
    # Where tests have no file, as in gtest, the name of their suite stands in its place.
    new = TestFile.objects.filter(repository=repository, path__contains=".").exclude(path__in=files.values("file"))
    rows = [OwnedFile(repository=repository, file=file) for file in new.order_by("path").values_list("path", flat=True)]
    OwnedFile.objects.bulk_create(rows, ignore_conflicts=True)
    due = OwnerSource.objects.filter(repository=repository, next_read_at__lte=timezone.now())
    if files.filter(path=None).exists() or due.exists():
        work = queue.new_work(repository, WorkKind.OWNERS, "", Priority.REVIEW)
        # Like a backfill, it spends only what new jobs leave of the budget.
        work.priority += BACKFILL_PENALTY
        queue.requeue([work])


def read_owners(work: Work) -> None:
    """Apply CODEOWNERS to the repository's test files, and read the `# Owner(s):` lines that are due."""
    repository = work.repository
    github = github_for(repository)
    now = timezone.now()
    source, _ = OwnerSource.objects.get_or_create(repository=repository)
    files = OwnedFile.objects.filter(repository=repository)
    if not source.listed_at or now - source.listed_at >= LIST_INTERVAL or files.filter(path=None).exists():
        _apply_tree(github, source, list(files), now)
    allowance = max(0, MAX_READS - files.filter(read_at__gt=now - READ_INTERVAL).count())
    for _ in range(allowance):
        file = _unread(files, now).first()
        if file is None:
            break
        files.filter(pk=file.pk).update(labels=owner_labels(_text(github, file.blob)), read_blob=file.blob, read_at=now)
    source.next_read_at = now + READ_INTERVAL if _unread(files, now) else (source.listed_at or now) + LIST_INTERVAL
    source.save()


def _apply_tree(github: GitHub, source: OwnerSource, files: Sequence[OwnedFile], now: datetime) -> None:
    """List the default branch, and store each test file's path, content SHA and code owners."""
    repository = source.repository
    tree = fetch_tree(github, repository.default_branch)
    blobs = tree.blobs if tree else {}
    if tree and tree.truncated:
        record_notices(repository, ["GitHub lists only part of this repository's files, so some tests have no owner."])
    codeowners_blob = next((blobs[path] for path in CODEOWNERS_PATHS if path in blobs), "")
    if codeowners_blob != source.codeowners_blob:
        source.codeowners = _text(github, codeowners_blob) if codeowners_blob else ""
        source.codeowners_blob = codeowners_blob
    rules = parse_codeowners(source.codeowners)
    paths = locate_files((file.file for file in files), blobs)
    changed = []
    for file in files:
        path = paths.get(file.file, "")
        found = (path, blobs.get(path, ""), code_owners(rules, path) if path else [])
        if found != (file.path, file.blob, file.code_owners):
            file.path, file.blob, file.code_owners = found
            changed.append(file)
    source.listed_at = now
    with transaction.atomic():
        OwnedFile.objects.bulk_update(changed, ["path", "blob", "code_owners"], batch_size=200)
        source.save()


def _unread(files: QuerySet[OwnedFile], now: datetime) -> QuerySet[OwnedFile]:
    """Select the Python files whose `# Owner(s):` line is to be read: the new before the changed, failed ones first."""
    python = files.filter(path__endswith=".py")
    if not python.filter(labels__isnull=False).exists() and python.exclude(read_at=None).count() >= SAMPLE_SIZE:
        # The sample is still read as it changes, which notices a repository that takes the lines up.
        python = python.exclude(read_at=None)
    due = python.exclude(read_blob=F("blob")).filter(Q(read_at=None) | Q(read_at__lte=now - REREAD_INTERVAL))
    return due.order_by(F("read_at").asc(nulls_first=True), "-has_failed", "file")


def _text(github: GitHub, blob: str) -> str:
    """Fetch a file's text. It is empty if a forced push has taken the file away since it was listed."""
    try:
        return fetch_blob_text(github, blob)
    except MissingError:
        return ""
