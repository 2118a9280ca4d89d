"""Zip files, as artifacts are stored."""

import io
import zipfile
from collections.abc import Mapping


def zip_archive(members: Mapping[str, bytes | str]) -> bytes:
    """Return a zip of the given files, keyed by path.

    The same members always give the same bytes: ZipInfo's default date is fixed.
    """
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED, compresslevel=1)
    return buffer.getvalue()
