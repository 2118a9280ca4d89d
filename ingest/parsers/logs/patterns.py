"""Regular expressions that take linear time on any input: RE2 for a line, Hyperscan for a buffer."""

import threading
from collections import defaultdict
from collections.abc import Iterator, Sequence

import hyperscan
import re2

from ingest.parsers.logs.literals import required_literals


class PatternError(ValueError):
    """A pattern does not compile."""


def _options() -> re2.Options:
    options = re2.Options()
    options.log_errors = False
    options.never_nl = True
    options.max_mem = 32 << 20
    return options


class Pattern:
    """A regular expression that never matches across lines."""

    def __init__(self, source: str) -> None:
        try:
            self._compiled = re2.compile(b"(?m)" + source.encode(), _options())
        except re2.error as error:
            reason = error.args[0]
            raise PatternError(reason.decode(errors="replace") if isinstance(reason, bytes) else reason) from None
        names = self._compiled.groupindex.items()
        self._groups = {name.decode() if isinstance(name, bytes) else name: index for name, index in names}

    def search(self, line: str) -> dict[str, str] | None:
        """Return the named groups that took part, or None if there is no match."""
        match = self._compiled.search(line.encode(errors="replace"))
        if match is None:
            return None
        values = ((name, match[index]) for name, index in self._groups.items())
        return {name: value.decode(errors="replace") for name, value in values if value is not None}

    def matches(self, line: str) -> bool:
        """Whether the pattern matches anywhere in the line."""
        return self._compiled.search(line.encode(errors="replace")) is not None

    def line_starts(self, text: bytes, start: int, end: int) -> Iterator[int]:
        """Yield the offset of each matching line among the whole lines `text[start:end]`."""
        while start < end:
            match = self._compiled.search(text, start, end)
            if match is None or match.start() >= end:
                return
            yield text.rfind(b"\n", 0, match.start()) + 1
            start = text.find(b"\n", match.start()) + 1


class PatternSet:
    """Says which of many patterns match a line, in one pass."""

    def __init__(self, sources: Sequence[str]) -> None:
        self._set = re2.Set.SearchSet(_options())
        for source in sources:
            self._set.Add(source.encode())
        try:
            self._set.Compile()
        except re2.error:
            raise PatternError("the patterns are too large together") from None

    def matching(self, line: str) -> Sequence[int]:
        """Return the indexes of the patterns that match."""
        return self.matching_bytes(line.encode(errors="replace"))

    def matching_bytes(self, line: bytes) -> Sequence[int]:
        """Return the indexes of the patterns that match a line which may not be valid UTF-8."""
        return self._set.Match(_valid_utf8(line)) or ()


class LiteralFinder:
    """Finds every occurrence of many plain texts at once. Each comes with whether to ignore its case."""

    def __init__(self, literals: Sequence[tuple[str, bool]]) -> None:
        self._database = hyperscan.Database(mode=hyperscan.HS_MODE_BLOCK)
        self._database.compile(
            expressions=["".join(f"\\x{byte:02x}" for byte in text.encode()).encode() for text, _ in literals],
            ids=list(range(len(literals))),
            flags=[hyperscan.HS_FLAG_CASELESS if any_case else 0 for _, any_case in literals],
        )
        self._threads = threading.local()

    def find(self, text: bytes) -> list[tuple[int, int]]:
        """Return where each occurrence ends and the index of its literal, in order."""
        occurrences: list[tuple[int, int]] = []
        if not hasattr(self._threads, "scratch"):
            self._threads.scratch = hyperscan.Scratch(self._database)
        self._database.scan(
            text,
            lambda literal, _start, end, _flags, _context: occurrences.append((end, literal)),
            scratch=self._threads.scratch,
        )
        return sorted(occurrences)


class BufferScanner:
    """Finds the lines that match any of many patterns.

    Hyperscan looks only for the plain text that each pattern requires, and RE2 tries those patterns whose text a line
    holds. Given the patterns themselves, Hyperscan 5.4.12 misses some matches, such as `^ +Name` after two spaces.
    """

    def __init__(self, sources: Sequence[str]) -> None:
        self._patterns = [re2.Set.SearchSet(_options()) for _ in sources]
        for pattern, source in zip(self._patterns, sources, strict=True):
            pattern.Add(source.encode())  # a set of one matches several times faster than re2's search does
            pattern.Compile()
        requiring: defaultdict[tuple[str, bool], list[int]] = defaultdict(list)
        for index, source in enumerate(sources):
            for text in required_literals(source):
                requiring[text, "(?i" in source].append(index)
        self._patterns_of_literal = list(requiring.values())
        self._literals = LiteralFinder(list(requiring))

    def scan(self, text: bytes, start: int, end: int) -> Iterator[tuple[int, int]]:
        """Yield the offset of each matching line in `text[start:end]`, with the first pattern that it matches."""
        lines = text[start - 1 : end] if start else b"\n" + text[:end]
        for newline, (line_end, candidates) in self._candidates(lines).items():
            line = _valid_utf8(lines[newline + 1 : line_end])
            for index in sorted(candidates):
                if self._patterns[index].Match(line):
                    yield start + newline, index
                    break

    def _candidates(self, lines: bytes) -> dict[int, tuple[int, set[int]]]:
        """Return, by the newline before it, the end of each line that holds a literal and the patterns to try."""
        by_line: dict[int, tuple[int, set[int]]] = {}
        line_end = 0
        candidates: set[int] = set()
        for literal_end, literal in self._literals.find(lines):
            if literal_end - 1 > line_end:
                line_end = lines.find(b"\n", literal_end - 1)
                candidates = set()
                by_line[lines.rfind(b"\n", 0, literal_end - 1)] = (line_end, candidates)
            candidates.update(self._patterns_of_literal[literal])
        return by_line


def _valid_utf8(line: bytes) -> bytes:
    return line if line.isascii() else line.decode(errors="replace").encode()
