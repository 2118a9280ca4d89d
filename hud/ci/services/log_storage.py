"""Stores a failed job's log, in chunks that the viewer can read one at a time."""

from pathlib import Path

import zstandard
from django.conf import settings

from hud.ci.models import JobLog
from hud.core.services.storage import store_file
from ingest.errors import LimitError, UnreadableError
from ingest.parsers.text import utf8_chunks


def store_log_text(log: JobLog, source: Path) -> None:
    """Store the text and fill in where it is. The caller saves `log`."""
    packed = source.with_suffix(".zst")
    compressor = zstandard.ZstdCompressor()
    log.chunks = []
    log.size = 0
    line_ends = 0
    last_byte = b"\n"
    with source.open("rb") as stream, packed.open("wb") as target:
        try:
            for chunk in filter(None, utf8_chunks(stream, "the log", settings.HUD_LIMITS.log_bytes)):
                log.chunks.append([target.tell(), line_ends])
                target.write(compressor.compress(chunk))
                log.size += len(chunk)
                line_ends += chunk.count(b"\n")
                last_byte = chunk[-1:]
        except UnreadableError as error:
            # The readable part of a damaged gzip file is kept, and `explain` reports the damage.
            if isinstance(error, LimitError):
                raise
    log.lines = line_ends if last_byte == b"\n" else line_ends + 1
    if log.chunks:
        name = f"logs/{log.job.repository_id}/{log.job_id // 100_000_000}/{log.job_id}.zst"
        with packed.open("rb") as file:
            log.stored_as = store_file(name, file)
