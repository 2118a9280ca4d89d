"""Records input that could not be read, for the job's page and the status page."""

from collections.abc import Iterable
from itertools import islice

from django.utils import timezone

from hud.core.models import Notice, Repository
from hud.core.models.digests import digest_of
from ingest.parsers.text import storable

MAX_NOTICES = 20
MAX_NOTICE_LENGTH = 1000


def record_notices(
    repository: Repository, texts: Iterable[str], *, run_id: int | None = None, job_id: int | None = None
) -> None:
    """Store the first few texts as notices of the repository, run or job. One that is stored already is skipped."""
    cleaned = [storable(text)[:MAX_NOTICE_LENGTH] for text in islice(texts, MAX_NOTICES)]
    if not cleaned:
        return
    subject = {"repository": repository, "run_id": run_id, "job_id": job_id, "created_at": timezone.now()}
    notices = [Notice(text=text, digest=digest_of(run_id, job_id, text), **subject) for text in cleaned]
    Notice.objects.bulk_create(notices, ignore_conflicts=True)
