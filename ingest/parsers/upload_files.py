"""Tells a job's logs from its other files, and packs what is to be sent."""

import gzip
import os
import re
import shutil
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

from ingest.errors import LimitError, UnreadableError
from ingest.limits import GB, KB, Limits
from ingest.parsers.bundles import FINDER_METADATA, USAGE_NAME, XML_START, read_together
from ingest.parsers.junit import XML_NAME
from ingest.parsers.text import storable, utf8_chunks
from ingest.parsers.usage_log import holds_usage_records
from ingest.parsers.zips import is_zip

NamedFile = tuple[str, Path]

LOG_NAME = re.compile(r"(\.log|(^|/)(console(text)?|log)(\.txt)?)(\.gz)?$", re.IGNORECASE)
NEVER_A_LOG = re.compile(r"\.(xml|zip|jsonl?|html?|csv)(\.gz)?$", re.IGNORECASE)
SKIPPED_FOLDER = re.compile(r"\..*|node_modules|__pycache__")
HEAD_BYTES = 64 * KB


def is_log(name: str, path: Path) -> bool:
    """Any text that is nothing else."""
    head = _head(path)
    is_text = bool(head.strip()) and (b"\0" not in head or bool(LOG_NAME.search(name)))
    return is_text and not (is_zip(head) or NEVER_A_LOG.search(name) or _is_result(name, head))


def join_logs(logs: Sequence[NamedFile], target: IO[bytes], limits: Limits) -> list[str]:
    """A job has one log, so several are put end to end under their names. Returns what could not be read."""
    problems = []
    for name, path in logs:
        if len(logs) > 1:
            target.write(f"\n==> {name} <==\n".encode())
        try:
            with path.open("rb") as stream:
                target.writelines(utf8_chunks(stream, name, limits.log_bytes))
        except UnreadableError as error:
            if isinstance(error, LimitError):
                raise
            problems.append(str(error))
    return problems


@dataclass
class PackedUpload:
    """A job's files as a few compressed ones. The same files give the same bytes."""

    files: list[NamedFile] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)


def pack_upload(paths: Sequence[Path], scratch: Path, limits: Limits) -> PackedUpload:
    parcel = PackedUpload()
    results: dict[str, Path] = {}
    logs: list[NamedFile] = []
    for path in dict.fromkeys(path.resolve() for path in paths):
        # The folder's name can say which backend the tests ran on. The rest of the path is nobody's business.
        name = storable(f"{path.parent.name}/{path.name}" if path.is_file() else path.name).lstrip("/")
        try:
            if path.is_dir():
                found = list(_in_folder(path, name, parcel.problems))
                if not found:
                    parcel.problems.append(f"{name} holds no JUnit report, usage log or *.log file")
            elif is_zip(_head(path)):
                parcel.files.append((storable(path.name), path))
                continue
            else:
                found = [(name, path)]
                parcel.problems += _silent_problems(name, path, limits)
            for member, file in found:
                if is_log(member, file):
                    logs.append((member, file))
                elif results.get(member) != file:
                    results[f"{len(results)}/{member}" if member in results else member] = file
        except OSError as error:
            parcel.problems.append(f"{error.filename or path} cannot be read: {error.strerror}")
    if results:
        parcel.files.append(("results.zip", _zipped(results.items(), scratch / "results.zip")))
    if logs:
        with (scratch / "log").open("wb") as out, gzip.GzipFile("", "wb", 6, out, mtime=0) as packed:
            parcel.problems += join_logs(logs, packed, limits)  # type: ignore[arg-type]
        parcel.files.append(("job.log.gz", scratch / "log"))
    return parcel


def _head(path: Path) -> bytes:
    with path.open("rb") as stream, suppress(UnreadableError):
        return next(filter(None, utf8_chunks(stream, "", GB, HEAD_BYTES)), b"")
    return b""


def _is_result(name: str, head: bytes) -> bool:
    return bool(XML_START.match(head) or XML_NAME.search(name) or USAGE_NAME.search(name) or holds_usage_records(head))


def _in_folder(folder: Path, prefix: str, problems: list[str]) -> Iterator[NamedFile]:
    """Only what may be a result or a log, so that nothing else leaves the machine."""
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if not SKIPPED_FOLDER.fullmatch(name))
        for path in (Path(parent, name) for name in sorted(names)):
            name = storable(f"{prefix}/{path.relative_to(folder).as_posix()}").lstrip("/")
            if path.is_file() and not FINDER_METADATA.search(name):
                try:
                    head = _head(path)
                except OSError as error:
                    if LOG_NAME.search(name) or _is_result(name, b""):
                        problems.append(f"{name} cannot be read: {error.strerror}")
                    continue
                if LOG_NAME.search(name) or name.lower().endswith(".zip") or _may_contain_results(name, head):
                    yield name, path


def _may_contain_results(name: str, head: bytes) -> bool:
    other_xml = XML_START.match(head) and b"<testsuite" not in head and not XML_NAME.search(name)
    return _is_result(name, head) and not other_xml


def _silent_problems(name: str, path: Path, limits: Limits) -> Sequence[str]:
    """In a zip, a file of no known kind is passed over. One that was asked for by name must be answered for."""
    return () if is_log(name, path) else read_together([(name, path)], limits).warnings


def _zipped(files: Iterable[NamedFile], target: Path) -> Path:
    with zipfile.ZipFile(target, "w") as archive:
        for name, path in files:
            entry = zipfile.ZipInfo(name)
            entry.compress_type = zipfile.ZIP_DEFLATED
            with path.open("rb") as source, archive.open(entry, "w", force_zip64=True) as member:
                shutil.copyfileobj(source, member)
    return target
