"""Distinguishes a job's logs from its other files, and packs what is to be sent."""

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
from ingest.parsers.usage_log import has_usage_records
from ingest.parsers.zips import is_zip

NamedFile = tuple[str, Path]

LOG_NAME = re.compile(r"(\.log|(^|/)(console(text)?|log)(\.txt)?)(\.gz)?$", re.IGNORECASE)
NEVER_A_LOG = re.compile(r"\.(xml|zip|jsonl?|html?|csv)(\.gz)?$", re.IGNORECASE)
SKIPPED_FOLDER = re.compile(r"\..*|node_modules|__pycache__")
HEAD_BYTES = 64 * KB


def is_log(name: str, path: Path) -> bool:
    """Return whether a file is a log: any text that is no report, usage log or other known format."""
    head = _head(path)
    is_text = bool(head.strip()) and (b"\0" not in head or bool(LOG_NAME.search(name)))
    return is_text and not (is_zip(head) or NEVER_A_LOG.search(name) or _is_result(name, head))


def join_logs(logs: Sequence[NamedFile], target: IO[bytes], limits: Limits) -> list[str]:
    """Write the logs to `target` as one, and return a message for each that could not be read.

    A job has one log, so several are put end to end under their names.
    """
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


@dataclass
class JobFiles:
    """A job's files by their kind, and a message for each path that gave none."""

    zips: list[NamedFile] = field(default_factory=list)
    results: dict[str, Path] = field(default_factory=dict)
    logs: list[NamedFile] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)


def find_job_files(paths: Sequence[Path], limits: Limits) -> JobFiles:
    """Find the zips, results and logs among files and folders."""
    files = JobFiles()
    results = files.results
    for path in dict.fromkeys(path.resolve() for path in paths):
        # The folder's name can say which backend the tests ran on. The rest of the path is nobody's business.
        name = storable(f"{path.parent.name}/{path.name}" if path.is_file() else path.name).lstrip("/")
        try:
            if path.is_dir():
                members = list(_in_folder(path, name, files.problems))
                if not members:
                    files.problems.append(f"{name} holds no JUnit report, usage log or *.log file")
            elif is_zip(_head(path)):
                files.zips.append((storable(path.name), path))
                continue
            else:
                members = [(name, path)]
                files.problems += _problems_of_named_file(name, path, limits)
            for member, file in members:
                if is_log(member, file):
                    files.logs.append((member, file))
                elif results.get(member) != file:
                    results[f"{len(results)}/{member}" if member in results else member] = file
        except OSError as error:
            files.problems.append(f"{error.filename or path} cannot be read: {error.strerror}")
    return files


def pack_upload(paths: Sequence[Path], scratch: Path, limits: Limits) -> PackedUpload:
    """Pack files and folders for an upload, in `scratch`: results as one zip, and logs as one gzipped file."""
    files = find_job_files(paths, limits)
    upload = PackedUpload(files.zips, files.problems)
    if files.results:
        upload.files.append(("results.zip", _zipped(files.results.items(), scratch / "results.zip")))
    if files.logs:
        with (scratch / "log").open("wb") as out, gzip.GzipFile("", "wb", 6, out, mtime=0) as packed:
            upload.problems += join_logs(files.logs, packed, limits)  # type: ignore[arg-type]
        upload.files.append(("job.log.gz", scratch / "log"))
    return upload


def _head(path: Path) -> bytes:
    """Return the start of a file as UTF-8, or nothing if it is unreadable as text."""
    with path.open("rb") as stream, suppress(UnreadableError):
        return next(filter(None, utf8_chunks(stream, "", GB, HEAD_BYTES)), b"")
    return b""


def _is_result(name: str, head: bytes) -> bool:
    """Return whether a file's name or start looks like a report or a usage log."""
    return bool(XML_START.match(head) or XML_NAME.search(name) or USAGE_NAME.search(name) or has_usage_records(head))


def _in_folder(folder: Path, prefix: str, problems: list[str]) -> Iterator[NamedFile]:
    """Yield the files under a folder that may be results or logs, so that nothing else leaves the machine."""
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


def _problems_of_named_file(name: str, path: Path, limits: Limits) -> Sequence[str]:
    """Return the warnings from reading a file that the user named.

    The server passes over a file of no known kind in a zip, so it would not report them.
    """
    return () if is_log(name, path) else read_together([(name, path)], limits).warnings


def _zipped(files: Iterable[NamedFile], target: Path) -> Path:
    with zipfile.ZipFile(target, "w") as archive:
        for name, path in files:
            entry = zipfile.ZipInfo(name)
            entry.compress_type = zipfile.ZIP_DEFLATED
            with path.open("rb") as source, archive.open(entry, "w", force_zip64=True) as member:
                shutil.copyfileobj(source, member)
    return target
