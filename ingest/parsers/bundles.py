"""Reads the test reports and usage logs in a file, zip or folder, and sorts them by job."""

import re
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import IO

from ingest.errors import LimitError, UnreadableError
from ingest.limits import DEFAULT_LIMITS, KB, Limits, check_size, limit_chunks, size_text
from ingest.parsers.allowance import SizeBudget
from ingest.parsers.folding import MAX_ERROR_TEXT, ResultMerger
from ingest.parsers.junit import XML_NAME, NotJUnitError, XmlLimitError, read_junit
from ingest.parsers.text import open_text, storable
from ingest.parsers.usage_log import UsageReader, has_usage_records
from ingest.parsers.zips import ZipMember, is_zip, zip_members
from ingest.records.bundles import Bundle
from ingest.records.usage import Usage

CHUNK_BYTES = 256 * KB
MAX_WARNINGS = 20
MAX_WARNING_LENGTH = 500
XML_START = re.compile(rb"(?:\s|\xef\xbb\xbf)*(?=<(?:\?xml|!--|!DOCTYPE|testsuite))")
XML_AFTER_TEXT = re.compile(rb"[^<]*(?=<[?!A-Za-z])")
USAGE_NAME = re.compile(r"(^|/)usage[-_]log[^/.]*(\.(txt|log|jsonl?))?(\.gz)?$", re.IGNORECASE)
# macOS adds a file of metadata for each file that it zips.
FINDER_METADATA = re.compile(r"(^|/)(__MACOSX/|\._)")


def _no_owner(path: str) -> None:
    return None


def read_bundle(
    source: Path,
    limits: Limits = DEFAULT_LIMITS,
    *,
    name: str | None = None,
    owner_of: Callable[[str], int | None] = _no_owner,
) -> dict[int | None, Bundle]:
    """Read a file, zip or folder into one bundle for each owner that has anything, or else an empty one for None.

    An owner is the id of the job that a file belongs to, or None if that is unknown. `owner_of` is given each file's
    path; in a nested zip that is `inner.zip/path`. `name` stands for `source` in messages. Raises UnreadableError if
    nothing can be opened, and LimitError above a limit.
    """
    name = name or source.name or str(source)
    reader = _BundleReader(name, limits, owner_of)
    try:
        if source.is_dir():
            reader.read_folder(source)
        else:
            reader.read_file(source, name)
    except OSError as error:
        raise UnreadableError(f"{name} cannot be read: {error.strerror or error}") from error
    return reader.bundles()


def read_together(files: Iterable[tuple[str, Path]], limits: Limits) -> Bundle:
    """Read the named files of one job as if they were a folder. One that cannot be read only gives a warning."""
    reader = _BundleReader("the upload", limits, _no_owner)
    problems = []
    for name, path in files:
        try:
            reader.read_file(path, name)
        except UnreadableError as error:
            problems.append(str(error))
    bundle = reader.bundles()[None]
    return replace(bundle, warnings=[*_shorten_warnings(problems), *bundle.warnings])


@dataclass
class _Contents:
    """What has been read for one owner."""

    merger: ResultMerger = field(default_factory=ResultMerger)
    usage: Usage | None = None
    warnings: list[str] = field(default_factory=list)


class _BundleReader:
    """Walks one artifact, and hands each file in it to the parser for its kind."""

    def __init__(self, name: str, limits: Limits, owner_of: Callable[[str], int | None]) -> None:
        self._name = name
        self._limits = limits
        self._owner_of = owner_of
        self._allowance = SizeBudget(name, limits)
        self._contents: defaultdict[int | None, _Contents] = defaultdict(_Contents)
        # Damage to the whole zip may have cost any owner a file.
        self._shared_warnings: list[str] = []

    def read_folder(self, folder: Path) -> None:
        files = []
        for path in folder.rglob("*"):
            if path.is_file():
                files.append(path)
                self._allowance.expect(members=len(files))
        for path in sorted(files):
            member = ZipMember(path.relative_to(folder).as_posix(), partial(_open_file, path), path.stat().st_size)
            self._allowance.packed_bytes += member.size
            self._read_member(member, "", nesting=0)

    def read_file(self, source: Path, name: str) -> None:
        size = source.stat().st_size
        check_size(name, size, self._limits.artifact_bytes)
        # A pipe has no size.
        self._allowance.packed_bytes += size or self._limits.artifact_bytes
        with source.open("rb") as file:
            if source.is_file() and is_zip(file.peek(4)):
                self._read_zip(file, name, "", nesting=0)
                return
            try:
                self._read_stream(file, name, size, nesting=0, alone=True)
            except UnreadableError as error:
                contents = self._contents_for(name)
                if isinstance(error, LimitError) or not (contents.merger.has_report or contents.usage):
                    raise
                contents.warnings.append(str(error))

    def bundles(self) -> dict[int | None, Bundle]:
        """Return each owner's report, usage and warnings, or one empty bundle for None if nothing was found."""
        bundles = {}
        for owner, contents in self._contents.items():
            if contents.merger.dropped_details:
                contents.warnings.append(
                    f"{self._name} has over {size_text(MAX_ERROR_TEXT)} of tracebacks; some are cut"
                )
            contents.merger.damaged |= bool(self._shared_warnings)
            report = contents.merger.finish()
            if report or contents.usage or contents.warnings:
                warnings = self._shared_warnings + contents.warnings + contents.merger.warnings
                bundles[owner] = Bundle(report, contents.usage, _shorten_warnings(warnings))
        return bundles or {None: Bundle(None, None, _shorten_warnings(self._shared_warnings))}

    def _contents_for(self, path: str) -> _Contents:
        return self._contents[self._owner_of(path)]

    def _read_zip(self, file: IO[bytes], name: str, prefix: str, nesting: int) -> None:
        def warn(warning: str) -> None:
            if prefix:
                self._contents_for(name).warnings.append(warning)
                self._contents_for(name).merger.damaged = True
            else:
                self._shared_warnings.append(warning)

        for member in zip_members(file, name, self._allowance, warn):
            self._read_member(member, prefix, nesting + 1)

    def _read_member(self, member: ZipMember, prefix: str, nesting: int) -> None:
        self._allowance.spend(members=1)
        path = prefix + member.path.replace("\\", "/")
        if FINDER_METADATA.search(path):
            return
        try:
            with member.open() as stream:
                self._read_stream(stream, path, member.size, nesting, alone=False)
        except NotJUnitError:
            return
        except UnreadableError as error:
            if isinstance(error, LimitError) and not isinstance(error, XmlLimitError):
                raise
            self._contents_for(path).warnings.append(str(error))

    def _read_stream(self, stream: IO[bytes], path: str, size: int, nesting: int, *, alone: bool) -> None:
        """Read one file as what its bytes say it is. Its name counts only where they leave that open.

        `nesting` counts the zips around the file. `alone` says that it was asked for by name.
        """
        codec, chunks = open_text(stream, path, self._limits.artifact_unpacked_bytes, CHUNK_BYTES)
        rest = self._spent(chunks)
        head = next(filter(None, rest), b"")
        must_be_read = alone or bool(XML_NAME.search(path))
        xml = XML_START.match(head)
        is_usage = not xml and (has_usage_records(head) or bool(USAGE_NAME.search(path)))
        if not xml and not is_usage and must_be_read and b"\0" not in head:
            xml = XML_AFTER_TEXT.match(head)

        if is_zip(head):
            self._read_inner_zip(chain([head], rest), path, "" if alone else f"{path}/", nesting)
        elif xml:
            self._allowance.expect_to_read(size - len(head))
            read_junit(
                chain([head[xml.end() :]], rest),
                path,
                self._contents_for(path).merger,
                self._limits,
                # A file that had a BOM or was recoded is UTF-8 by now, whatever it declares.
                encoding=None if codec == "utf-8" else "utf-8",
                lines_before=head.count(b"\n", 0, xml.end()),
            )
        elif is_usage or (alone and head.strip()):
            self._read_usage(chain([head], rest), path, size, certain=is_usage)
        elif must_be_read:
            raise UnreadableError(f"{path} is {'not XML' if head.strip() else 'empty'}")

    def _read_inner_zip(self, chunks: Iterator[bytes], path: str, prefix: str, nesting: int) -> None:
        if nesting > self._limits.artifact_nesting:
            raise UnreadableError(f"{path} is a zip nested deeper than the limit of {self._limits.artifact_nesting}")
        with tempfile.TemporaryFile() as file:
            try:
                file.writelines(limit_chunks(chunks, path, self._limits.artifact_bytes))
            except LimitError:
                raise
            except UnreadableError as error:
                self._contents_for(path).warnings.append(str(error))
            file.flush()
            self._read_zip(file, path, prefix, nesting)

    def _read_usage(self, chunks: Iterator[bytes], path: str, size: int, *, certain: bool) -> None:
        check_size(path, size, self._limits.usage_log_bytes)
        reader = UsageReader()
        try:
            reader.read(limit_chunks(chunks, path, self._limits.usage_log_bytes), path, self._limits.usage_readings)
        except UnreadableError as error:
            if not isinstance(error, LimitError) and (certain or reader.records):
                self._keep_usage(reader.usage(), path)
            raise
        if not (certain or reader.records):
            raise UnreadableError(f"{path} is not a JUnit report, a usage log or a zip")
        self._keep_usage(reader.usage(), path)
        if reader.damaged_records:
            warning = f"{path} has records that are malformed or lack a time: {reader.damaged_records:,}"
            self._contents_for(path).warnings.append(warning)

    def _keep_usage(self, usage: Usage, path: str) -> None:
        contents = self._contents_for(path)
        if contents.usage and contents.usage != usage:
            contents.warnings.append(f"{path} is one of several usage logs; only the longest is kept")
        if contents.usage is None or len(usage.times) > len(contents.usage.times):
            contents.usage = usage

    def _spent(self, chunks: Iterator[bytes]) -> Iterator[bytes]:
        for chunk in chunks:
            self._allowance.spend(size=len(chunk))
            yield chunk


def _open_file(path: Path) -> IO[bytes]:
    try:
        return path.open("rb")
    except OSError as error:
        raise UnreadableError(f"{path.name} cannot be read: {error.strerror}") from error


def _shorten_warnings(warnings: list[str]) -> list[str]:
    """Keep the first few warnings, each as one short line."""
    lines = [" ".join(storable(warning).split()) for warning in warnings[:MAX_WARNINGS]]
    # The cause comes last, so a long path loses its start.
    lines = [line if len(line) <= MAX_WARNING_LENGTH else f"...{line[-MAX_WARNING_LENGTH:]}" for line in lines]
    if len(warnings) > MAX_WARNINGS:
        lines.append(f"and {len(warnings) - MAX_WARNINGS} more problems")
    return lines
