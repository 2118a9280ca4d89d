"""Checks where things are written and sent to."""

import io
import secrets
from collections.abc import Iterator
from contextlib import suppress
from email.utils import parseaddr

from django.conf import settings
from django.core.files.storage import default_storage

from hud.ci.models import JobLog
from hud.core.queries.disk import free_bytes
from hud.core.services.storage import storage_location, store_file
from hud.management.doctor.findings import CheckResult, cause_of, failed, ok, warning
from ingest.limits import size_text
from ingest.sources.delivery import DeferredError, RefusedError
from ingest.sources.smtp import send_mail


def check_email() -> Iterator[CheckResult]:
    """Check that the mail server accepts our sender, without sending anything."""
    server = settings.HUD_MAIL_SERVER
    if not server:
        yield warning(f"email is only written to {settings.HUD_DATA_DIR / 'mail'}", "To send email, set EMAIL_URL.")
        return
    _, sender = parseaddr(settings.HUD_EMAIL_FROM)
    try:
        # It stops before the message. The sender need not have a mailbox, so a refused recipient is no fault.
        with suppress(RefusedError):
            send_mail(server, sender, sender, b"", commit=lambda: False)
    except DeferredError as error:
        yield failed(cause_of(error), "Check the server, EMAIL_URL and HUD_EMAIL_FROM. Until then email waits.")
    else:
        yield ok(f"{server} accepts mail from {sender}")


def check_disk() -> Iterator[CheckResult]:
    """Check the free space of the data folder."""
    free = free_bytes()
    needed = settings.HUD_MIN_FREE_BYTES
    text = f"{settings.HUD_DATA_DIR} has {size_text(free)} free"
    remedy = "Free some space, or lower HUD_KEEP_LOGS_DAYS and run `hud prune`."
    if free >= 2 * needed:
        yield ok(text)
        return
    text += f", and downloads pause below {size_text(needed)}"
    yield failed(text, remedy) if free < needed else warning(text, remedy)


def check_storage() -> Iterator[CheckResult]:
    """Check that files can be written and read, and that the newest log is where this process looks."""
    try:
        name = store_file(f"doctor-{secrets.token_hex(8)}", io.BytesIO(b"probe"))
        with default_storage.open(name) as file:
            file.read()
        default_storage.delete(name)
        newest = JobLog.objects.exclude(stored_as="").order_by("-pk").values_list("stored_as", flat=True).first()
        shared = newest is None or default_storage.exists(newest)
    except OSError as error:
        bucket = "Check HUD_STORAGE_URL and the AWS_ settings, and that the bucket exists."
        yield failed(
            cause_of(error), bucket if settings.HUD_STORAGE_URL else "Check the folder's owner and free space."
        )
        return
    if shared:
        yield ok(f"{storage_location()} can be written and read")
    else:
        remedy = "Give every process the same HUD_STORAGE_URL, or the same data folder."
        yield failed(f"the newest stored log is not in {storage_location()}", remedy)
