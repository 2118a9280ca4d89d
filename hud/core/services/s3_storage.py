"""Stored files in an S3-compatible bucket. It fails as a folder would: a StorageError is an OSError."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from boto3.exceptions import Boto3Error
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError
from django.core.files import File
from storages.backends.s3 import S3Storage
from storages.utils import clean_name

from hud.core.services.storage import StorageError

CLIENT = Config(
    connect_timeout=5,
    read_timeout=30,
    retries={"mode": "standard", "total_max_attempts": 3},
    # Many servers other than Amazon's refuse the newer checksums.
    request_checksum_calculation="when_required",
    response_checksum_validation="when_required",
)


class BucketStorage(S3Storage):  # type: ignore[misc]
    """django-storages' S3 backend, with seekable streaming reads and errors as OSError."""

    def __init__(self, **options: Any) -> None:
        super().__init__(client_config=CLIENT, **options)

    def _open(self, name: str, mode: str = "rb") -> "File[bytes]":
        """Open a file without downloading it.

        django-storages would download the whole file, where the log viewer wants one chunk.
        """
        with _as_os_errors():
            stored = self.bucket.Object(self._normalize_name(clean_name(name)))
            file = File(io.BufferedReader(_RangeReader(stored)), name)
            file.size = stored.content_length
        return file

    def _save(self, name: str, content: "File[bytes]") -> str:
        with _as_os_errors():
            return str(super()._save(name, content))

    def delete(self, name: str) -> None:
        """Delete a file."""
        with _as_os_errors():
            super().delete(name)

    def exists(self, name: str) -> bool:
        """Return whether a file is there."""
        with _as_os_errors():
            return bool(super().exists(name))

    def listdir(self, name: str) -> tuple[list[str], list[str]]:
        """Return the names of a folder's subfolders and files."""
        with _as_os_errors():
            folders, files = super().listdir(name)
        return folders, files


class _RangeReader(io.RawIOBase):
    """An S3 object as a seekable stream. The first read after a seek starts a ranged request."""

    def __init__(self, stored: Any) -> None:
        self._stored = stored
        self._position = 0
        self._body: Any = None

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        origins = {io.SEEK_SET: 0, io.SEEK_CUR: self._position, io.SEEK_END: self._stored.content_length}
        position: int = origins[whence] + offset
        if position != self._position:
            self._close_body()
            self._position = position
        return position

    def readinto(self, buffer: Any) -> int:
        if self._position >= self._stored.content_length:
            return 0
        with _as_os_errors():
            if self._body is None:
                client = self._stored.meta.client
                where = {"Bucket": self._stored.bucket_name, "Key": self._stored.key}
                self._body = client.get_object(Range=f"bytes={self._position}-", **where)["Body"]
            data = self._body.read(len(buffer))
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)

    def close(self) -> None:
        self._close_body()
        super().close()

    def _close_body(self) -> None:
        if self._body is not None:
            self._body.close()
            self._body = None


@contextmanager
def _as_os_errors() -> Iterator[None]:
    """Turn boto's errors into FileNotFoundError or StorageError."""
    try:
        yield
    except ClientError as error:
        missing = error.response.get("Error", {}).get("Code") in ("404", "NoSuchKey")
        raise (FileNotFoundError if missing else StorageError)(str(error)) from error
    except (BotoCoreError, Boto3Error) as error:
        raise StorageError(str(error)) from error
