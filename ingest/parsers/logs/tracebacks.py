"""Finds the innermost cause in a Python traceback, which reads the same in a log and in JUnit XML."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple

from ingest.parsers.logs.patterns import Pattern
from ingest.parsers.logs.rules import Role, RuleSet, builtin_rules
from ingest.records.failures import FailureKind

REPRODUCE_HINT = "To execute this test, run the following from the base repo dir:"
TRACEBACK = "Traceback (most recent call last):"
MAX_MESSAGE_LINES = 200
MAX_EXCEPTIONS = 40
SYMPTOMS = frozenset(
    {FailureKind.CRASH, FailureKind.GPU_FAULT, FailureKind.OUT_OF_MEMORY, FailureKind.TIMEOUT, FailureKind.DISK}
)

# These match at the start of one line and do not backtrack, so they are linear.
FRAME = re.compile(r'\s*+File "[^"]*+", line \d')
EXCEPTION_NAME = re.compile(r"\s*+[A-Za-z_][\w.]*+(?:\(\w++\))?(?::|$)")
ERROR_NAME = re.compile(r"\s*+[\w.]*+(?:(?<=Error)|(?<=Exception))(?::|$)")
GROUP_MARGIN = re.compile(r" ++[|+](?: |$)")
GROUP_MEMBER = re.compile(r" ++\+-[-+]*+ \d++ -")
NO_MESSAGE_GIVEN = Pattern(
    r"^(?:[\w.$]*(?:Error|Exception|Failed|Failure|Empty|Iteration):?"
    r"|(?:AssertionError: )?(?:assert (?:False|0|None|not True)|False is not true|True is not false))$"
)
COMPILE_ERROR = Pattern(r"(?i:compil(?:e|er|ation))|Error building extension|PTXAS|HIPRTC|NVRTC")
TRITON_ERROR = Pattern(r"(?:CompilationError|CompileTimeAssertionFailure|UnsupportedLanguageConstruct): at \d+:\d+:")


class Link(Enum):
    """How an exception is chained to the one printed above it."""

    CAUSE = "The above exception was the direct cause of the following exception:"
    CONTEXT = "During handling of the above exception, another exception occurred:"


LINKS = {link.value: link for link in Link}


class Raised(NamedTuple):
    """An error, and where in some text it is."""

    error: str
    lines_down: int
    """How far below the text's first line the error is."""
    location: str = ""
    """The statement or place that raised it, when the error has no message to tell it from others."""


@dataclass
class _Exception:
    raised: Raised
    link: Link | None


def find_exception(report: str, rules: RuleSet | None = None) -> Raised | None:
    """Return the innermost cause in a pytest or Python traceback, or None if there is no traceback."""
    lines = report.split("\n")
    rules = rules or builtin_rules()
    exceptions = _pytest_exceptions(lines, rules) or list(_python_exceptions(lines, rules))
    return _innermost(exceptions[-MAX_EXCEPTIONS:], rules) if exceptions else None


def is_exit(error: str, rules: RuleSet) -> bool:
    """Return whether an error only says that a process ended."""
    rule = rules.match(error)
    return rule is not None and rule.role is Role.EXIT


def is_aftermath(error: str, rules: RuleSet) -> bool:
    """Return whether an error is of a sort that follows when another process fails."""
    rule = rules.match(error)
    if rule is None:
        return error.endswith((":", TRACEBACK))  # it only introduces a child's traceback
    return rule.role in (Role.EXIT, Role.AFTERMATH) or rule.kind is FailureKind.NETWORK or error.endswith(":")


def has_no_message(error: str) -> bool:
    """Return whether an error is only a type or a bare assertion, which any number of faults share."""
    return NO_MESSAGE_GIVEN.matches(error)


def inner_is_cause(inner: str, outer: str, link: Link, rules: RuleSet) -> bool:
    """Return whether the first of two chained exceptions says more than the second."""
    outer_rule = rules.match(outer)
    if outer_rule and outer_rule.kind is FailureKind.NETWORK:
        return kind_of_test_error(inner, rules) in SYMPTOMS  # each layer of a client words the same fault anew
    if is_aftermath(outer, rules):
        return not is_exit(inner, rules)
    if is_aftermath(inner, rules) or kind_of_test_error(outer, rules) in SYMPTOMS - {FailureKind.DISK}:
        return False
    if inner.startswith("AssertionError") or kind_of_test_error(inner, rules) in SYMPTOMS:
        return True
    if has_no_message(inner):
        return False
    # A handler that raises something else was often expecting the first exception.
    return link is Link.CAUSE or outer.startswith("Exception: ")


def describe_exception(message: Sequence[str], rules: RuleSet) -> Raised:
    """Return the line that states an exception's cause. `message` starts with the line that names its type."""
    headline = first_statement("\n".join(message[:12]))
    if TRITON_ERROR.matches(headline):
        # Triton quotes the kernel down to a caret, and gives the reason below that.
        caret = next((index for index, line in enumerate(message) if line.strip() == "^"), len(message))
        if caret + 1 < len(message) and message[caret + 1].strip():
            return Raised(message[caret + 1].strip(), caret + 1)
    if COMPILE_ERROR.matches(headline):
        for index, line in enumerate(message[1:], 1):
            rule = rules.match(line.strip())
            if rule and rule.names_a_cause and rule.kind in (FailureKind.BUILD, FailureKind.OUT_OF_MEMORY):
                return Raised(line.strip(), index)
    if headline.startswith("AssertionError"):
        # PyTorch compares its ranks' exit codes with assertEqual, which says so only in its last line.
        for index, line in enumerate(message[1:8], 1):
            if "exit code" in line and is_exit(line, rules):
                return Raised(line.strip(), index)
    return Raised(headline, 0)


def first_statement(message: str) -> str:
    """Return the line of a message that says what went wrong, joined to the next if it only introduces it."""
    lines = [line.strip() for line in message[:4000].split("\n", 12)[:12] if line.strip() and line[:3] != "[gw"]
    if not lines:
        return ""
    lines[0] = lines[0].partition(f"\\n\\n{REPRODUCE_HINT}")[0]
    if len(lines) == 1 or lines[1] in (TRACEBACK, REPRODUCE_HINT) or not any(map(str.isalpha, lines[1])):
        return lines[0]
    introduces = lines[0].endswith(":") or lines[1].startswith("what():")
    return " ".join(lines[:2]) if introduces else lines[0]


def reproduce_command(report: str) -> str:
    """Return the command that PyTorch prints below a failed test's error."""
    if REPRODUCE_HINT not in report:
        return ""
    rest = report.rpartition(REPRODUCE_HINT)[2]
    if rest.startswith("\\n"):
        rest = rest.replace("\\n", "\n")  # a KeyError shows its message as a repr
    return rest.lstrip().partition("\n")[0].removeprefix("E ").strip()


def kind_of_test_error(error: str, rules: RuleSet) -> FailureKind:
    """Return the symptom that a test's error shows, or `test`."""
    rule = rules.match(error)
    if rule and rule.names_a_cause and (rule.kind in SYMPTOMS or not rule.builtin):
        return rule.kind
    return FailureKind.TEST


def _innermost(exceptions: list[_Exception], rules: RuleSet) -> Raised:
    """Choose among a parent's exception and, after it, those that its message quotes from its children."""
    chains: list[list[_Exception]] = []
    for exception in exceptions:
        if exception.link and chains:
            chains[-1].append(exception)
        else:
            chains.append([exception])
    parent, *children = (_cause_of_chain(chain, rules) for chain in chains)
    for child in children:
        if not is_aftermath(child.error, rules) and not child.error.startswith("Exception: "):
            return child
    if is_aftermath(parent.error, rules):
        return next((child for child in children if not is_exit(child.error, rules)), parent)
    return parent


def _cause_of_chain(chain: list[_Exception], rules: RuleSet) -> Raised:
    cause = chain[-1].raised
    link = chain[-1].link
    for inner in reversed(chain[:-1]):
        if link and inner_is_cause(inner.raised.error, cause.error, link, rules):
            cause = inner.raised
        elif not is_aftermath(inner.raised.error, rules):
            break
        link = inner.link
    return cause


def _pytest_exceptions(lines: list[str], rules: RuleSet) -> list[_Exception]:
    """Read the runs of lines that pytest marks with `E`."""
    marked = [index for index, line in enumerate(lines) if line.startswith("E  ") or line == "E"]
    runs: list[list[int]] = []
    for index in marked:
        # Some logs have a blank line in place of each carriage return.
        if runs and not any(lines[runs[-1][-1] + 1 : index]):
            runs[-1].append(index)
        elif lines[index] != "E":
            runs.append([index])
    exceptions: list[_Exception] = []
    previous_end = 0
    for run in runs[-MAX_EXCEPTIONS:]:
        above = lines[previous_end : run[0]]
        link = next((LINKS[line] for line in above if line in LINKS), Link.CONTEXT if exceptions else None)
        raised = _read_marked_lines([lines[index][1:] for index in run], _marked_statement(above), rules)
        exceptions.append(_Exception(raised._replace(lines_down=run[raised.lines_down]), link))
        previous_end = run[-1] + 1
    return exceptions


def _read_marked_lines(message: list[str], statement: str, rules: RuleSet) -> Raised:
    quoted = list(_python_exceptions(message, rules))
    if FRAME.match(message[0]):
        # A syntax error's own line comes last, below the source that it quotes.
        return quoted[0].raised if quoted else Raised(message[-1].strip(), len(message) - 1)
    parent = _Exception(_located(describe_exception(message[:MAX_MESSAGE_LINES], rules), statement), None)
    return _innermost([parent, *quoted[:MAX_EXCEPTIONS]], rules)


def _marked_statement(above: list[str]) -> str:
    """Return the source line that pytest marks with `>`, or in its short style the last one that it quotes."""
    for line in reversed(above[-12:]):
        if line.startswith(">"):
            return line[1:].strip()
    quoted = [line.strip() for line in above[-2:] if line.startswith(" ") and line.strip(" ^~")]
    return quoted[-1] if quoted else ""


def _python_exceptions(lines: list[str], rules: RuleSet) -> Iterator[_Exception]:
    """Read the line below each stack of frames, at any indentation, and each member of an exception group."""
    is_group = any("+ Exception Group Traceback" in line for line in lines[:MAX_MESSAGE_LINES])
    link = None
    has_header = False
    frame_indent = None
    statement = ""
    starts_member = False
    for index, line in enumerate(lines):
        if is_group:
            if GROUP_MEMBER.match(line):
                starts_member = True
                continue
            line = GROUP_MARGIN.sub("", line, 1) if GROUP_MARGIN.match(line) else line
        text = line.strip()
        indent = len(line) - len(line.lstrip())
        if text in LINKS:
            link = LINKS[text]
        elif text.endswith(TRACEBACK):
            has_header = True
            starts_member = False
            frame_indent = None
        elif FRAME.match(line):
            frame_indent = indent
            statement = ""
        elif frame_indent is not None and indent >= frame_indent:
            statement = statement or text
        elif text and (frame_indent is not None or starts_member):
            if (EXCEPTION_NAME if has_header or starts_member else ERROR_NAME).match(line):
                message = [line] if is_group else [line, *_message_below(lines, index)]
                raised = _located(describe_exception(message, rules), statement)
                yield _Exception(raised._replace(lines_down=index + raised.lines_down), link)
                link = None
                has_header = False
            frame_indent = None
            statement = ""
            starts_member = False


def _message_below(lines: list[str], index: int) -> Iterator[str]:
    for line in lines[index + 1 : index + MAX_MESSAGE_LINES]:
        if line.strip() in LINKS or line.endswith(TRACEBACK) or FRAME.match(line):
            return
        yield line


def _located(raised: Raised, statement: str) -> Raised:
    says_more = (
        statement
        and has_no_message(raised.error)
        and not statement.endswith(raised.error.removeprefix("AssertionError: "))
    )
    return raised._replace(location=statement) if says_more else raised
