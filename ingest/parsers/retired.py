"""Names that version 0.1.0 offered and nothing here uses. `ingest/old_names.toml` keeps them importable."""

import codecs
import re
from collections.abc import Sequence

from ingest.parsers.logs.hits import Hit
from ingest.parsers.logs.listing import list_diagnostics, list_tests
from ingest.parsers.logs.messages import gtest_error
from ingest.parsers.logs.places import Block, Line, Place
from ingest.parsers.logs.process import RunningTest
from ingest.parsers.logs.rules import RuleSet
from ingest.parsers.logs.runners.gtest import unfinished_test
from ingest.records.failures import Failure

VARIANT_FOLDER = re.compile(r"(?:^|/)(dist-[^/]+)/")
MAX_CACHED_CLASSES = 10_000
MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
    (codecs.BOM_UTF8, "utf-8"),
)
DECLARATION = re.compile(rb"<\?xml\s[^>]*>")
DECLARED_ENCODING = re.compile(rb"""encoding\s*=\s*["']([\w.-]+)""")
STRAY_BYTES = {0xDC00 + byte: bytes([byte]).decode("cp1252", "replace") for byte in range(128, 256)}
REDRAW = re.compile(rb"\r[^\r\n][^\n]*+")
PYTEST_ERROR_LINES = re.compile(r"\nE  [^\n]*+(?:\nE(?: [^\n]*+)?(?=\n))*+")
PYTHON_FRAMES = re.compile(r"Traceback \(most recent call last\):(?:\n(?:[ \t][^\n]*+)?(?=\n))*+\n")
CAPTURED_OUTPUT = re.compile(r"\n-{3,200}+ Captured ")
UNINDENTED = re.compile(rb"\n[^ \t\n]")
LOOK_BACK = 32 * 1024
MAX_GTEST_OUTPUT_LINES = 200


def list_failures(hits: Sequence[Hit], rules: RuleSet) -> list[Failure]:
    """Return the failed tests and diagnostics on these lines."""
    tests = [attempt.failure(rules) for attempt in list_tests(hits, rules)]
    return tests + list_diagnostics(hits, rules, beside_tests=bool(tests))


def running_test(block: Block, start: int) -> str | None:
    """Return the test that verbose pytest had started and not finished by this line."""
    running = RunningTest(block.offset)
    running.update(block, start)
    return running.unfinished


def running_gtest(place: Place) -> tuple[str | None, list[str]]:
    """Return the gtest that had started and not finished above this line, and its output so far."""
    lines = place.before(MAX_GTEST_OUTPUT_LINES)
    test, index = unfinished_test([Line(0, line) for line in lines])
    return (test, lines[index + 1 :]) if test else (None, [])


def failed_check(verdict: Place, test: str) -> tuple[Place, str]:
    """Return where a gtest's first failed check is, and what it says."""
    running, output = running_gtest(verdict)
    for index, line in enumerate(output if running == test else ()):
        if line.endswith(": Failure"):
            return verdict.moved(index - len(output)), gtest_error(output[index:]).error
    return verdict, ""
