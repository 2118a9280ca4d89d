"""Words the error of a failed test the same way, whether it is read from a log or from a JUnit report."""

import re
from collections.abc import Sequence

from ingest.parsers.logs.patterns import Pattern
from ingest.parsers.logs.rules import RuleSet
from ingest.parsers.logs.scorer import CONVINCING, word_score
from ingest.parsers.logs.tracebacks import Raised, find_exception, first_statement, has_no_message

MAX_LINES = 400
MAX_JOINED_LINES = 4
SOURCE_LOCATION = Pattern(r"^(?:at )?(?:.*[/\\])?(?P<file>[^/\\:(]+)(?::|\()(?P<line>\d+)\)?(?::|$)")
GTEST_LOCATION = Pattern(r"^(?:\S+(?::\d+|\(\d+\))|unknown file)(?:: Failure|: Skipped)?$|^\S+\(\d+\): error: ")
GTEST_VALUE = Pattern(r"^(?:(?:Actual|Expected): (?:true|false)$|Which is: (?:.*[^\w]|\d)|.* evaluates to )")
GTEST_MESSAGE_END = ("[  ", "[ RUN", "[==", "[--", "Google Test trace:", "Stack trace:")
CATCH2_LABEL = Pattern(r"^(?:(?:explicitly )?with messages?|due to .*|because .*):$|^\{Unknown expression after")
CATCH2_BARE = Pattern(r"^(?:(?:REQUIRE|CHECK)\( (?:false|0) \))?$")
JAVA_FRAME = Pattern(r"^\s+at (?:\S+/)?(?P<method>[\w.$<>]+)\(")
JAVA_LIBRARIES = ("org.junit.", "junit.", "org.opentest4j.", "org.assertj.", "org.testng.", "java.", "jdk.", "sun.")
RUST_PANIC = Pattern(
    r"^\s*thread '.*' (?:\(\d+\) )?panicked at (?:(?P<location>\S+):\d+:$|'(?P<message>.*?)(?:', \S+)?$)"
)
RUST_BARE = ("explicit panic", "assertion `left == right` failed", "assertion failed: `(left == right)`")
RUST_UNWRAP = "called `Option::unwrap()` on a `None` value"
GO_MESSAGE = re.compile(r"\s*+\w++\.go:\d++:")
GO_ERROR_LABEL = re.compile(r"\s++Error:\s")


def error_in_report(message: str, details: str, rules: RuleSet) -> Raised:
    """Return the error in a JUnit case's message and text. `lines_down` counts in the text."""
    lines = (details or message).strip().split("\n")[:MAX_LINES]
    if lines[0] == "FAILED:":
        return catch2_error(lines)
    if GTEST_LOCATION.matches(lines[0]):
        return gtest_error(lines)
    return (
        find_exception(details, rules)
        or find_exception(message, rules)
        or java_error(lines)
        or rust_error(lines)
        or go_error(lines)
        or Raised(first_statement(message) or first_statement(details), 0)
    )


def gtest_error(lines: Sequence[str]) -> Raised:
    """Describe a failed check by its operands and the test's own message. `lines` start with its location."""
    message = [lines[0].partition("): error: ")[2]]  # MSVC's format has the message on the same line
    for line in lines[1:12]:
        if not line.strip() or line.startswith(GTEST_MESSAGE_END) or GTEST_LOCATION.matches(line):
            break
        message.append(line)
    message = [line for line in message if line and not GTEST_VALUE.matches(line.strip())]
    operands = [line for line in message[1:] if line.startswith(" ")]
    # What follows the first line of the test's message may be ordinary output.
    remark = [line for line in message[1:] if not line.startswith(" ")][:1]
    error = " ".join(line.strip() for line in [*message[:1], *operands[:MAX_JOINED_LINES], *remark])
    if error in ("", "Failed"):
        return Raised("Failed", 0, _file_and_line(lines[0]))
    return Raised(error.removeprefix("Failed "), 0)


def catch2_error(lines: Sequence[str]) -> Raised:
    """Describe a failed assertion by its expression and messages. `lines` start with the one that says `FAILED:`."""
    location = _file_and_line(lines[0])
    message: list[str] = []
    in_expansion = False
    for line in lines[1:30]:
        if not line.strip():
            break
        in_expansion = line == "with expansion:" or (in_expansion and line.startswith(" "))
        if line.startswith("at ") and _file_and_line(line):
            location = _file_and_line(line)
        elif not in_expansion and not CATCH2_LABEL.matches(line.strip()):
            message.append(line.strip())
    error = " ".join(message[:MAX_JOINED_LINES])
    return Raised(error or "Failed", 0, location if CATCH2_BARE.matches(error) else "")


def java_error(lines: Sequence[str]) -> Raised | None:
    """Return the innermost exception that has a message, in a stack trace that starts at the first line."""
    if not any(JAVA_FRAME.matches(line) for line in lines[1:60]):
        return None
    error = first_statement("\n".join(_until_frame(lines)))
    for index, line in enumerate(lines):
        if line.startswith("Caused by: ") and JAVA_FRAME.matches(lines[index - 1].replace("... ", "at x(")):
            cause = first_statement("\n".join(_until_frame(lines[index:]))).removeprefix("Caused by: ")
            error = error if has_no_message(cause) else cause
    if not has_no_message(error):
        return Raised(error, 0)
    methods = ((JAVA_FRAME.search(line) or {}).get("method", "") for line in lines)
    return Raised(error, 0, next((name for name in methods if name and not name.startswith(JAVA_LIBRARIES)), ""))


def rust_error(lines: Sequence[str]) -> Raised | None:
    """Return the message of the first panic."""
    for index, line in enumerate(lines):
        panic = RUST_PANIC.search(line) if "panicked" in line else None
        if panic is None:
            continue
        error = panic.get("message") or first_statement("\n".join(lines[index + 1 : index + 3]))
        is_bare = error in (*RUST_BARE, RUST_UNWRAP, "")
        location = panic.get("location") or line.rpartition(" ")[2].rpartition(":")[0]
        return Raised(error or "explicit panic", index, location.rpartition("/")[2] if is_bare else "")
    return None


def go_error(lines: Sequence[str]) -> Raised | None:
    """Return what a Go test logged that most resembles an error, since `t.Log` and `t.Error` print alike."""
    for index, line in enumerate(lines):
        if line.startswith("panic: "):
            return Raised(line.partition(" [recovered")[0], index)
    logged = [index for index, line in enumerate(lines) if GO_MESSAGE.match(line)]
    if not logged:
        return None
    for index, line in enumerate(lines):
        if GO_ERROR_LABEL.match(line):  # testify
            header = max((number for number in logged if number < index), default=logged[0])
            return Raised(f"{lines[header].strip()} {first_statement(_joined(lines, index))}", index)
    index = next((index for index in logged if word_score(lines[index].partition(": ")[2]) >= CONVINCING), logged[-1])
    return Raised(first_statement(_joined(lines, index)), index)


def _joined(lines: Sequence[str], index: int) -> str:
    return "\n".join(lines[index : index + 2])


def _until_frame(lines: Sequence[str]) -> list[str]:
    head = list(lines[:3])
    return next((head[:index] for index, line in enumerate(head) if index and JAVA_FRAME.matches(line)), head)


def _file_and_line(text: str) -> str:
    location = SOURCE_LOCATION.search(text)
    return f"{location['file']}:{location['line']}" if location else ""
