"""Streams one JUnit XML file into a job's `ResultMerger`."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple
from xml.parsers import expat

from ingest.errors import LimitError, UnreadableError
from ingest.limits import MB, Limits, size_text
from ingest.parsers.folding import GREEN, ResultMerger
from ingest.parsers.junit_outcomes import RANKS, Attributes, CaseOutcome
from ingest.parsers.junit_reruns import SilentReruns, retry_group
from ingest.parsers.junit_suites import UNNAMED, Case, Runner, Suite
from ingest.parsers.numbers import parse_small_int
from ingest.parsers.xml_text import repaired_xml

ROOTS = ("testsuites", "testsuite")
PYTEST_SUITE = {"name", "errors", "failures", "skipped", "tests", "time", "timestamp", "hostname"}
COMPILED_ROOT_NAMES = ("AllTests", "nextest-run")
PYTHON_FOLDER = re.compile(r"(?:^|/)python-(?:pytest|unittest)/")
XML_NAME = re.compile(r"\.xml(\.gz)?$", re.IGNORECASE)
ENCODING_ERRORS = (expat.errors.XML_ERROR_INCORRECT_ENCODING, expat.errors.XML_ERROR_UNKNOWN_ENCODING)
ENCODING_REMEDY = 'Save it as UTF-8, with encoding="UTF-8"'
# expat scans an unfinished tag again with every chunk, so its time grows with the square of the tag's size.
MAX_TAG_BYTES = 32 * MB
# expat keeps every name that it has seen, and all that a document type declares.
MAX_NAMES = 10_000
MAX_DOCTYPE_BYTES = MB
# Each element takes time, even one that adds no test.
ELEMENTS_PER_TEST = 10
ELEMENTS_PER_SUITE = 3


class NotJUnitError(UnreadableError):
    """XML of another kind."""


class XmlLimitError(LimitError):
    """A limit that costs one XML file, and not the archive around it."""


def read_junit(
    chunks: Iterable[bytes],
    path: str,
    folder: ResultMerger,
    limits: Limits,
    *,
    encoding: str | None = None,
    lines_before: int = 0,
) -> None:
    """Add a report's cases to `folder`. Raises UnreadableError at the first damage, keeping the cases before it.

    `encoding` overrides the XML declaration. `lines_before` counts the lines of the file that `chunks` leaves out.
    """
    _Reader(path, folder, limits, encoding, lines_before).read(chunks)


class _OpenSuite(NamedTuple):
    suite: Suite
    depth: int
    counted_failures: int


class _Reader:
    """Handles expat's events for one file."""

    def __init__(
        self, path: str, merger: ResultMerger, limits: Limits, encoding: str | None, lines_before: int
    ) -> None:
        self._path = path
        self._merger = merger
        self._limits = limits
        self._max_depth = limits.xml_depth
        self._lines_before = lines_before
        self._retry_group = retry_group(path)
        self._parser = expat.ParserCreate(encoding)
        self._parser.buffer_text = True
        self._parser.StartElementHandler = self._start_root
        self._parser.EndElementHandler = self._end
        self._parser.EntityDeclHandler = self._refuse_entity
        self._parser.StartDoctypeDeclHandler = self._start_doctype
        self._parser.XmlDeclHandler = self._note_declaration
        self._declared_encoding = "UTF-8"
        self._doctype_start: int | None = None
        self._has_root = False
        self._has_warned = False
        self._depth = 0
        self._elements = 0
        self._open_suites: list[_OpenSuite] = []
        self._suite = Suite("", Runner.PYTHON if PYTHON_FOLDER.search(path) else Runner.UNKNOWN, merger)
        self._suite_names: Counter[str] = Counter()
        self._ended_cases: list[Case] = []
        self._case: Attributes = {}
        self._case_depth = 0
        self._outcome: CaseOutcome | None = None
        self._text: list[str] = []
        self._text_tag = ""
        self._text_room = 0
        self._text_depth = 0

    def read(self, chunks: Iterable[bytes]) -> None:
        try:
            fed = 0
            for chunk in repaired_xml(chunks):
                self._parse(chunk, fed, is_last=False)
                fed += len(chunk)
                self._flush_cases()
                self._check_limits(fed)
            self._parse(b"", fed, is_last=True)
        except UnreadableError as error:
            # Above a limit of the whole job nothing is kept.
            if isinstance(error, XmlLimitError) or not isinstance(error, LimitError):
                self._keep_unfinished()
            raise
        finally:
            # The handlers form a cycle that would keep expat's buffers until the next collection.
            del self._parser

    def _parse(self, chunk: bytes, offset: int, *, is_last: bool) -> None:
        """Feed expat, and turn its errors into messages that name the cause."""
        try:
            self._parser.Parse(chunk, is_last)
        except expat.ExpatError as error:
            cause = expat.ErrorString(error.code)
            line = error.lineno + self._lines_before
            position = max(0, self._parser.ErrorByteIndex - offset)
            at_bad_byte = cause == expat.errors.XML_ERROR_INVALID_TOKEN and not chunk[position : position + 1].isascii()
            if is_last:
                problem = f"is cut off at line {line}"
            elif at_bad_byte or cause in ENCODING_ERRORS:
                problem = f"is not in its stated encoding, {self._declared_encoding}, at line {line}. {ENCODING_REMEDY}"
            else:
                problem = f"is not well-formed XML: {cause} at line {line}"
            raise self._unreadable(problem) from error
        except (LookupError, ValueError) as error:
            # What expat raises for an unknown or multi-byte encoding, before the first element.
            if self._has_root or isinstance(error, UnreadableError):
                raise
            problem = f"declares the encoding {self._declared_encoding}, which cannot be read. {ENCODING_REMEDY}"
            raise UnreadableError(f"{self._path} {problem}") from error

    def _unreadable(self, problem: str) -> UnreadableError:
        # A page or a README can start with a comment too.
        if self._has_root or XML_NAME.search(self._path):
            return UnreadableError(f"{self._path} {problem}")
        return NotJUnitError(f"{self._path} {problem}")

    def _check_limits(self, fed: int) -> None:
        if fed - self._parser.CurrentByteIndex > MAX_TAG_BYTES:
            raise XmlLimitError(f"{self._path} has a tag larger than the limit of {size_text(MAX_TAG_BYTES)}")
        if self._doctype_start is not None and fed - self._doctype_start > MAX_DOCTYPE_BYTES:
            raise XmlLimitError(f"{self._path} has a DOCTYPE larger than the limit of {size_text(MAX_DOCTYPE_BYTES)}")
        if len(self._parser.intern) > MAX_NAMES:
            raise XmlLimitError(f"{self._path} has more element and attribute names than the limit of {MAX_NAMES:,}")
        max_tests = self._limits.report_tests
        if self._merger.load > max_tests:
            raise LimitError(f"{self._path} brings its job to more tests than the limit of {max_tests:,}")
        self._merger.elements += self._elements
        self._elements = 0
        max_elements = ELEMENTS_PER_TEST * max_tests
        if self._merger.elements > max_elements:
            raise LimitError(f"{self._path} brings its job to more XML elements than the limit of {max_elements:,}")

    def _note_declaration(self, version: str, encoding: str | None, standalone: int) -> None:
        self._declared_encoding = (encoding or "UTF-8")[:50]

    def _start_doctype(self, *_: object) -> None:
        self._doctype_start = self._parser.CurrentByteIndex

    def _refuse_entity(self, *_: object) -> None:
        raise XmlLimitError(f"{self._path} declares an XML entity, and the limit is none")

    def _start_root(self, tag: str, attributes: Attributes) -> None:
        if tag not in ROOTS:
            raise NotJUnitError(f"{self._path} is not a JUnit report: its root element is <{tag[:50]}>")
        self._has_root = True
        self._merger.has_report = True
        self._doctype_start = None
        if attributes.get("name") in COMPILED_ROOT_NAMES and tag == "testsuites":
            self._suite.runner = Runner.COMPILED
        self._parser.StartElementHandler = self._start
        self._start(tag, attributes)

    def _start(self, tag: str, attributes: Attributes) -> None:
        self._depth = depth = self._depth + 1
        self._elements += 1
        if depth > self._max_depth:
            raise XmlLimitError(f"{self._path} nests deeper than the limit of {self._max_depth} XML elements")
        if not self._case_depth:
            if tag == "testcase":
                self._case = attributes
                self._case_depth = depth
            else:
                self._start_outside_case(tag, attributes)
        elif depth == self._case_depth + 1:
            self._start_in_case(tag, attributes)
        elif self._text_depth:
            # Surefire puts a retry's traceback beside its output.
            self._parser.CharacterDataHandler = self._collect if tag == "stackTrace" else None

    def _end(self, tag: str) -> None:
        depth = self._depth
        self._depth = depth - 1
        if depth == self._text_depth:
            self._end_text()
        if depth == self._case_depth:
            case = self._case
            outcome = self._outcome
            self._case_depth = 0
            self._outcome = None
            if outcome is None and ("status" in case or "result" in case):
                outcome = CaseOutcome(self._limits.message_bytes)
                outcome.add_status(case)
            self._ended_cases.append((case, outcome))
        elif not self._case_depth and tag in ROOTS:
            self._end_suite()

    def _start_outside_case(self, tag: str, attributes: Attributes) -> None:
        if tag in ROOTS:
            self._start_suite(attributes)
        elif tag in ("failure", "error") and self._depth == self._open_suites[-1].depth + 1:
            # A failure of the suite itself is read as a case with no name.
            self._case = {}
            self._case_depth = self._depth
            self._start_in_case(tag, attributes)
        elif tag == "property" and attributes.get("name") == "go.version":
            self._suite.runner = Runner.COMPILED

    def _start_in_case(self, tag: str, attributes: Attributes) -> None:
        outcome = self._outcome
        if tag == "skipped":
            outcome = outcome or CaseOutcome(self._limits.message_bytes)
            wants_text = outcome.add_skip(self._case, attributes.get("message", ""), attributes.get("type", ""))
        elif tag in RANKS:
            outcome = outcome or CaseOutcome(self._limits.message_bytes)
            wants_text = outcome.add_failure(tag, attributes)
        elif tag == "system-out" and outcome and outcome.raised:
            # The output is all that ctest says of a failure.
            wants_text = not outcome.raised.details
        else:
            return
        self._outcome = outcome
        if wants_text:
            self._text_tag = tag
            self._text_depth = self._depth
            self._text_room = self._limits.message_bytes
            self._parser.CharacterDataHandler = self._collect

    def _collect(self, text: str) -> None:
        if self._text_room > 0:
            self._text.append(text)
            self._text_room -= len(text)

    def _end_text(self) -> None:
        self._parser.CharacterDataHandler = None
        self._text_depth = 0
        if self._outcome:
            self._outcome.add_text(self._text_tag, "".join(self._text))
        self._text.clear()

    def _flush_cases(self) -> None:
        self._suite.add_cases(self._ended_cases)
        self._ended_cases.clear()

    def _start_suite(self, attributes: Attributes) -> None:
        self._flush_cases()
        self._elements += ELEMENTS_PER_SUITE
        name = attributes.get("name", "")
        runner = self._suite.runner
        reruns = None
        if attributes.get("hostname") == "tbd":
            runner = Runner.CATCH2
        # pytest's suite can be renamed, but its counters give it away.
        elif name == "pytest" or attributes.keys() == PYTEST_SUITE:
            declared = parse_small_int(attributes.get("tests"))
            reruns = None if declared is None else SilentReruns(self._merger, declared)
            if name == "pytest":
                runner = Runner.PYTHON
        counted_failures = sum(parse_small_int(attributes.get(counter)) or 0 for counter in ("failures", "errors"))
        self._suite = Suite(name, runner, self._merger, reruns)
        self._open_suites.append(_OpenSuite(self._suite, self._depth, counted_failures))

    def _end_suite(self) -> None:
        self._flush_cases()
        suite, _, counted_failures = self._open_suites.pop()
        if counted_failures > suite.failure_elements:
            self._report_missing_failures(suite, counted_failures)
        if suite.has_unnamed_failure:
            self._warn(f"has a failure with no name, which is listed as {UNNAMED}")
        if suite.cases:
            # A second suite of the same name is another target's, merged into this file.
            self._suite_names[suite.name] += 1
            target = "" if suite.is_class else suite.name
            suite.finish(f"{self._retry_group}/{target}/{self._suite_names[suite.name]}")
        if self._open_suites:
            self._suite = self._open_suites[-1].suite
            self._suite.failure_elements += max(counted_failures, suite.failure_elements)

    def _report_missing_failures(self, suite: Suite, counted: int) -> None:
        """Warn that a suite counts more failures than it lists. If it lists none, the suite itself fails."""
        # Catch2 counts assertions.
        if suite.failure_elements and suite.runner is Runner.CATCH2:
            return
        problem = f"counts {counted:,} as failed but lists {suite.failure_elements:,}"
        self._warn(f"{problem}, in the suite {suite.name[:100] or 'with no name'}")
        if not suite.failure_elements:
            outcome = CaseOutcome(self._limits.message_bytes)
            outcome.add_failure("error", {"message": f"The suite {problem}"})
            suite.add_cases([({}, outcome)])

    def _warn(self, problem: str) -> None:
        """Give the file's first problem as a warning, since every suite in it may have the same."""
        if not self._has_warned:
            self._merger.warnings.append(f"{self._path} {problem}")
            self._has_warned = True

    def _keep_unfinished(self) -> None:
        """Close what a damaged file left open. Its last case counts only if it had already failed."""
        self._merger.damaged |= self._has_root
        if self._text_depth:
            self._end_text()
        if self._outcome and self._outcome.raised and not self._outcome.seen & GREEN:
            self._ended_cases.append((self._case, self._outcome))
        while self._open_suites:
            self._end_suite()
