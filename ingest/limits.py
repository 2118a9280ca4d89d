"""How much input the readers accept."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from ingest.errors import LimitError

KB = 1024
MB = 1024 * KB
GB = 1024 * MB


@dataclass(frozen=True)
class Limits:
    """The largest input of each kind that is read.

    Each field is also a setting: `log_bytes` is HUD_MAX_LOG_BYTES.
    """

    log_bytes: int = 2 * GB
    log_line_bytes: int = 16 * KB
    """A longer line is cut."""
    artifact_bytes: int = 2 * GB
    artifact_unpacked_bytes: int = 10 * GB
    artifact_expansion: int = 200
    """The ratio of unpacked to packed size. It applies past 1 GB."""
    artifact_members: int = 100_000
    artifact_nesting: int = 1
    """Levels of zip inside a zip."""
    xml_depth: int = 100
    report_tests: int = 1_000_000
    """In one job. Failures, files and long names count extra, and XML elements are limited to ten times as many."""
    message_bytes: int = 64 * KB
    """A longer message is cut."""
    usage_log_bytes: int = 1 * GB
    usage_readings: int = 3_000_000
    """Of lines, and of readings: at each time, one for the machine and one for each GPU."""
    webhook_bytes: int = 25 * MB
    upload_bytes: int = 200 * MB


DEFAULT_LIMITS = Limits()


def size_text(size: int) -> str:
    """Format a number of bytes for a message, like `1.5 MB`."""
    for unit, name in ((GB, "GB"), (MB, "MB"), (KB, "KB")):
        if size >= unit:
            return f"{size / unit:.4g} {name}"
    return f"{size} bytes"


def check_size(name: str, size: int, max_bytes: int) -> None:
    """Raise LimitError if `size` is above `max_bytes`. `name` says in the message what is too large."""
    if size > max_bytes:
        raise LimitError(f"{name} is larger than the limit of {size_text(max_bytes)}")


def limit_chunks(chunks: Iterable[bytes], name: str, max_bytes: int) -> Iterator[bytes]:
    """Yield the chunks, and raise LimitError in place of the one that passes `max_bytes` in total."""
    size = 0
    for chunk in chunks:
        size += len(chunk)
        check_size(name, size, max_bytes)
        yield chunk
